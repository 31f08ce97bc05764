// A stroke font, so that pictures need no font files.
#include <math.h>
#include <string.h>

#include "core/plot/canvas.h"

// A point is two hexadecimal digits, x and y. The baseline is at 3, small letters reach 9 and capitals c. A space
// lifts the pen, and the point after ~ is the control point of a quadratic curve.
// clang-format off
static const char *const ascii[] = {
    "", "0c06 0303", "0c0a 2c2a", "2c13 5c43 0969 0666", "6a~6c3c~0c0a~0838~6765~6333~0305 3d32",
    "036c 0c2c2a0a0c 4565634345", "631a~1c3c~5c4a07~0323~5367", "0c0a", "2d~0b07~0321", "0d~2b27~2301", // to )
    "2c26 0b47 074b", "3a34 0767", "1401", "0747", "0303", "024c",
    "3c~6c6867~6333~0307 0708~0c3c", "0a3c33", "0a~1c3c~6c6a~68470363", "0b~1c3c~6c6a~6828~6865~6333~1304", // to 3
    "535c0565", "5c1c08~1939~6966~6333~1304", "5c~0c06~0333~6366~6939~0906", "0c6c23",
    "38~080a~0c3c~6c6a~6838~0805~0333~6365~6838", "13~6369~6c3c~0c09~0636~6669", // to 9
    "0303 0808", "1401 1818", "6a0764", "0969 0565", "0a6704", "0a~1c3c~5c5a~593735 3333",
    "59~2926~2555 5955~8588~8c4c~0c07~0252", "034c83 1676", "030c3c~6c6a~683808 38~6865~633303", // to B
    "7b~6c4c~0c07~0343~6374", "030c3c~7c77~733303", "6c0c0363 0858", "6c0c03 0858", "7b~6c4c~0c07~0343~737747",
    "030c 737c 0878", "030c", "4c46~4323~0305", "030c 6c06 2863", "0c0353", "030c458c83", "030c737c", // to N
    "4c~8c87~8343~0307~0c4c", "030c3c~6c6a~673707", "4c~8c87~8343~0307~0c4c 5582", "030c3c~6c6a~673707 3763",
    "6b~5c3c~0c0a~0838~6765~6333~1304", "0c6c 3c33", "0c06~0333~7376 767c", "0c438c", "0c235a83ac", // to W
    "037c 0c73", "0c376c 3733", "0c6c0363", "2d0d0121", "0c42", "0d2d2101", "093c69", "0161", "0c2a",
    "6963 66~6939~0906~0333~6366", "0c03 06~0939~6966~6333~0306", "58~4939~0906~0333~4354", // to c
    "6c63 66~6939~0906~0333~6366", "0666~6939~0906~0333~5364", "4c~1c1913 0949",
    "6963~6030~1001 66~6939~0906~0333~6366", "0c03 06~0939~595653", "0903 0c0c", "2922~2000 2c2c", // to j
    "0c03 5905 2753", "0c03", "0903 07~0929~494743 47~4969~898783", "0903 06~0939~595653",
    "39~6966~6333~0306~0939", "0900 06~0939~6966~6333~0306", "6960 66~6939~0906~0333~6366", "0903 06~0939", // to r
    "58~4929~0908~0626~5654~5323~1304", "1b15~1343 0949", "0906~0323~5356 5953", "093369", "0923486389",
    "0953 0359", "0933 6933~2000", "09590353", "3d1c18071612 1231", "0d01", "0d2c28372622 2201", "07~1937~5567"};
// clang-format on
_Static_assert(AC_COUNT(ascii) == '~' - ' ' + 1, "a glyph for every printable character");

// Takes one character from the text.
static const char *next_glyph(const char **text) {
  static const char *const others[][2] = {{"°", "2c~4c4a~4828~080a~0c2c"},
                                          {"²", "0c~2d3c~3a0838"},
                                          {"³", "0d3d1b~4a3808"},
                                          {"µ", "0900 06~0323~5356 5953"}};
  const char *start = (*text)++;
  if (*start >= ' ' && *start <= '~') return ascii[*start - ' '];
  while ((**text & 0xc0) == 0x80) ++*text;
  for (int i = 0; i < AC_COUNT(others); i++)
    if (strncmp(start, others[i][0], 2) == 0) return others[i][1];
  return "030b5b5303";
}

static int digit(char c) { return c <= '9' ? c - '0' : c - 'a' + 10; }

static double advance(const char *glyph) {
  int width = *glyph ? 0 : 2;
  for (; *glyph; glyph += *glyph == ' ' || *glyph == '~' ? 1 : 2)
    if (*glyph != ' ' && *glyph != '~') width = AC_MAX(width, digit(*glyph));
  return width + 2.6;
}

typedef struct {
  ac_canvas *canvas;
  ac_label_place place;
  double wide, tall, offset; // pixels to a unit, each way; and from the place to the glyph
  double x, y;
} pen;

static void move(pen *p, double x, double y, bool draws) {
  double along = p->offset + x * p->wide, up = (y - 7.5) * p->tall;
  double to_x = p->place.x + (p->place.upwards ? -up : along), to_y = p->place.y - (p->place.upwards ? along : up);
  if (draws) ac_canvas_line(p->canvas, p->x, p->y, to_x, to_y);
  p->x = to_x, p->y = to_y;
}

static void draw_glyph(pen *p, const char *glyph) {
  for (const char *at = glyph; *at; at += 2) {
    bool lifted = at == glyph || *at == ' ';
    at += *at == ' ';
    if (*at != '~') {
      move(p, digit(at[0]), digit(at[1]), !lifted);
      continue;
    }
    for (int i = 1; i <= 4; i++) {
      double t = i / 4.0, from = (1 - t) * (1 - t), control = 2 * t * (1 - t), to = t * t;
      move(p, from * digit(at[-2]) + control * digit(at[1]) + to * digit(at[3]),
           from * digit(at[-1]) + control * digit(at[2]) + to * digit(at[4]), true);
    }
    at += 3;
  }
}

void ac_canvas_text(ac_canvas *canvas, const char *text, ac_label_place place) {
  double units = 0;
  for (const char *at = text; *at;) units += advance(next_glyph(&at));
  double wide = fmax(0.8, fmin(1.15, place.room / fmax(units, 1))), length = fmin(units * wide, place.room);
  pen p = {.canvas = canvas, .place = place, .wide = wide, .tall = 1.15 * wide, .offset = -place.align * length};
  for (double end = p.offset + length + 1; *text;) {
    const char *glyph = next_glyph(&text);
    if (p.offset + advance(glyph) * wide > end) break;
    draw_glyph(&p, glyph);
    p.offset += advance(glyph) * wide;
  }
}
