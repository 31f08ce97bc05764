// einops patterns: a reshape into named axes, a permutation, and a reshape into groups.
#include <ctype.h>

#include "core/tensor/ops.h"

enum { MOST = 2 * AC_MAX_AXES };

// One side of a pattern. The axes under "..." get the names ".0", ".1" and so on.
typedef struct {
  const char *names[MOST];
  int name_count;
  int group_ends[MOST]; // each group is one axis of the tensor
  int group_count;
} side;

static bool add_name(side *s, const char *name) {
  if (!name) return false;
  if (ac_names_find(AC_NAMES(s->names, s->name_count), name) >= 0) return ac_refuse("\"%s\" is used twice", name);
  if (s->name_count == AC_MAX_AXES) return ac_refuse("it names more than %d axes", AC_MAX_AXES);
  s->names[s->name_count++] = name;
  return true;
}

static bool end_group(side *s) {
  if (s->group_count == MOST) return ac_refuse("it has too many axes");
  s->group_ends[s->group_count++] = s->name_count;
  return true;
}

static bool parse(const char *at, const char *end, int ellipsis_axes, side *s) {
  *s = (side){0};
  bool open = false, ok = true;
  while (ok && at < end) {
    const char *start = at++;
    if (isspace((unsigned char)*start)) continue;
    if (*start == (open ? ')' : '(')) {
      open = !open;
      ok = open || end_group(s);
    } else if (strncmp(start, "...", 3) == 0) {
      at += 2;
      for (int i = 0; ok && i < ellipsis_axes; i++) ok = add_name(s, ac_text(".%d", i)) && (open || end_group(s));
    } else {
      for (at = start; at < end && (isalnum((unsigned char)*at) || *at == '_');) at++;
      bool unit = at - start == 1 && *start == '1';
      if (at == start || (isdigit((unsigned char)*start) && !unit)) return ac_refuse("unexpected \"%c\"", *start);
      ok = (unit || add_name(s, ac_text("%.*s", (int)(at - start), start))) && (open || end_group(s));
    }
  }
  return ok && (!open || ac_refuse("a bracket is not closed"));
}

// Works out the size of each name on the left.
static bool split(const side *left, ac_shape shape, const ac_value *sizes, ac_shape *named) {
  ac_names names = AC_NAMES(left->names, left->name_count);
  for (int i = 0; sizes && i < sizes->count; i++) {
    if (!sizes->keys || sizes->items[i]->kind != AC_INTEGER || sizes->items[i]->integer < 0)
      return ac_refuse("the sizes must be a table of whole numbers by name, not %s", ac_value_describe(sizes));
    if (ac_names_find(names, sizes->keys[i]) < 0)
      return ac_refuse("it has no axis \"%s\"; %s", sizes->keys[i], ac_names_suggest(names, sizes->keys[i]));
  }
  *named = AC_SCALAR_SHAPE;
  for (int group = 0, first = 0; group < left->group_count; first = left->group_ends[group++]) {
    ac_shape parts = {0};
    const char *unknown = NULL;
    for (int i = first; i < left->group_ends[group]; i++) {
      const ac_value *size = ac_value_get(sizes, left->names[i]);
      if (!size && unknown) return ac_refuse("give the size of \"%s\" or of \"%s\"", unknown, left->names[i]);
      if (!size) unknown = left->names[i];
      parts.size[parts.ndim++] = size ? size->integer : -1;
    }
    if (!ac_shape_resolve(AC_SHAPE(shape.size[group]), &parts)) return false;
    *named = ac_shape_join(*named, parts);
  }
  return true;
}

static ac_tensor *rearrange(ac_tensor *x, const char *pattern, const ac_value *sizes, int untouched) {
  const char *arrow = strstr(pattern, "->");
  if (!arrow) return ac_refuse("it has no \"->\"");
  if (untouched < 0 || untouched > x->shape.ndim)
    return ac_refuse("%d axes cannot be left out of %d", untouched, x->shape.ndim);
  int ndim = x->shape.ndim - untouched;
  side left, right;
  if (!parse(pattern, arrow, 0, &left)) return NULL;
  int ellipsis_axes = ndim - left.group_count;
  if (!parse(pattern, arrow, ellipsis_axes, &left) || !parse(arrow + 2, arrow + strlen(arrow), ellipsis_axes, &right))
    return NULL;
  if (left.group_count != ndim) return ac_refuse("its left side has %d axes, not %d", left.group_count, ndim);
  ac_shape named, result = {.ndim = right.group_count}, rest = ac_shape_part(x->shape, ndim, x->shape.ndim);
  if (!split(&left, x->shape, sizes, &named) || !ac_shape_check(named)) return NULL;

  for (int i = 0; i < left.name_count; i++)
    if (ac_names_find(AC_NAMES(right.names, right.name_count), left.names[i]) < 0)
      return ac_refuse("\"%s\" is missing on the right", left.names[i][0] == '.' ? "..." : left.names[i]);
  int order[AC_MAX_AXES] = {0, 1, 2, 3, 4, 5, 6, 7};
  for (int group = 0, i = 0; group < AC_MIN(right.group_count, AC_MAX_AXES); group++) {
    for (result.size[group] = 1; i < right.group_ends[group]; i++) {
      order[i] = ac_names_find(AC_NAMES(left.names, left.name_count), right.names[i]);
      if (order[i] < 0) return ac_refuse("\"%s\" is missing on the left", right.names[i]);
      result.size[group] *= named.size[order[i]];
    }
  }
  if (!ac_shape_check(result)) return NULL;
  return ac_reshape(ac_permute(ac_reshape(x, ac_shape_join(named, rest)), order), ac_shape_join(result, rest));
}

ac_tensor *ac_rearrange(ac_tensor *x, const char *pattern, const ac_value *sizes, int untouched) {
  if (!x) return NULL;
  ac_scope scope = ac_scope_enter();
  ac_tensor *out = rearrange(x, pattern, sizes, untouched);
  if (!out)
    ac_error_add_context("the pattern \"%s\" on %s", pattern,
                         ac_shape_text(ac_shape_part(x->shape, 0, x->shape.ndim - AC_MAX(untouched, 0))));
  return ac_scope_return(scope, out);
}
