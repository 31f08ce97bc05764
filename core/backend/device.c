#include "core/backend/device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/backend/cpu/cpu.h"
#include "core/base/log.h"
#include "core/base/plugin.h"

static ac_device devices[32] = {{.name = "cpu", .pool = {.lock = PTHREAD_MUTEX_INITIALIZER}}};
static int device_count = 1, local_rank;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void open_cpu(void) {
  devices[0].backend = ac_cpu_backend(NULL);
  devices[0].backend->open(&devices[0]);
}

ac_device *ac_cpu(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_cpu);
  return &devices[0];
}

void ac_devices_set_local_rank(int rank) { local_rank = rank; }

static const ac_backend *load_plugin(const char *kind) {
  return ac_plugin_load(kind, "ac_plugin_backend", AC_BACKEND_VERSION);
}

// A rank may see all of its node's devices, or only its own. If it sees none, opening the first says why.
static int own_index(const char *kind) {
  const ac_backend *backend = local_rank ? load_plugin(kind) : NULL;
  int count = backend && backend->count ? backend->count() : 0;
  return count > 0 ? local_rank % count : 0;
}

static ac_device *find_or_open(const char *kind, int index) {
  ac_device wanted = {.index = index, .pool = {.lock = PTHREAD_MUTEX_INITIALIZER}};
  snprintf(wanted.name, sizeof wanted.name, "%.20s:%d", kind, index);
  for (int i = 1; i < device_count; i++)
    if (strcmp(devices[i].name, wanted.name) == 0) return &devices[i];
  if (device_count == AC_COUNT(devices)) return ac_refuse("%d devices are open already", device_count);
  wanted.backend = load_plugin(kind);
  devices[device_count] = wanted;
  return wanted.backend && wanted.backend->open(&devices[device_count]) ? &devices[device_count++] : NULL;
}

static ac_device *open_numbered(const char *kind, int index) {
  pthread_mutex_lock(&lock);
  ac_device *device = find_or_open(kind, index);
  pthread_mutex_unlock(&lock);
  return device;
}

ac_device *ac_device_open(const char *name) {
  if (strcmp(name, "cpu") == 0) return ac_cpu();
  size_t letters = strspn(name, "abcdefghijklmnopqrstuvwxyz");
  const char *rest = name + letters;
  size_t digits = *rest == ':' ? strspn(rest + 1, "0123456789") : 0;
  if (!letters || letters > 20 || digits > 3 || (digits ? rest[digits + 1] : *rest))
    return ac_refuse("\"%s\" is not a device; write \"cpu\", \"cuda\" or \"cuda:1\"", name);
  char kind[21] = {0};
  memcpy(kind, name, letters);
  ac_device *device = open_numbered(kind, digits ? (int)strtol(rest + 1, NULL, 10) : own_index(kind));
  if (device) return device;
  return ac_refuse("cannot use the device \"%s\": %s; \"cpu\" always works", name, ac_error_message());
}

// Asking first spares a machine without a GPU the loading of CUDA's large libraries.
static bool has_driver(void) {
  return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) || ac_refuse("there is no NVIDIA driver (%s)", dlerror());
}

ac_device *ac_device_resolve(const char *name) {
  if (strcmp(name, "auto") != 0) return ac_device_open(name);
  ac_device *gpu = ac_plugin_find("cuda") && has_driver() ? open_numbered("cuda", own_index("cuda")) : NULL;
  return gpu ? gpu : ac_cpu();
}

ac_device *ac_device_choose(const char *name) {
  ac_device *device = ac_device_resolve(name);
  if (!device) return NULL;
  if (strcmp(name, "auto") != 0)
    ac_log("device: %s (%s)", device->name, device->description);
  else if (device == ac_cpu())
    ac_log("device: cpu (%s), since no GPU can be used: %s", device->description, ac_error_message());
  else
    ac_log("device: %s (%s), since that GPU works", device->name, device->description);
  return device;
}

bool ac_devices_wait(void) {
  pthread_mutex_lock(&lock);
  int count = device_count;
  pthread_mutex_unlock(&lock);
  for (int i = 1; i < count; i++)
    if (!devices[i].backend->wait(&devices[i])) return false;
  return true;
}

ac_pool_usage ac_devices_usage(void) {
  ac_pool_usage total = {0};
  pthread_mutex_lock(&lock);
  for (int i = 0; i < device_count; i++) {
    ac_pool_usage usage = ac_pool_usage_of(&devices[i]);
    total = (ac_pool_usage){.live = total.live + usage.live,
                            .peak = total.peak + usage.peak,
                            .cached = total.cached + usage.cached,
                            .allocations = total.allocations + usage.allocations};
  }
  pthread_mutex_unlock(&lock);
  return total;
}
