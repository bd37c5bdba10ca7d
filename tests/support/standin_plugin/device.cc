// A Paddle plug-in device of type `standin`: two chips whose memory is the host's.

#include <cstdlib>
#include <cstring>

#include "cann.h"
#include "faults.h"
#include "kernel.h"
#include "paddle/phi/backends/device_ext.h"
#include "paddle/phi/core/custom_kernel.h"

namespace {

constexpr size_t kDevices = 2;
constexpr size_t kMemoryBytes = size_t{1} << 30;
thread_local int current_device = 0;

template <typename... Arguments>
C_Status Succeed(Arguments...) {
  return C_SUCCESS;
}

constexpr char kH2D[] = "MemCpyH2D", kD2H[] = "MemCpyD2H", kD2D[] = "MemCpyD2D";

template <const char* name>
C_Status Copy(C_Device, void* to, const void* from, size_t size) {
  standin::LogCopy(name, size);
  std::memcpy(to, from, size);
  return C_SUCCESS;
}

template <const char* name>
C_Status CopyOnStream(C_Device device, C_Stream, void* to, const void* from, size_t size) {
  return Copy<name>(device, to, from, size);
}

C_Status Allocate(C_Device, void** memory, size_t size) {
  standin::taken_bytes += size;
  return (*memory = std::malloc(size)) ? C_SUCCESS : C_FAILED;
}

C_Status Free(C_Device, void* memory, size_t size) {
  standin::taken_bytes -= size;
  std::free(memory);
  return C_SUCCESS;
}

}  // namespace

void InitPlugin(CustomRuntimeParams* params) {
  PADDLE_CUSTOM_RUNTIME_CHECK_VERSION(params);
  params->device_type = const_cast<char*>("standin");
  params->sub_device_type = const_cast<char*>("v1");

  // Paddle takes the kernels from this map once this function has returned.
  for (const standin::Fault& fault : standin::Faults()) {
    if (fault.name == "absent") phi::CustomKernelMap::Instance().Kernels().erase(fault.kernel);
  }

  C_DeviceInterface& device = *params->interface;
  device.get_device_count = [](size_t* count) { return *count = kDevices, C_SUCCESS; };
  device.get_device_list = [](size_t* ids) {
    for (size_t id = 0; id < kDevices; ++id) ids[id] = id;
    return C_SUCCESS;
  };
  device.set_device = [](C_Device chosen) { return current_device = chosen->id, C_SUCCESS; };
  device.get_device = [](C_Device chosen) { return chosen->id = current_device, C_SUCCESS; };

  device.create_stream = Succeed;
  device.destroy_stream = Succeed;
  device.synchronize_stream = Succeed;
  device.synchronize_device = [](C_Device) {
    if (standin::queued_microseconds) usleep(standin::queued_microseconds);
    return standin::queued_microseconds = 0, C_SUCCESS;
  };
  device.stream_wait_event = Succeed;
  device.create_event = Succeed;
  device.record_event = Succeed;
  device.destroy_event = Succeed;
  device.synchronize_event = Succeed;

  device.device_memory_allocate = device.host_memory_allocate = Allocate;
  device.device_memory_deallocate = device.host_memory_deallocate = Free;
  device.memory_copy_h2d = Copy<kH2D>;
  device.memory_copy_d2h = Copy<kD2H>;
  device.memory_copy_d2d = Copy<kD2D>;
  device.async_memory_copy_h2d = CopyOnStream<kH2D>;
  device.async_memory_copy_d2h = CopyOnStream<kD2H>;
  device.async_memory_copy_d2d = CopyOnStream<kD2D>;
  device.device_memory_set = [](C_Device, void* memory, unsigned char value, size_t size) {
    return std::memset(memory, value, size), C_SUCCESS;
  };
  device.device_memory_stats = [](C_Device, size_t* total, size_t* free) {
    return *total = kMemoryBytes, *free = kMemoryBytes - standin::taken_bytes, C_SUCCESS;
  };
  device.device_min_chunk_size = [](C_Device, size_t* size) { return *size = 512, C_SUCCESS; };
  device.device_extra_padding_size = [](C_Device, size_t* size) {
    return *size = std::getenv("STANDIN_PADS") ? 32 : 0, C_SUCCESS;  // as Ascend's plug-in does
  };
}
