// Removing a file, or a folder with all that lies in it. It need not exist, and links are not followed.
#ifndef AC_BASE_REMOVAL_H
#define AC_BASE_REMOVAL_H

#include "core/base/error.h"

bool ac_tree_remove(const char *path);
// The same as far as it goes, with no error recorded, as a destructor needs.
void ac_tree_discard(const char *path);

#endif
