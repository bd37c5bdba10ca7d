// A Paddle plug-in device of type `standin`: the example's device with two chips, which also logs
// its copies, queues work and pads its memory.

#include "cann.h"
#include "faults.h"
#include "host_device.h"
#include "kernel.h"
#include "paddle/phi/core/custom_kernel.h"

namespace {

constexpr char kH2D[] = "MemCpyH2D", kD2H[] = "MemCpyD2H", kD2D[] = "MemCpyD2D";

template <const char* name>
C_Status Copy(C_Device device, void* to, const void* from, size_t size) {
  standin::LogCopy(name, size);
  return host_device::Copy(device, to, from, size);
}

template <const char* name>
C_Status CopyOnStream(C_Device device, C_Stream, void* to, const void* from, size_t size) {
  return Copy<name>(device, to, from, size);
}

}  // namespace

void InitPlugin(CustomRuntimeParams* params) {
  host_device::Describe(params, "standin", /*chip_count=*/2);

  // Paddle takes the kernels from this map once this function has returned.
  for (const standin::Fault& fault : standin::Faults()) {
    if (fault.name == "absent") phi::CustomKernelMap::Instance().Kernels().erase(fault.kernel);
  }

  C_DeviceInterface& device = *params->interface;
  device.synchronize_device = [](C_Device) {
    if (standin::queued_microseconds) usleep(standin::queued_microseconds);
    return standin::queued_microseconds = 0, C_SUCCESS;
  };
  device.memory_copy_h2d = Copy<kH2D>;
  device.memory_copy_d2h = Copy<kD2H>;
  device.memory_copy_d2d = Copy<kD2D>;
  device.async_memory_copy_h2d = CopyOnStream<kH2D>;
  device.async_memory_copy_d2h = CopyOnStream<kD2H>;
  device.async_memory_copy_d2d = CopyOnStream<kD2D>;
  device.device_extra_padding_size = [](C_Device, size_t* size) {
    return *size = std::getenv("STANDIN_PADS") ? 32 : 0, C_SUCCESS;  // as Ascend's plug-in does
  };
}
