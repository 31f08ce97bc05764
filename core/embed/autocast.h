/* autocast for simulations: load a trained model, and step an ensemble on your own arrays.
 *
 * Nothing here starts Lua or MPI, prints, exits or installs a signal handler. A function that fails returns NULL or a
 * status other than AUTOCAST_OK, and autocast_error() says why.
 *
 * Arrays are dense, row-major floats in physical units, with NaN for missing and the channel last. In Fortran the same
 * memory has its axes reversed. They are copied, so they may be reused as soon as a call returns. Each is passed with
 * its number of elements, which is checked. Indices count from 0.
 *
 * A model and its ensembles may be used by one thread at a time. Different models may run on different threads. */
#ifndef AUTOCAST_H
#define AUTOCAST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  AUTOCAST_OK = 0,
  AUTOCAST_FAILED = 1, /* went wrong while running: memory ran out, or a device failed */
  AUTOCAST_REFUSED = 2 /* the request or the file is wrong */
};

/* Why the calling thread's last call failed. Valid until its next call. */
const char *autocast_error(void);
/* That failure's status, for the functions that return none. */
int autocast_status(void);
/* As in "0.1.0". */
const char *autocast_version(void);

/* Models */

typedef struct autocast_model autocast_model;

/* `device` is "cpu", "cuda", "cuda:N" or "auto"; NULL is "cpu". Components written in Lua cannot be loaded here. */
autocast_model *autocast_model_load(const char *checkpoint, const char *device);
/* Accepts NULL. Its ensembles stay usable. */
void autocast_model_free(autocast_model *model);

/* What a field is to a model. */
enum {
  AUTOCAST_STATE = 0,     /* read at the start, and predicted */
  AUTOCAST_PREDICTED = 1, /* the state, and then the diagnostics, which are not fed back */
  AUTOCAST_FORCINGS = 2,  /* given by you for every frame */
  AUTOCAST_CLOCKS = 3,    /* time_of_day, time_of_year and solar, which follow from the start's date */
  AUTOCAST_CONSTANTS = 4, /* fields that do not change */
  AUTOCAST_SCALARS = 5    /* numbers that do not change */
};

/* These give -1 or NULL for a role or an index that there is not. The text lasts as long as the model. */
int autocast_model_fields(const autocast_model *model, int role);
const char *autocast_model_field_name(const autocast_model *model, int role, int index);
const char *autocast_model_field_units(const autocast_model *model, int role, int index);

/* The grid that it was trained on. Fills in a size for each of its 1 to 3 axes and 1 for the rest; returns the axes. */
int autocast_model_grid(const autocast_model *model, int64_t sizes[3]);
/* An axis's name, which is empty if the checkpoint does not keep it; NULL if there is no such axis. */
const char *autocast_model_axis_name(const autocast_model *model, int axis);
/* Writes an axis's coordinates, in the model's order. Refuses if it has none, as with plain arrays. */
int autocast_model_coordinates(const autocast_model *model, int axis, double *values, size_t count);
/* Writes the latitude and longitude of every point, each [*grid], in degrees. Refuses if they are not known. */
int autocast_model_places(const autocast_model *model, double *latitudes, double *longitudes, size_t count);
/* 1 if latitude descends along its axis, and 0 if it ascends or there is none. */
int autocast_model_north_first(const autocast_model *model);
/* The frames that a call of the network reads, and those that it predicts. */
int autocast_model_inputs(const autocast_model *model);
int autocast_model_outputs(const autocast_model *model);
/* From one frame to the next: seconds if the data had dates, or else their own unit. 0 if unknown, or in months. */
double autocast_model_time_step(const autocast_model *model);

/* Ensembles */

typedef struct autocast_ensemble autocast_ensemble;

/* Members differ if the model has noise, or if they are perturbed. The same seed gives the same members as
 * model:rollout does in Lua, for a batch of one sample that has no origin. */
autocast_ensemble *autocast_ensemble_new(autocast_model *model, int members, int64_t seed);
/* Accepts NULL. */
void autocast_ensemble_free(autocast_ensemble *ensemble);

/* These set up the next start, and hold for later ones. The grid is the model's, in its order, unless it is set.
 * Another resolution is refused unless the model suits it, as an FNO does. */
int autocast_ensemble_set_grid(autocast_ensemble *ensemble, const int64_t *sizes, int axes);
/* Gives your coordinates along an axis, and so its size. The model's points in another order or convention are put in
 * its order, and forecasts come back in yours. Other points are refused. */
int autocast_ensemble_set_coordinates(autocast_ensemble *ensemble, int axis, const double *values, size_t count);
/* The same for a mesh or a list of points: the latitude and longitude of each, [*grid]. */
int autocast_ensemble_set_places(autocast_ensemble *ensemble, const double *latitudes, const double *longitudes,
                                 size_t count);
/* If `allow` is not 0, later calls of those three take any domain and resolution. */
int autocast_ensemble_allow_other_grid(autocast_ensemble *ensemble, int allow);
/* The constants are [*grid, constants], and the scalars [scalars]. */
int autocast_ensemble_set_constants(autocast_ensemble *ensemble, const float *values, size_t count);
int autocast_ensemble_set_scalars(autocast_ensemble *ensemble, const float *values, size_t count);
/* `type` is "gaussian", "correlated" or "bred", or NULL for none. `size` is in standard deviations of each field. */
int autocast_ensemble_set_perturbation(autocast_ensemble *ensemble, const char *type, double size);

/* Begins a forecast, or begins again, from frames [inputs, *grid, state], oldest first. Every start draws new noise.
 * `date` is the UTC date of the last frame, such as "2019-03-26T06:00"; it may be NULL unless the model has clocks,
 * or takes anomalies from a daily or yearly cycle. */
int autocast_ensemble_start(autocast_ensemble *ensemble, const float *frames, size_t count, const char *date);

/* Gives the forcings [*grid, forcings] of the next frame, beginning with the start's oldest. So a model with forcings
 * needs `inputs` + `outputs` of these before its first step, and from then on one for each step. */
int autocast_ensemble_force(autocast_ensemble *ensemble, const float *values, size_t count);

/* Writes the next lead, [members, *grid, predicted]. After a wrong count or too few forcings, it may be called again.
 * Any other failure may end the forecast, which must then be started again. */
int autocast_ensemble_step(autocast_ensemble *ensemble, float *forecast, size_t count);

/* Refuses an array of that shape for the call that takes `role`: start for AUTOCAST_STATE, step for AUTOCAST_PREDICTED,
 * and so on. Axes of size 1 may be left out, and neighbours may be merged. The Fortran module checks every array so. */
int autocast_ensemble_check_shape(autocast_ensemble *ensemble, int role, const int64_t *shape, int axes);

#ifdef __cplusplus
}
#endif

#endif
