#include "core/base/file_system.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/vfs.h>

typedef struct {
  uint32_t type; // as statfs gives it
  bool is_coherent;
} shared_system;

static const shared_system shared_systems[] = {
    {.type = 0x0bd00bd0, .is_coherent = true}, // Lustre
    {.type = 0x47504653, .is_coherent = true}, // GPFS
    {.type = 0x00006969},                      // NFS
    {.type = 0x19830326},                      // BeeGFS
    {.type = 0xaad7aaea},                      // PanFS
    {.type = 0xff534d42},                      // CIFS
    {.type = 0xfe534d42},                      // SMB2
    {.type = 0x65735546},                      // FUSE, which may be anything
    {0},
};

static const shared_system *find_shared(int descriptor) {
  struct statfs found;
  if (fstatfs(descriptor, &found) != 0) return NULL;
  for (const shared_system *system = shared_systems; system->type; system++)
    if (system->type == (uint32_t)found.f_type) return system;
  return NULL;
}

bool ac_file_system_is_shared(int descriptor) { return find_shared(descriptor) != NULL; }

bool ac_file_system_is_coherent(int descriptor) {
  const shared_system *system = find_shared(descriptor);
  return system && system->is_coherent;
}
