// The scores that follow from a cell's moments. The deterministic ones score the ensemble mean.
#include "core/score/score.h"

double ac_crps_pair_weight(double fairness, double members) {
  return members > 1 ? (1 - (1 - fairness) / members) / (members * (members - 1)) : 0;
}

// clang-format off
#define POOLED(usual)                                                                                                  \
  {.name = "pooled", .type = AC_OPTION_BOOLEAN, .fallback = (usual),                                                   \
   .help = "take roots and ratios last, after the mean over cases; false averages each case's value"}
#define EPSILON(usual, purpose)                                                                                        \
  {.name = "epsilon", .type = AC_OPTION_NUMBER, .fallback = (usual), .help = (purpose), AC_AT_LEAST(0)}
// clang-format on
#define ADDED "is added to the divisor, in its units"

static const ac_option pooled[] = {POOLED("true"), {0}}, by_case[] = {POOLED("false"), {0}};
static const ac_option published_7[] = {POOLED("false"), EPSILON("1e-7", ADDED), {0}};
static const ac_option published_6[] = {POOLED("false"), EPSILON("1e-6", ADDED), {0}};
static const ac_option of_vrmse[] = {POOLED("true"), EPSILON(NULL, ADDED "; by default 0, or 1e-7 unless pooled"), {0}};
static const ac_option of_ssr[] = {
    POOLED("true"), EPSILON(NULL, "the least divisor; by default 0, or 1e-6 unless pooled"), {0}};
static const ac_option alpha[] = {AC_CRPS_ALPHA, {0}};

// The mean of each case's value is upstream autocast's score, which comes with its epsilon.
static double epsilon(const ac_value *options, double upstream) {
  if (ac_value_get(options, "epsilon")) return ac_get_number(options, "epsilon");
  return ac_get_boolean(options, "pooled") ? 0 : upstream;
}

static double crps(const double *m, double members, double fairness) {
  return m[AC_MOMENT_MEMBER_ERROR] - ac_crps_pair_weight(fairness, members) * m[AC_MOMENT_PAIR_DISTANCE];
}

// Corrected for the ensemble's size, so that a perfect ensemble's matches its rmse.
static double spread(const double *m, double members) {
  return sqrt(m[AC_MOMENT_SCATTER] / (members - 1) * (members + 1) / members);
}

static double rmse(const double *m) { return sqrt(m[AC_MOMENT_SQUARE]); }

static double nmse(const double *m, const ac_value *options) {
  return m[AC_MOMENT_SQUARE] / (m[AC_MOMENT_TRUTH_SQUARE] + epsilon(options, 0));
}

static double vmse(const double *m, const ac_value *options) {
  return m[AC_MOMENT_SQUARE] / (m[AC_MOMENT_TRUTH_VARIANCE] + epsilon(options, 0));
}

static double acc(const double *m) {
  double scale = sqrt(m[AC_MOMENT_MEAN_ANOMALY_SQUARE]) * sqrt(m[AC_MOMENT_TRUTH_ANOMALY_SQUARE]);
  return scale == 0 ? 0 : m[AC_MOMENT_ANOMALY_PRODUCT] / scale;
}

// The last arguments set more members of its ac_score.
#define SCORE(id, least, schema, text, expression, ...)                                                                \
  static double id##_value(const double *m, double members, const ac_value *options) {                                 \
    (void)members, (void)options;                                                                                      \
    return (expression);                                                                                               \
  }                                                                                                                    \
  static const ac_score id##_score = {                                                                                 \
      .component = {.name = #id, .kind = "score", .help = (text), .options = (schema)},                                \
      .least_members = (least),                                                                                        \
      .from_moments = id##_value,                                                                                      \
      __VA_ARGS__};                                                                                                    \
  AC_REGISTER(id##_score)
#define OF_MEAN(id, schema, text, expression, ...)                                                                     \
  SCORE(id, 1, schema, text, expression, .takes = AC_MEMBERS_POOLED, .of_mean = true, __VA_ARGS__)
#define POOLS(...) .pooled_count = AC_COUNT(((int[]){__VA_ARGS__})), .pooled = {__VA_ARGS__}
#define OVER_SIZE(error, size) .wants = AC_WANT_SIZES, .is_unitless = true, POOLS(error, size)
#define OVER_VARIANCE .is_unitless = true, POOLS(AC_MOMENT_SQUARE, AC_MOMENT_TRUTH_VARIANCE)

OF_MEAN(mae, NULL, "mean absolute error of the ensemble mean", m[AC_MOMENT_ABSOLUTE], .ideal = 0)
OF_MEAN(mse, NULL, "mean squared error of the ensemble mean", m[AC_MOMENT_SQUARE], .ideal = 0)
OF_MEAN(rmse, pooled, "root mean squared error of the ensemble mean", rmse(m), POOLS(AC_MOMENT_SQUARE))
OF_MEAN(nmae, published_7, "mae over the truth's mean magnitude",
        m[AC_MOMENT_ABSOLUTE] / (m[AC_MOMENT_TRUTH_ABSOLUTE] + epsilon(options, 0)),
        OVER_SIZE(AC_MOMENT_ABSOLUTE, AC_MOMENT_TRUTH_ABSOLUTE))
OF_MEAN(nmse, published_7, "mse over the truth's mean square", nmse(m, options),
        OVER_SIZE(AC_MOMENT_SQUARE, AC_MOMENT_TRUTH_SQUARE))
OF_MEAN(nrmse, published_7, "the root of nmse", sqrt(nmse(m, options)),
        OVER_SIZE(AC_MOMENT_SQUARE, AC_MOMENT_TRUTH_SQUARE))
OF_MEAN(vmse, published_7, "mse over the truth's variance", vmse(m, options), OVER_VARIANCE)
OF_MEAN(vmse_v2, published_6, "vmse with a larger epsilon", vmse(m, options), OVER_VARIANCE)
OF_MEAN(vrmse, of_vrmse, "rmse over the truth's standard deviation",
        rmse(m) / (sqrt(m[AC_MOMENT_TRUTH_VARIANCE]) + epsilon(options, 1e-7)), OVER_VARIANCE)
OF_MEAN(vrmse_v2, published_6, "the root of vmse_v2", sqrt(vmse(m, options)), OVER_VARIANCE)
OF_MEAN(well_vrmse, published_7, "the root of vmse, as in The Well's tables", sqrt(vmse(m, options)), OVER_VARIANCE)
OF_MEAN(linf, NULL, "the largest error of the ensemble mean", m[AC_MOMENT_LARGEST], .wants = AC_WANT_SIZES)
OF_MEAN(drift, NULL, "the ensemble mean's area mean, less the truth's", m[AC_MOMENT_ERROR], .wants = AC_WANT_SIZES)
OF_MEAN(acc, by_case, "correlation of the ensemble mean's and the truth's anomalies from climatology", acc(m),
        .ideal = 1, .basis = AC_BASIS_ANOMALIES, .is_unitless = true,
        POOLS(AC_MOMENT_ANOMALY_PRODUCT, AC_MOMENT_MEAN_ANOMALY_SQUARE, AC_MOMENT_TRUTH_ANOMALY_SQUARE))
SCORE(crps, 1, NULL, "continuous ranked probability score; mae for one member", crps(m, members, 0),
      .wants = AC_WANT_PAIRS)
SCORE(fcrps, 2, NULL, "fair CRPS, unbiased for any ensemble size", crps(m, members, 1), .wants = AC_WANT_PAIRS)
SCORE(afcrps, 2, alpha, "almost fair CRPS", crps(m, members, ac_get_number(options, "alpha")), .wants = AC_WANT_PAIRS)
SCORE(spread, 2, pooled, "standard deviation of the members, corrected for their number", spread(m, members),
      .ideal = NAN, POOLS(AC_MOMENT_SCATTER))
SCORE(skill, 1, pooled, "rmse, as the partner of spread", rmse(m), .of_mean = true, POOLS(AC_MOMENT_SQUARE))
SCORE(ssr, 2, of_ssr, "spread over rmse; 1 if the spread can be trusted",
      spread(m, members) / fmax(rmse(m), epsilon(options, 1e-6)), .ideal = 1, .rates_spread = true, .is_unitless = true,
      POOLS(AC_MOMENT_SCATTER, AC_MOMENT_SQUARE))
