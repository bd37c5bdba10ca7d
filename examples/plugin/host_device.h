// What Paddle asks of a device, for one that has no hardware: its memory is the host's, and all its
// work is done by the time a call returns. A real plug-in calls its driver in each of these.
#pragma once

#include <cstdlib>
#include <cstring>

#include "paddle/phi/backends/device_ext.h"

namespace host_device {

constexpr size_t kMemoryBytes = size_t{1} << 30;
static size_t chips = 0;
static size_t taken_bytes = 0;
static thread_local int current_chip = 0;

template <typename... Arguments>
C_Status Succeed(Arguments...) {
  return C_SUCCESS;
}

inline C_Status Allocate(C_Device, void** memory, size_t size) {
  taken_bytes += size;
  return (*memory = std::malloc(size)) ? C_SUCCESS : C_FAILED;
}

inline C_Status Free(C_Device, void* memory, size_t size) {
  taken_bytes -= size;
  std::free(memory);
  return C_SUCCESS;
}

inline C_Status Copy(C_Device, void* to, const void* from, size_t size) {
  std::memcpy(to, from, size);
  return C_SUCCESS;
}

inline void Describe(CustomRuntimeParams* params, const char* type, size_t chip_count) {
  PADDLE_CUSTOM_RUNTIME_CHECK_VERSION(params);
  params->device_type = const_cast<char*>(type);
  params->sub_device_type = const_cast<char*>("v1");
  chips = chip_count;

  C_DeviceInterface& device = *params->interface;
  device.get_device_count = [](size_t* count) {
    *count = chips;
    return C_SUCCESS;
  };
  device.get_device_list = [](size_t* ids) {
    for (size_t id = 0; id < chips; ++id) ids[id] = id;
    return C_SUCCESS;
  };
  device.set_device = [](C_Device chosen) {
    current_chip = chosen->id;
    return C_SUCCESS;
  };
  device.get_device = [](C_Device chosen) {
    chosen->id = current_chip;
    return C_SUCCESS;
  };

  device.create_stream = Succeed;
  device.destroy_stream = Succeed;
  device.synchronize_stream = Succeed;
  device.synchronize_device = Succeed;
  device.stream_wait_event = Succeed;
  device.create_event = Succeed;
  device.record_event = Succeed;
  device.destroy_event = Succeed;
  device.synchronize_event = Succeed;

  device.device_memory_allocate = device.host_memory_allocate = Allocate;
  device.device_memory_deallocate = device.host_memory_deallocate = Free;
  device.memory_copy_h2d = device.memory_copy_d2h = device.memory_copy_d2d = Copy;
  device.device_memory_set = [](C_Device, void* memory, unsigned char value, size_t size) {
    std::memset(memory, value, size);
    return C_SUCCESS;
  };
  device.device_memory_stats = [](C_Device, size_t* total, size_t* free) {
    *total = kMemoryBytes;
    *free = kMemoryBytes - taken_bytes;
    return C_SUCCESS;
  };
  device.device_min_chunk_size = [](C_Device, size_t* size) {
    *size = 512;
    return C_SUCCESS;
  };
}

}  // namespace host_device
