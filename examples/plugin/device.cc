// A Paddle plug-in device of type `example`, with one chip. It computes on the host's CPU.

#include "host_device.h"

// Paddle calls this when it finds the library in $CUSTOM_DEVICE_ROOT.
void InitPlugin(CustomRuntimeParams* params) {
  host_device::Describe(params, "example", /*chip_count=*/1);
}
