// The `autocast` program. Its commands are in scripts/autocast/commands/init.lua.
#include "apps/autocast/host.h"

int main(int count, char **arguments) {
  (void)count;
  return ac_host_run(arguments);
}
