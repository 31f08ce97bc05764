#include "core/model/perturbation.h"

static const ac_option options[] = {AC_PERTURBATION_OPTIONS, {0}};

static ac_tensor *draw(const ac_perturbed *start) {
  return ac_normal_rows(start->streams, start->frames->shape, start->model->device);
}

static const ac_perturbation_type gaussian = {.component = {.name = "gaussian",
                                                            .kind = "perturbation",
                                                            .help = "independent normal noise in every input value",
                                                            .options = options},
                                              .draw = draw};
AC_REGISTER(gaussian)
