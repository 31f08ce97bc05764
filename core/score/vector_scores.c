// The energy and variogram scores, which take all leads and points of a sample's channel as one vector. Its frames may
// go to different ranks, so each sample has its own place among the sums: for the squared distances between its
// vectors, or for the entries that the variogram pairs.
#include "core/score/scorer_state.h"

static const double MOST_KEPT = 1 << 26, MOST_ROOTS = 5e10;

static const ac_option variogram_options[] = {
    {.name = "samples",
     .type = AC_OPTION_INTEGER,
     .help = "estimate it from so many random pairs of points for each pair of leads",
     AC_RANGE(2, 1e7)},
    {0},
};

static const ac_score energy = {.component = {.name = "energy",
                                              .kind = "score",
                                              .help = "the CRPS of whole forecasts, by their Euclidean distance"},
                                .least_members = 1,
                                .basis = AC_BASIS_ENERGY};
static const ac_score variogram = {
    .component = {.name = "variogram",
                  .kind = "score",
                  .help = "error in the differences between all pairs of points and leads",
                  .options = variogram_options},
    .least_members = 1,
    .basis = AC_BASIS_VARIOGRAM};
AC_REGISTER(energy)
AC_REGISTER(variogram)

static bool plan_variogram(const ac_scorer *scorer, int score) {
  ac_scorer_state *s = scorer->state;
  int64_t drawn = ac_get_integer(scorer->scores->items[score], "samples");
  int64_t entries = drawn ? drawn : ac_shape_count(s->plan.grid);
  double frames = (double)s->plan.samples * (double)scorer->channels * (double)scorer->leads;
  double kept_each = frames * (double)(scorer->members + 2);
  double roots_each = frames * (double)(scorer->leads + 3) / 2 * (double)(scorer->members + 1);
  double kept = kept_each * (double)entries, roots = roots_each * (double)entries * (drawn ? 1 : (double)entries);
  if (kept > MOST_KEPT || roots > MOST_ROOTS) {
    double fits = floor(fmin(fmin(MOST_KEPT / kept_each, MOST_ROOTS / roots_each), 1024));
    return ac_refuse("variogram would take %.2g square roots and %s, where the limits are %.2g and %s; %s", roots,
                     ac_phrase_bytes(8 * kept), MOST_ROOTS, ac_phrase_bytes(8 * MOST_KEPT),
                     fits >= 2 ? ac_phrase("estimate it with { type = \"variogram\", samples = %.0f }", fits)
                               : "score fewer starts or leads");
  }
  s->slots[score].entries = entries;
  s->slots[score].kept = scorer->leads * entries * (scorer->members + 2);
  return true;
}

static int64_t pair_count(const ac_scorer *scorer) { return scorer->members * (scorer->members + 1) / 2; }

bool ac_vector_plan(const ac_scorer *scorer, int score) {
  ac_scorer_state *s = scorer->state;
  if (scorer->types[score]->basis == AC_BASIS_VARIOGRAM) return plan_variogram(scorer, score);
  s->slots[score].kept = s->span_count * pair_count(scorer);
  double kept = (double)s->plan.samples * (double)scorer->channels * (double)s->slots[score].kept;
  return kept <= MOST_KEPT ||
         ac_refuse("energy would take %s for the distances between members, where the limit is %s; score fewer starts, "
                   "members or windows",
                   ac_phrase_bytes(8 * kept), ac_phrase_bytes(8 * MOST_KEPT));
}

// A cell's valid points: a row for each member, one for the truth, and one of weights whose mean is 1.
typedef struct {
  int64_t count, stride;
  double *rows;
} valid_points;

static void gather(const ac_scorer *scorer, const double *fields, const double *weights, valid_points *v) {
  int64_t members = scorer->members, size = v->stride * scorer->channels;
  double total = 0, *kept = v->rows + (members + 1) * v->stride;
  v->count = 0;
  for (int64_t point = 0; point < v->stride; point++) {
    double weight = weights ? weights[point] : 1;
    if (isnan(fields[members * size + point * scorer->channels]) || !(weight > 0)) continue;
    for (int64_t m = 0; m <= members; m++)
      v->rows[m * v->stride + v->count] = fields[m * size + point * scorer->channels];
    total += kept[v->count++] = weight;
  }
  for (int64_t i = 0; i < v->count; i++) kept[i] *= (double)v->count / total;
}

// `squares` has each row's squared distances to the rows before it. The truth is the last.
static double energy_of(const double *squares, int64_t members) {
  double between = 0, to_truth = 0;
  int64_t pairs = members * (members - 1) / 2;
  for (int64_t i = 0; i < pairs; i++) between += sqrt(squares[i]);
  for (int64_t m = 0; m < members; m++) to_truth += sqrt(squares[pairs + m]);
  return (to_truth - between / (double)members) / (double)members;
}

static bool holds(ac_span span, int64_t lead) { return span.first <= lead && lead < span.end; }

static double add_energy(const ac_scorer *scorer, ac_cell cell, const valid_points *v, double *squares, double *kept) {
  const double *weights = v->rows + (scorer->members + 1) * v->stride;
  int64_t pairs = 0;
  for (int64_t m = 1; m <= scorer->members; m++) {
    for (int64_t n = 0; n < m; n++) {
      const double *a = v->rows + m * v->stride, *b = v->rows + n * v->stride;
      double sum = 0;
      for (int64_t i = 0; i < v->count; i++) sum += weights[i] * (a[i] - b[i]) * (a[i] - b[i]);
      squares[pairs++] = sum;
    }
  }
  for (int64_t span = 0; span < scorer->state->span_count; span++)
    for (int64_t i = 0; holds(scorer->state->spans[span], cell.lead) && i < pairs; i++)
      kept[span * pairs + i] += squares[i];
  return energy_of(squares, scorer->members);
}

// An entry is its members, its truth and its weight.
static double pair_term(const double *a, const double *b, int64_t members) {
  double weight = a[members + 1] * b[members + 1], sum = 0;
  if (weight == 0) return 0;
  for (int64_t m = 0; m < members; m++) sum += sqrt(fabs(a[m] - b[m]));
  double error = sum / (double)members - sqrt(fabs(a[members] - b[members]));
  return weight * error * error;
}

// The sum over all pairs of an entry of one lead and an entry of another, or of the same. Drawn entries are
// independent, so pairing each with the other lead's next one estimates it without bias.
static double lead_pair_sum(const ac_scorer *scorer, int score, const double *kept, int64_t lead, int64_t other) {
  int64_t entries = scorer->state->slots[score].entries, width = scorer->members + 2;
  const double *a = kept + lead * entries * width, *b = kept + other * entries * width;
  bool drawn = ac_value_get(scorer->scores->items[score], "samples");
  double sum = 0;
  for (int64_t i = 0; i < entries; i++) {
    if (drawn) sum += pair_term(a + i * width, b + (i + 1) % entries * width, scorer->members);
    for (int64_t j = 0; !drawn && j < entries; j++) sum += pair_term(a + i * width, b + j * width, scorer->members);
  }
  return drawn ? sum / (double)entries : sum;
}

static bool has_nan(const valid_points *v, int64_t members) {
  for (int64_t m = 0; m < members; m++)
    for (int64_t i = 0; i < v->count; i++)
      if (isnan(v->rows[m * v->stride + i])) return true;
  return false;
}

static double add_variogram(const ac_scorer *scorer, int score, ac_cell cell, const valid_points *v, double *kept) {
  int64_t entries = scorer->state->slots[score].entries, width = scorer->members + 2;
  bool drawn = ac_value_get(scorer->scores->items[score], "samples");
  ac_stream stream = ac_stream_split(ac_stream_split(ac_stream_named(0, "variogram"), cell.sample), cell.lead);
  double *own = kept + cell.lead * entries * width;
  for (int64_t i = 0; i < (drawn ? entries : v->count); i++) {
    int64_t point = drawn ? (int64_t)(ac_random_uniform(stream, i) * (double)v->count) : i;
    for (int64_t row = 0; row < width; row++) own[i * width + row] = v->rows[row * v->stride + point];
    if (drawn) own[i * width + width - 1] *= (double)v->count;
  }
  if (drawn && has_nan(v, scorer->members)) own[0] = NAN; // whether or not it was drawn
  return lead_pair_sum(scorer, score, kept, cell.lead, cell.lead);
}

static double *kept_of(const ac_scorer *scorer, int score, ac_cell cell) {
  const ac_score_slot *slot = &scorer->state->slots[score];
  return scorer->state->sums + slot->place + (cell.sample * scorer->channels + cell.channel) * slot->kept;
}

static double *visits_of(const ac_scorer *scorer, ac_cell cell, int64_t span) {
  const ac_scorer_state *s = scorer->state;
  return s->sums + s->at.visits + ((cell.sample * scorer->channels + cell.channel) * s->span_count + span) * 2;
}

bool ac_vectors_add(const ac_scorer *scorer, ac_cell cell, const ac_tensor *fields, const double *weights) {
  ac_scorer_state *s = scorer->state;
  int64_t points = ac_shape_count(s->plan.grid);
  valid_points v = {0, points, ac_array_new((scorer->members + 2) * points, sizeof(double))};
  double *squares = NULL;
  if (!v.rows) return false;
  s->totals_fresh = false;
  for (cell.channel = 0; cell.channel < scorer->channels; cell.channel++) {
    gather(scorer, (const double *)fields->data + cell.channel, weights, &v);
    for (int64_t span = 0; v.count && span < s->span_count; span++) {
      if (!holds(s->spans[span], cell.lead)) continue;
      visits_of(scorer, cell, span)[0]++;
      visits_of(scorer, cell, span)[1] += (double)cell.group;
    }
    for (int i = 0; v.count && i < scorer->scores->count; i++) {
      double *entry = ac_scorer_entry(scorer, s->slots[i].column, cell);
      if (scorer->types[i]->basis == AC_BASIS_VARIOGRAM)
        *entry += add_variogram(scorer, i, cell, &v, kept_of(scorer, i, cell));
      if (scorer->types[i]->basis != AC_BASIS_ENERGY) continue;
      if (!squares && !(squares = ac_array_new(pair_count(scorer), sizeof *squares))) return false;
      *entry += add_energy(scorer, cell, &v, squares, kept_of(scorer, i, cell));
    }
  }
  return true;
}

// The sum and count of a score over a group's samples.
static double *total_of(const ac_scorer *scorer, int score, int64_t span, ac_cell cell) {
  const ac_scorer_state *s = scorer->state;
  return s->slots[score].totals + ((span * s->plan.groups + cell.group) * scorer->channels + cell.channel) * 2;
}

static void add_to_totals(const ac_scorer *scorer, int score, ac_cell cell) {
  const ac_scorer_state *s = scorer->state;
  const double *kept = kept_of(scorer, score, cell), *whole = visits_of(scorer, cell, 0);
  if (whole[0] == 0) return;
  cell.group = llround(whole[1] / whole[0]);
  bool is_energy = scorer->types[score]->basis == AC_BASIS_ENERGY;
  for (int64_t span = 0; span < s->span_count; span++) {
    if (visits_of(scorer, cell, span)[0] == 0) continue;
    double *total = total_of(scorer, score, span, cell);
    if (is_energy) total[0] += energy_of(kept + span * pair_count(scorer), scorer->members);
    total[1]++;
  }
  for (int64_t lead = 0; !is_energy && lead < scorer->leads; lead++) {
    for (int64_t other = 0; other <= lead; other++) {
      double sum = lead_pair_sum(scorer, score, kept, lead, other) * (other < lead ? 2 : 1);
      for (int64_t span = 0; span < s->span_count; span++)
        if (holds(s->spans[span], lead) && holds(s->spans[span], other)) *total_of(scorer, score, span, cell) += sum;
    }
  }
}

static void refresh_totals(const ac_scorer *scorer) {
  ac_scorer_state *s = scorer->state;
  for (int i = 0; !s->totals_fresh && i < scorer->scores->count; i++) {
    if (!s->slots[i].totals) continue;
    memset(s->slots[i].totals, 0, (size_t)(s->span_count * s->plan.groups * scorer->channels * 2) * sizeof(double));
    for (int64_t at = 0; at < s->plan.samples * scorer->channels; at++)
      add_to_totals(scorer, i, (ac_cell){.sample = at / scorer->channels, .channel = at % scorer->channels});
  }
  s->totals_fresh = true;
}

bool ac_vector_mean(const ac_scorer *scorer, int score, ac_span leads, int64_t channel, const double *times,
                    double *value) {
  const ac_scorer_state *s = scorer->state;
  int64_t span = 0;
  while (span < s->span_count && (s->spans[span].first != leads.first || s->spans[span].end != leads.end)) span++;
  if (span == s->span_count) return false;
  refresh_totals(scorer);
  double mean = 0, channels = 0;
  for (int64_t c = AC_MAX(channel, 0); c < (channel < 0 ? scorer->channels : channel + 1); c++) {
    double sum = 0, count = 0;
    for (int64_t group = 0; group < s->plan.groups; group++) {
      const double *total = total_of(scorer, score, span, (ac_cell){.group = group, .channel = c});
      double weight = times ? times[group] : 1;
      if (weight > 0) sum += weight * total[0], count += weight * total[1];
    }
    if (count > 0) mean += sum / count, channels++;
  }
  if (channels > 0) *value = mean / channels;
  return channels > 0;
}
