// The `autocast` program. Its commands are in scripts/autocast/cli.lua.
#include "scripts/bindings/host/host.h"

int main(int count, char **arguments) {
  (void)count;
  return ac_host_run(arguments);
}
