// Truncated Fourier transforms as small products, made smaller by the matrix's symmetries.
//
// Points n and N - n have equal cosines and opposite sines. So a line is folded into an even and an odd half, which
// meet only the cosines and only the sines: half of the arithmetic. Frequencies k and -k share those two sums, which
// halves it again for complex lines. Going to the points is the same in reverse.
#include "core/backend/cpu/vector/dft.h"

// The halves go through the first-level cache RUN rows at a time.
enum { PIECE = 64, RUN = 36 };

// Some columns of one line. The halves and sums have rows of `width`, with the parts of a complex line side by side.
typedef struct {
  const ac_dft_call *call;
  const float *in;
  float *out;
  int64_t columns, width;
  int64_t first, rows; // of the halves, in this run
  int64_t frequencies; // the rows of the sums: the matrix's first frequencies
  float *even, *odd, *by_cosines, *by_sines;
  ac_ahead *ahead;
} piece;

// A complex line's frequencies reach at least as far below 0 as above, so those up to 0 serve for all.
static int64_t own_frequencies(const ac_dft_form *form) {
  return form->parts == 1 ? form->kept : AC_MIN(form->kept, 1 - form->lowest);
}

int64_t ac_cpu_dft_scratch(const ac_dft_form *form) { return 2 * (RUN + own_frequencies(form)) * PIECE; }

#define EACH_VECTOR(count) for (int64_t at = 0, lanes = (count); lanes > 0; at += AC_LANES, lanes -= AC_LANES)
#define LOAD(row) ac_load((row) + at, lanes)

AC_INLINE void put(float *row, int64_t at, int64_t lanes, ac_vector value, bool adds) {
  ac_store(row + at, adds ? value + LOAD(row) : value, lanes);
}

static void fold(const piece *p) {
  const int64_t points = p->call->form.points, parts = p->call->form.parts, inner = p->call->inner;
  const int64_t columns = p->columns, width = p->width;
  for (int64_t part = 0; part < parts; part++) {
    const float *x = p->in + (p->first * parts + part) * inner, *mirror = x + (points - 2 * p->first) * parts * inner;
    float *even = p->even + part * columns, *odd = p->odd + part * columns;
    for (int64_t n = p->first, end = n + p->rows; n < end;
         n++, x += parts * inner, mirror -= parts * inner, even += width, odd += width) {
      bool paired = n > 0 && 2 * n < points;
      EACH_VECTOR(columns) {
        ac_vector a = LOAD(x), b = paired ? LOAD(mirror) : (ac_vector){0};
        ac_store(even + at, a + b, lanes);
        ac_store(odd + at, a - b, lanes);
      }
    }
  }
}

AC_INLINE void unfold(const piece *p, bool adds) {
  const int64_t points = p->call->form.points, parts = p->call->form.parts, inner = p->call->inner;
  const int64_t columns = p->columns, width = p->width;
  for (int64_t part = 0; part < parts; part++) {
    float *x = p->out + (p->first * parts + part) * inner, *mirror = x + (points - 2 * p->first) * parts * inner;
    const float *even = p->even + part * columns, *odd = p->odd + part * columns;
    for (int64_t n = p->first, end = n + p->rows; n < end;
         n++, x += parts * inner, mirror -= parts * inner, even += width, odd += width) {
      bool paired = n > 0 && 2 * n < points;
      EACH_VECTOR(columns) {
        ac_vector a = LOAD(even), b = LOAD(odd);
        put(x, at, lanes, a + b, adds);
        if (paired) put(mirror, at, lanes, a - b, adds);
      }
    }
  }
}

// The row of the spectrum that has the opposite frequency, or -1 if there is none.
static int64_t opposite_of(const ac_dft_form *form, int64_t row) {
  int64_t opposite = -2 * form->lowest - row;
  return opposite > row && opposite < form->kept ? opposite : -1;
}

// With complex sums C and S, the spectrum is C + iS at their frequency, and C - iS at the opposite one.
static void join_sums(const piece *p) {
  const int64_t inner = p->call->inner, plane = p->call->form.kept * inner, columns = p->columns;
  const bool adds = p->call->adds;
  for (int64_t row = 0; row < p->frequencies; row++) {
    const float *c = p->by_cosines + row * p->width, *s = p->by_sines + row * p->width;
    int64_t opposite = opposite_of(&p->call->form, row);
    float *z = p->out + row * inner, *other = p->out + AC_MAX(opposite, 0) * inner;
    EACH_VECTOR(columns) {
      ac_vector c_real = LOAD(c), c_imaginary = LOAD(c + columns), s_real = LOAD(s), s_imaginary = LOAD(s + columns);
      put(z, at, lanes, c_real - s_imaginary, adds);
      put(z + plane, at, lanes, c_imaginary + s_real, adds);
      if (opposite < 0) continue;
      put(other, at, lanes, c_real + s_imaginary, adds);
      put(other + plane, at, lanes, c_imaginary - s_real, adds);
    }
  }
}

static void split_spectrum(const piece *p) {
  const int64_t inner = p->call->inner, plane = p->call->form.kept * inner, columns = p->columns;
  for (int64_t row = 0; row < p->frequencies; row++) {
    float *c = p->by_cosines + row * p->width, *s = p->by_sines + row * p->width;
    int64_t opposite = opposite_of(&p->call->form, row);
    const float *z = p->in + row * inner, *other = p->in + AC_MAX(opposite, 0) * inner;
    EACH_VECTOR(columns) {
      ac_vector real = LOAD(z), imaginary = LOAD(z + plane), other_real = {0}, other_imaginary = {0};
      if (opposite >= 0) other_real = LOAD(other), other_imaginary = LOAD(other + plane);
      ac_store(c + at, real + other_real, lanes);
      ac_store(c + columns + at, imaginary + other_imaginary, lanes);
      ac_store(s + at, imaginary - other_imaginary, lanes);
      ac_store(s + columns + at, other_real - real, lanes);
    }
  }
}

static const float *part_of_matrix(const piece *p, int sines) {
  const ac_dft_form *form = &p->call->form;
  return form->matrix + sines * form->kept * form->pitch + p->first * form->parts;
}

// A real line's sums are its spectrum, so the products use that where it lies.
static void run_to_modes(const piece *p) {
  const ac_dft_form *form = &p->call->form;
  bool real = form->parts == 1, adds = p->first > 0 || (real && p->call->adds);
  fold(p);
  for (int sines = 0; sines < 2; sines++) {
    float *sums = real ? p->out + sines * form->kept * p->call->inner : sines ? p->by_sines : p->by_cosines;
    ac_cpu_product(&(ac_product){.m = p->frequencies,
                                 .n = p->width,
                                 .k = p->rows,
                                 .a = part_of_matrix(p, sines),
                                 .a_row = form->pitch,
                                 .a_column = form->parts,
                                 .b = sines ? p->odd : p->even,
                                 .b_row = p->width,
                                 .out = sums,
                                 .out_row = real ? p->call->inner : p->width,
                                 .addend = adds ? sums : NULL,
                                 .ahead = p->ahead});
  }
}

static void run_to_points(const piece *p) {
  const ac_dft_form *form = &p->call->form;
  bool real = form->parts == 1;
  for (int sines = 0; sines < 2; sines++) {
    const float *sums = real ? p->in + sines * form->kept * p->call->inner : sines ? p->by_sines : p->by_cosines;
    ac_cpu_product(&(ac_product){.m = p->rows,
                                 .n = p->width,
                                 .k = p->frequencies,
                                 .a = part_of_matrix(p, sines),
                                 .a_row = form->parts,
                                 .a_column = form->pitch,
                                 .b = sums,
                                 .b_row = real ? p->call->inner : p->width,
                                 .out = sines ? p->odd : p->even,
                                 .out_row = p->width,
                                 .ahead = p->ahead});
  }
  if (p->call->adds)
    unfold(p, true);
  else
    unfold(p, false);
}

static int64_t pieces_in_line(const ac_dft_call *call) { return ac_divide_up(call->inner * call->form.parts, PIECE); }

static piece piece_at(const ac_dft_call *call, int64_t index) {
  int64_t columns = PIECE / call->form.parts;
  int64_t line = index / pieces_in_line(call), first = index % pieces_in_line(call) * columns;
  return (piece){.call = call,
                 .in = call->in + line * ac_dft_rows(call, false) * call->inner + first,
                 .out = call->out + line * ac_dft_rows(call, true) * call->inner + first,
                 .columns = AC_MIN(columns, call->inner - first)};
}

// Notes the points of the next run, on both sides of the line; after a piece's last run, the next piece's spectrum too.
static void look_ahead(const piece *now, int64_t index) {
  const ac_dft_call *call = now->call;
  int64_t points = call->form.points, parts = call->form.parts, first = now->first + RUN;
  // The fewer the frequencies, the less arithmetic there is to spread the fetching over.
  now->ahead->pace = (int)ac_divide_up(32, now->frequencies);
  now->ahead->count = 0;
  bool ends = 2 * first > points;
  if (ends && index + 1 == call->lines * pieces_in_line(call)) return;
  piece next = piece_at(call, index + ends);
  if (ends) {
    first = 0;
    ac_ahead_add_rows(now->ahead, call->to_points ? next.in : next.out, 2 * call->form.kept, next.columns, call->inner);
  }
  const float *x = call->to_points ? next.out : next.in;
  int64_t rows = AC_MIN(RUN, points / 2 + 1 - first), mirrored = rows - !first;
  ac_ahead_add_rows(now->ahead, x + (points - first - rows + 1) * parts * call->inner, mirrored * parts, next.columns,
                    call->inner);
  ac_ahead_add_rows(now->ahead, x + first * parts * call->inner, rows * parts, next.columns, call->inner);
}

// With no `ahead`, it fetches for itself.
static void transform_piece(const ac_dft_call *call, int64_t index, float *scratch, ac_ahead *ahead) {
  const ac_dft_form *form = &call->form;
  int64_t half = form->points / 2 + 1;
  ac_ahead own;
  piece p = piece_at(call, index);
  p.width = p.columns * form->parts;
  p.frequencies = own_frequencies(form);
  p.even = scratch;
  p.odd = p.even + RUN * PIECE;
  p.by_cosines = p.odd + RUN * PIECE;
  p.by_sines = p.by_cosines + p.frequencies * PIECE;
  p.ahead = ahead ? ahead : &own;
  if (form->parts == 2 && call->to_points) split_spectrum(&p);
  for (; p.first < half; p.first += RUN) {
    p.rows = AC_MIN(RUN, half - p.first);
    if (!ahead) look_ahead(&p, index);
    (call->to_points ? run_to_points : run_to_modes)(&p);
  }
  if (form->parts == 2 && !call->to_points) join_sums(&p);
}

void ac_cpu_dft_lines(const ac_dft_call *call, float *scratch, ac_ahead *ahead) {
  for (int64_t index = 0; index < call->lines * pieces_in_line(call); index++)
    transform_piece(call, index, scratch, ahead);
}

static void run_piece(const void *call, int64_t index, void *scratch) { transform_piece(call, index, scratch, NULL); }

bool AC_PER_ISA(dft)(ac_device *device, const ac_dft_call *call) {
  (void)device;
  double work = (double)(call->lines * call->inner) * (double)(call->form.points * call->form.kept);
  return ac_cpu_run(run_piece, call, call->lines * pieces_in_line(call), work / 2,
                    (size_t)ac_cpu_dft_scratch(&call->form) * sizeof(float));
}
