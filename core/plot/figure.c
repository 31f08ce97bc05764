// Lays out panels, axes and colour bars.
#include <math.h>
#include <string.h>

#include "core/plot/canvas.h"

enum { LEFT = 124, TOP = 64, RIGHT = 140, BOTTOM = 60, GAP = 18, BAR = 14, TICK = 5 };

typedef struct {
  int left, top, width, height;
} box;

static uint8_t *row_of(ac_canvas *canvas, box b, int row) {
  return canvas->pixels + (size_t)(b.top + row) * (size_t)canvas->width + b.left;
}

static void paint(ac_canvas *canvas, box b, const double *values, ac_plot_axis x, ac_plot_axis y,
                  ac_colour_scale scale) {
  for (int64_t row = 0, above = -1; row < b.height; row++) {
    int64_t cell = ac_plot_axis_cell(y, 1 - ((double)row + 0.5) / b.height);
    uint8_t *pixels = row_of(canvas, b, (int)row);
    if (cell == above) memcpy(pixels, pixels - canvas->width, (size_t)b.width);
    for (int i = 0; cell != above && i < b.width; i++)
      pixels[i] = ac_palette_index(scale, values[cell * x.count + ac_plot_axis_cell(x, (i + 0.5) / b.width)]);
    above = cell;
  }
}

ac_png *ac_plot_cells(const double *values, ac_plot_axis x, ac_plot_axis y, ac_colour_scale scale, int width,
                      int height) {
  ac_canvas *canvas = values ? ac_canvas_new(width, height) : NULL;
  if (canvas) paint(canvas, (box){.left = 0, .top = 0, .width = width, .height = height}, values, x, y, scale);
  return ac_canvas_encode(canvas);
}

static void outline(ac_canvas *canvas, box b) {
  memset(row_of(canvas, b, -1) - 1, AC_INK, (size_t)b.width + 2);
  memset(row_of(canvas, b, b.height) - 1, AC_INK, (size_t)b.width + 2);
  for (int row = 0; row < b.height; row++) row_of(canvas, b, row)[-1] = row_of(canvas, b, row)[b.width] = AC_INK;
}

// `side` is -1 for the left of the box, and 1 for its right.
static void mark_side(ac_canvas *canvas, box b, const ac_tick *ticks, int count, int side) {
  int x = side < 0 ? b.left - 1 : b.left + b.width;
  for (int i = 0; i < count; i++) {
    double y = round(b.top - 0.5 + (1 - ticks[i].position) * b.height);
    ac_canvas_line(canvas, x, y, x + side * TICK, y);
    ac_canvas_text(canvas, ticks[i].text,
                   (ac_label_place){.x = x + side * (TICK + 4), .y = y, .align = side < 0, .room = side < 0 ? 60 : 76});
  }
}

static void mark_bottom(ac_canvas *canvas, box b, ac_plot_axis axis) {
  ac_tick ticks[AC_MOST_TICKS];
  int count = ac_ticks_of_axis(axis, AC_MAX(b.width / 75, 2), ticks), y = b.top + b.height;
  for (int i = 0; i < count; i++) {
    double x = round(b.left - 0.5 + ticks[i].position * b.width);
    ac_canvas_line(canvas, x, y, x, y + TICK);
    ac_canvas_text(canvas, ticks[i].text, (ac_label_place){.x = x, .y = y + 17, .align = 0.5, .room = 64});
  }
  ac_canvas_text(canvas, axis.label,
                 (ac_label_place){.x = b.left + b.width / 2.0, .y = y + 40, .align = 0.5, .room = b.width + GAP});
}

static void draw_bar(ac_canvas *canvas, box b, const ac_figure_row *row) {
  ac_colour_scale unit = {0, 1, row->scale.centred};
  for (int y = 0; y < b.height; y++)
    memset(row_of(canvas, b, y), ac_palette_index(unit, 1 - (y + 0.5) / b.height), (size_t)b.width);
  outline(canvas, b);
  ac_tick ticks[AC_MOST_TICKS];
  mark_side(canvas, b, ticks, ac_ticks_of_range(row->scale.low, row->scale.high, AC_MAX(b.height / 45, 3), ticks), 1);
  ac_canvas_text(canvas, row->units,
                 (ac_label_place){
                     .x = b.left + 106, .y = b.top + b.height / 2.0, .align = 0.5, .room = b.height, .upwards = true});
}

static void draw_row(ac_canvas *canvas, const ac_figure *f, int index) {
  const ac_figure_row *row = &f->rows[index];
  box b = {.left = LEFT, .top = TOP + index * (f->height + GAP), .width = f->width, .height = f->height};
  ac_tick ticks[AC_MOST_TICKS];
  mark_side(canvas, b, ticks, ac_ticks_of_axis(f->y, AC_MAX(b.height / 50, 3), ticks), -1);
  ac_canvas_text(
      canvas, row->name,
      (ac_label_place){
          .x = 16, .y = b.top + b.height / 2.0, .align = 0.5, .room = b.height + GAP / 2.0, .upwards = true});
  ac_canvas_text(
      canvas, f->y.label,
      (ac_label_place){
          .x = 44, .y = b.top + b.height / 2.0, .align = 0.5, .room = b.height + GAP / 2.0, .upwards = true});
  for (int column = 0; column < f->column_count; column++, b.left += f->width + GAP) {
    paint(canvas, b, row->values + column * f->y.count * f->x.count, f->x, f->y, row->scale);
    outline(canvas, b);
    if (index == 0)
      ac_canvas_text(canvas, f->headings[column],
                     (ac_label_place){.x = b.left + b.width / 2.0, .y = TOP - 16, .align = 0.5, .room = b.width});
    if (index == f->row_count - 1) mark_bottom(canvas, b, f->x);
  }
  draw_bar(canvas, (box){.left = b.left, .top = b.top, .width = BAR, .height = b.height}, row);
}

ac_png *ac_plot_figure(const ac_figure *figure) {
  if (AC_MIN(figure->width, figure->height) < 1 || AC_MAX(figure->width, figure->height) > 4096)
    return ac_refuse("a panel cannot have %d x %d pixels; each side takes 1 to 4096", figure->width, figure->height);
  ac_canvas *canvas = ac_canvas_new(LEFT + figure->column_count * (figure->width + GAP) - GAP + RIGHT,
                                    TOP + figure->row_count * (figure->height + GAP) - GAP + BOTTOM);
  if (!canvas) return NULL;
  ac_canvas_text(canvas, figure->title,
                 (ac_label_place){.x = canvas->width / 2.0, .y = 20, .align = 0.5, .room = canvas->width - 20});
  for (int row = 0; row < figure->row_count; row++) draw_row(canvas, figure, row);
  return ac_canvas_encode(canvas);
}
