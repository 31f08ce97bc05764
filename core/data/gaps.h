// Gaps, which no window crosses. A break in the times is known as soon as the data are open. An empty frame, in which
// a field of the state or a forcing is missing everywhere, is known only once it has been read: so a run plans as if
// there were none, and plans a stage again if screening finds one. What a plan leaves out must therefore never shift
// what it keeps, or its result would depend on which other frames happened to be read.
#ifndef AC_DATA_GAPS_H
#define AC_DATA_GAPS_H

#include "core/data/data.h"

// An object.
typedef struct ac_empty_frames {
  int64_t *before; // the source's frames, before each trajectory and after the last
  int *slots;      // [frame]: 1 more than its first empty channel among the predicted fields and forcings; or NULL
  int64_t changes; // grows whenever something new is noted
  bool are_used;   // as they were in run folders of format 1, so none is noted
} ac_empty_frames;

ac_empty_frames *ac_empty_frames_new(const ac_source *source);
bool ac_data_note_empty(const ac_data *data, ac_start at, int slot);
// The same for all that the team's ranks have found: `found` is like `slots`, and each frame was read by one of them.
bool ac_data_share_empty(const ac_data *data, double *found);
// -1 for a frame that is not known to be empty.
int ac_data_empty_slot(const ac_data *data, ac_start at);
// Whether a frame is empty when this channel among the predicted fields and forcings is.
bool ac_data_slot_is_input(const ac_data *data, int slot);
// A phrase for an empty frame: "\"t2m\" is missing everywhere in frame 7".
const char *ac_data_describe_empty(const ac_data *data, ac_start at);

// Reads a part, or all the data for AC_PARTS, and notes its empty frames. If it is `shared`, every rank of the team
// calls this. Frames that cannot be read are left for whoever uses them to refuse.
bool ac_data_search_empty(ac_data *data, ac_part part, bool shared);

// The frames of a part in one trajectory; all of them for AC_PARTS.
ac_frame_range ac_data_range(const ac_data *data, ac_part part, int64_t trajectory);
// The first frame after `at` that is empty or follows a break, or `end` if that comes sooner.
int64_t ac_data_whole_end(const ac_data *data, ac_start at, int64_t end);

#endif
