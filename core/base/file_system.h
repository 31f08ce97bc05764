// What the file system under an open file promises to processes on other nodes.
#ifndef AC_BASE_FILE_SYSTEM_H
#define AC_BASE_FILE_SYSTEM_H

#include <stdbool.h>

// Other nodes may have it mounted, and its flock may hold on this node only, as on GPFS, or with Lustre's localflock
// or NFS's nolock.
bool ac_file_system_is_shared(int descriptor);
// Nodes may write neighbouring bytes of one file at the same time.
bool ac_file_system_is_coherent(int descriptor);

#endif
