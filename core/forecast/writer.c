#include "core/forecast/writer.h"

#include <string.h>

enum { LONGEST_NAME = 200 };

// The rules for Unicode are intricate, so the library is asked, by way of an attribute of that name.
static bool is_legal(int file, const char *name) {
  if (!*name || strlen(name) > LONGEST_NAME || strncmp(name, "_nc", 3) == 0) return false;
  if (nc_put_att_int(file, NC_GLOBAL, name, NC_INT, 1, &(int){0}) != NC_NOERR) return false;
  return nc_del_att(file, NC_GLOBAL, name) == NC_NOERR;
}

static const char *make_legal(const char *name) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  char *legal = ac_text("%s%.*s", strspn(name, plain) ? "" : "field_", LONGEST_NAME, name);
  for (char *at = legal; at && *(at += strspn(at, plain)); at++) *at = '_';
  return legal;
}

bool ac_writer_reserve(ac_writer *writer, const char *name) {
  if (ac_value_get(writer->taken, name) || !is_legal(writer->file, name)) return false;
  return ac_writer_has(writer, ac_set_boolean(writer->taken, name, true));
}

const char *ac_writer_claim(ac_writer *writer, const char *name) {
  if (ac_writer_reserve(writer, name)) return name;
  const char *stem = make_legal(name), *claimed = stem;
  for (int number = 2; claimed && ac_value_get(writer->taken, claimed); number++)
    claimed = ac_text("%s_%d", stem, number);
  return ac_writer_has(writer, claimed ? ac_set_boolean(writer->taken, claimed, true) : NULL) ? claimed : "?";
}

int ac_writer_dimension(ac_writer *writer, const char *name, int64_t size) {
  int dimension = 0;
  AC_WRITE(writer, nc_def_dim(writer->file, name, (size_t)size, &dimension));
  return dimension;
}

void ac_writer_text(ac_writer *writer, int variable, const char *attribute, const char *text) {
  if (text && *text) AC_WRITE(writer, nc_put_att_text(writer->file, variable, attribute, strlen(text), text));
}

int ac_writer_variable(ac_writer *writer, const char *name, nc_type type, int rank, const int *dimensions,
                       ac_field field) {
  int variable = 0;
  AC_WRITE(writer, nc_def_var(writer->file, name, type, rank, dimensions, &variable));
  AC_WRITE(writer, nc_def_var_chunking(writer->file, variable, NC_CONTIGUOUS, NULL));
  ac_writer_text(writer, variable, "units", field.units);
  ac_writer_text(writer, variable, "long_name", field.long_name);
  ac_writer_text(writer, variable, "standard_name", field.standard_name);
  if (field.name && strcmp(field.name, name) != 0) ac_writer_text(writer, variable, "autocast_name", field.name);
  return variable;
}

int ac_writer_ends(ac_writer *writer, int *dimension) {
  if (*dimension < 0) *dimension = ac_writer_dimension(writer, ac_writer_claim(writer, "bnds"), 2);
  return *dimension;
}
