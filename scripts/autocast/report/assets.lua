-- The style and script of every page.
local STYLE = [[
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #223; --soft: #556; --rule: #dfe2e7;
  --alert: #fbf0dc; --best: #14694e }
@media (prefers-color-scheme: dark) {
  :root { --page: #15171c; --card: #21242b; --ink: #e6e8ee; --soft: #aeb4c2; --rule: #3a3f4a; --alert: #3d2d17;
    --best: #6fd6ae }
}
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, Helvetica, Arial, sans-serif }
main { max-width: 1280px; margin: auto; padding: 12px 24px 48px }
h1 { font-size: 28px; margin: 18px 0 2px; overflow-wrap: anywhere }
h2 { font-size: 20px; margin: 30px 0 6px }
p, ul { margin: 4px 0 10px; max-width: 62em; color: var(--soft); overflow-wrap: anywhere }
.warning, .findings { background: var(--alert); border-left: 4px solid #d9691c; color: var(--ink); padding: 8px 12px }
.findings ul { color: inherit; max-width: none; margin-bottom: 0 }
.card, .grid > * { background: var(--card); border: 1px solid var(--rule); border-radius: 8px; padding: 8px;
  overflow: auto }
.card, .findings, .grid { margin-bottom: 12px }
.grid > * { background: #fff }
.grid { display: grid; gap: 12px; grid-template-columns: repeat(auto-fill, minmax(min(340px, 100%), 1fr)) }
.grid.wide { grid-template-columns: repeat(auto-fill, minmax(min(560px, 100%), 1fr)) }
.grid.widest { grid-template-columns: 1fr }
svg { display: block; width: 100% }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: 6px 14px; text-align: right; vertical-align: top }
th:first-child, td:first-child { text-align: left; font-weight: 600 }
td { border-top: 1px solid var(--rule) }
small { display: block; color: var(--soft); font-weight: 400 }
.best { color: var(--best); font-weight: 700 }
details.score { margin-top: 10px }
.score .card { max-height: 80vh; padding: 0; margin-top: 4px }
.scorecard { border-collapse: separate; border-spacing: 2px; font-size: 12px; white-space: nowrap }
.scorecard th, .scorecard td { padding: 4px 3px; border: 0; text-align: center }
.scorecard th { position: sticky; background: var(--card) }
.scorecard thead th { top: 0 }
.scorecard tbody th { left: 0; width: 1% }
.scorecard em { font-size: 10px; font-style: normal }
.up0, .down0 { background: #eee; color: #111 }
.up1 { background: #dcebf7; color: #111 }
.up2 { background: #aed0ee; color: #111 }
.up3 { background: #74abde; color: #111 }
.up4 { background: #1c5a9e; color: #fff }
.down1 { background: #fdebd5; color: #111 }
.down2 { background: #f9cb96; color: #111 }
.down3 { background: #ee9b4d; color: #111 }
.down4 { background: #9c4204; color: #fff }
.unclear { background-image: repeating-linear-gradient(135deg, #fff4 0 4px, #0000 4px 8px) }
nav { position: sticky; top: 0; z-index: 1; display: flex; flex-wrap: wrap; gap: 14px; align-items: center;
  margin-top: 28px; padding: 10px 14px; background: #334; color: #fff; border-radius: 8px }
nav input { flex: 1; min-width: 120px }
nav output { min-width: 7em }
button, select { font: inherit; padding: 3px 12px; min-width: 5em; max-width: 60vw }
details { margin-top: 28px }
.off { display: none }
]]

local SCRIPT = [[
const find = id => document.getElementById(id);
function show(key, value) {
  for (const part of document.querySelectorAll(`[data-${key}]`))
    part.classList.toggle("off", part.dataset[key] !== value);
}
const field = find("field"), slider = find("lead"), play = find("play");
if (field) (field.onchange = () => show("field", field.value))();
if (slider) {
  const leads = slider.dataset.leads.split(",");
  let timer = null;
  (slider.oninput = () => {
    show("frame", slider.value);
    find("shown").textContent = leads[slider.value - 1];
  })();
  play.onclick = () => {
    clearInterval(timer);
    timer = timer ? null : setInterval(() => {
      slider.value = slider.value % leads.length + 1;
      slider.oninput();
    }, 400);
    play.textContent = timer ? "Pause" : "Play";
  };
}
]]

return { STYLE = STYLE, SCRIPT = SCRIPT }
