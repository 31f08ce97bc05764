#include "core/backend/device.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/backend/cpu/cpu.h"
#include "core/base/file.h"
#include "core/base/log.h"

static ac_device devices[32] = {{.name = "cpu", .pool = {.lock = PTHREAD_MUTEX_INITIALIZER}}};
static int device_count = 1;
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

static const ac_backend *load_plugin(const char *kind) {
  Dl_info library;
  char own[PATH_MAX];
  if (!dladdr(devices, &library) || !realpath(library.dli_fname, own)) return ac_fail("cannot locate libautocast");
  const char *path = ac_text("%s/libautocast-%s.so", dirname(own), kind);
  if (!path) return NULL;
  if (!ac_path_exists(path)) return ac_refuse("this build has no %s plug-in (%s)", kind, path);
  void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const ac_backend *backend = plugin ? dlsym(plugin, "ac_plugin_backend") : NULL;
  if (!backend) return ac_refuse("its plug-in does not load: %s", dlerror());
  if (backend->version != AC_BACKEND_VERSION)
    return ac_refuse("%s is from another version of autocast; rebuild it", path);
  return backend;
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

ac_device *ac_device_open(const char *name) {
  if (strcmp(name, "cpu") == 0) return ac_cpu();
  size_t letters = strspn(name, "abcdefghijklmnopqrstuvwxyz");
  const char *rest = name + letters;
  size_t digits = *rest == ':' ? strspn(rest + 1, "0123456789") : 0;
  if (!letters || letters > 20 || digits > 3 || (digits ? rest[digits + 1] : *rest))
    return ac_refuse("\"%s\" is not a device; write \"cpu\", \"cuda\" or \"cuda:1\"", name);
  char kind[21] = {0};
  memcpy(kind, name, letters);
  pthread_mutex_lock(&lock);
  ac_device *device = find_or_open(kind, digits ? (int)strtol(rest + 1, NULL, 10) : 0);
  pthread_mutex_unlock(&lock);
  if (device) return device;
  return ac_refuse("cannot use the device \"%s\": %s; \"cpu\" always works", name, ac_error_message());
}

ac_device *ac_device_choose(const char *name) {
  bool automatic = strcmp(name, "auto") == 0;
  ac_device *device = automatic ? ac_device_open("cuda") : ac_device_open(name);
  const char *remark = device || !automatic ? "" : "; no GPU can be used";
  if (!device && automatic) device = ac_cpu();
  if (device) ac_log("device: %s (%s)%s", device->name, device->description, remark);
  return device;
}

ac_pool_usage ac_devices_usage(void) {
  ac_pool_usage total = {0};
  pthread_mutex_lock(&lock);
  for (int i = 0; i < device_count; i++) {
    ac_pool_usage usage = ac_pool_usage_of(&devices[i]);
    total = (ac_pool_usage){total.live + usage.live, total.peak + usage.peak, total.cached + usage.cached,
                            total.allocations + usage.allocations};
  }
  pthread_mutex_unlock(&lock);
  return total;
}
