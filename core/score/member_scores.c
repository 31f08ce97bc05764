// The scores NAME_member_0, NAME_member_1, ... and NAME_member_avg.
#include <pthread.h>

#include "core/base/name_rule.h"
#include <stdlib.h>

#include "core/score/score.h"

#define INFIX "_member_"

typedef struct member_score {
  ac_score score;
  struct member_score *next;
  char name[];
} member_score;

static member_score *made; // they last as long as the process
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool covers(const char *name) { return strstr(name, INFIX); }

static const ac_score *remember(ac_score score, const char *name) {
  pthread_mutex_lock(&lock);
  member_score *found = made;
  while (found && strcmp(found->name, name) != 0) found = found->next;
  size_t bytes = strlen(name) + 1;
  if (!found && (found = malloc(sizeof *found + bytes))) {
    memcpy(found->name, name, bytes);
    found->score = score;
    found->score.component.name = found->name;
    found->next = made;
    made = found;
  }
  pthread_mutex_unlock(&lock);
  if (!found) return ac_fail("out of memory for the score %s", name);
  return &found->score;
}

static const void *make(const char *name) {
  const char *infix = strstr(name, INFIX), *ending = infix + strlen(INFIX);
  const char *stem = ac_text("%.*s", (int)(infix - name), name);
  const ac_score *whole = stem ? ac_registry_find("score", stem) : NULL;
  if (!whole) return NULL;
  if (whole->takes != AC_MEMBERS_POOLED)
    return ac_refuse("unknown score \"%s\": only the built-in deterministic and spectral scores are given by member",
                     name);
  size_t digits = strspn(ending, "0123456789");
  bool each = strcmp(ending, "avg") == 0;
  if (!each && (!digits || digits > 6 || ending[digits]))
    return ac_refuse("unknown score \"%s\"; end it with a member's number, from 0, or with avg", name);
  ac_score score = *whole;
  score.takes = each ? AC_MEMBERS_EACH : AC_MEMBERS_LAST_NEEDED;
  score.least_members = each ? 1 : strtol(ending, NULL, 10) + 1;
  return remember(score, name);
}

static const ac_name_rule member_rule = {{.name = "score", .kind = AC_NAME_RULE}, covers, make};
AC_REGISTER(member_rule)
