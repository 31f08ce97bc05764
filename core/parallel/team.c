#include "core/parallel/team.h"

#include <stdio.h>
#include <string.h>

#include "core/backend/profile.h"

static _Thread_local const ac_communicator *communicator; // NULL: alone
static _Thread_local ac_place place = {.rank = 0, .size = 1, .local_rank = 0, .local_size = 1};

void ac_team_set(const ac_communicator *table, ac_place own) {
  communicator = table;
  place = table ? own : (ac_place){.rank = 0, .size = 1, .local_rank = 0, .local_size = 1};
}

ac_place ac_team(void) { return place; }

bool ac_team_sum_start(void *values, int64_t count, ac_dtype dtype) {
  if (!communicator) return true;
  AC_PROFILE_AS("communication");
  return communicator->sum_start(values, count, dtype);
}

bool ac_team_sum_progress(bool wait) {
  if (!communicator) return true;
  AC_PROFILE_AS("communication");
  return communicator->sum_progress(wait);
}

bool ac_team_broadcast(void *data, size_t bytes, int root) {
  if (!communicator) return true;
  AC_PROFILE_AS("communication");
  return communicator->broadcast(data, bytes, root);
}

bool ac_team_exchange(const void *sent, const size_t *sent_bytes, void *received, const size_t *received_bytes) {
  if (!communicator) return !*sent_bytes || memcpy(received, sent, *sent_bytes);
  AC_PROFILE_AS("communication");
  return communicator->exchange(sent, sent_bytes, received, received_bytes);
}

bool ac_team_sum(double *values, int64_t count) {
  return ac_team_sum_start(values, count, AC_FLOAT64) && ac_team_sum_progress(true);
}

bool ac_team_any(bool *flag) {
  double count = *flag;
  if (!ac_team_sum(&count, 1)) return false;
  *flag = count > 0;
  return true;
}

// In pieces, so that a rank that is short of memory still makes the same calls as the others.
bool ac_error_broadcast(const ac_communicator *table, int root) {
  struct {
    ac_status status;
    bool more;
    char text[4096];
  } piece = {.more = true};
  ac_scope scope = ac_scope_enter();
  ac_status own_status = ac_error_status();
  const char *own =
      strlen(ac_error_message()) < sizeof piece.text ? ac_error_message() : ac_phrase("%s", ac_error_message());
  for (bool first = true; piece.more; first = false) {
    piece.status = own_status;
    snprintf(piece.text, sizeof piece.text, "%s", own);
    own += strlen(piece.text);
    piece.more = *own;
    if (!piece.more) own = "";
    if (!table->broadcast(&piece, sizeof piece, root)) return ac_scope_finish(scope, false);
    ac_error_set(piece.status, "%s%s", first ? "" : ac_error_message(), piece.text);
  }
  return ac_scope_finish(scope, true);
}

bool ac_team_agree(bool ok) {
  if (!communicator) return ok;
  bool stopped = !ok && ac_error_status() == AC_STOPPED;
  double counts[] = {!ok && !stopped, stopped};
  if (!ac_team_sum(counts, 2)) return false;
  if (counts[0] + counts[1] == 0) return true;
  bool candidate = !ok && (!stopped || counts[0] == 0); // an error outranks a stop
  int first = 0;                                        // halves the range of ranks until one is left
  for (int end = place.size; end - first > 1;) {
    int middle = (first + end) / 2;
    bool below = candidate && place.rank < middle;
    if (!ac_team_any(&below)) return false;
    *(below ? &end : &first) = middle;
  }
  // What rank 0 refuses, it refuses on behalf of all.
  if (place.rank == first && !stopped && counts[0] < place.size && (first || ac_error_status() != AC_REFUSED))
    ac_error_add_context("rank %d", first);
  ac_error_broadcast(communicator, first);
  return false;
}
