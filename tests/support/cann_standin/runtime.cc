// The device, its memory and the compiler's options. The memory is the host's.
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "control.h"

namespace {

constexpr int kNoContext = 107002;
constexpr int kDeviceToHost = 2;
constexpr size_t kAlignment = 512;
constexpr size_t kMemoryBytes = size_t{64} << 30;
// The plug-in picks its code paths by these two. Results record the version `stand-in`.
constexpr char kChip[] = "Ascend910B3";
constexpr char kInterfaceVersion[] = "8.5.0";

int current_device = -1;

int new_handle(const char* call, void** handle) {
  *handle = new char;
  return status_of(call);
}

int allocate(const char* call, void** address, size_t bytes) {
  if (int code = status_of(call)) return code;
  bytes = (bytes / kAlignment + 1) * kAlignment;
  // Zeros are often the right answer, so it is up to the runner to make unwritten memory show.
  *address = std::memset(std::aligned_alloc(kAlignment, bytes), 0, bytes);
  return 0;
}

// A planted 0 loses the data and reports success.
int copy(const char* call, void* to, const void* from, size_t bytes, int direction) {
  if (auto code = planted_code(call)) return *code;
  if (direction == kDeviceToHost) record("download " + std::to_string(bytes));
  std::memmove(to, from, bytes);
  return 0;
}

int answer(char* buffer, const char* text) {
  std::strcpy(buffer, text);
  return 0;
}

}  // namespace

extern "C" {

const char* aclrtGetSocName() { return kChip; }
int aclsysGetCANNVersion(int, char* version) { return answer(version, kInterfaceVersion); }
int aclsysGetVersionStr(char*, char* version) { return answer(version, kInterfaceVersion); }

int aclrtGetDeviceCount(uint32_t* count) {
  *count = 1;
  return status_of(__func__);
}

int aclrtSetDevice(int device) {
  if (int code = status_of(__func__)) return code;
  const char* chip = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
  if (current_device < 0) record(std::string("start ") + (chip ? chip : "unpinned"));
  current_device = device;
  return 0;
}

int aclrtGetDevice(int* device) {
  *device = current_device;
  return current_device < 0 ? kNoContext : 0;
}

int aclrtGetCurrentContext(void** context) {
  *context = &current_device;
  return 0;
}

int aclrtGetSysParamOpt(int, int64_t* value) {
  *value = 0;
  return 0;
}

int aclrtCreateStream(void** stream) { return new_handle(__func__, stream); }
int aclrtCreateStreamWithConfig(void** stream) { return new_handle(__func__, stream); }
int aclrtCreateEvent(void** event) { return new_handle(__func__, event); }
int aclrtCreateEventWithFlag(void** event) { return new_handle(__func__, event); }
int aclrtCreateEventExWithFlag(void** event) { return new_handle(__func__, event); }

int aclrtQueryEventStatus(void*, int* is_complete) {
  *is_complete = 1;
  return 0;
}

int aclrtMalloc(void** address, size_t bytes) {
  return current_device < 0 ? kNoContext : allocate(__func__, address, bytes);
}

int aclrtMallocAlign32(void** address, size_t bytes) { return aclrtMalloc(address, bytes); }
int aclrtMallocHost(void** address, size_t bytes) { return allocate(__func__, address, bytes); }
int aclrtMallocHostWithCfg(void** address, size_t bytes) { return aclrtMallocHost(address, bytes); }

int aclrtFree(void* address) {
  std::free(address);
  return 0;
}

int aclrtGetMemInfo(int, size_t* free, size_t* total) {
  *free = *total = kMemoryBytes;
  return 0;
}

int aclrtMemset(void* address, size_t, int value, size_t bytes) {
  std::memset(address, value, bytes);
  return status_of(__func__);
}

int aclrtMemcpy(void* to, size_t, const void* from, size_t bytes, int direction) {
  return copy(__func__, to, from, bytes, direction);
}

int aclrtMemcpyAsync(void* to, size_t, const void* from, size_t bytes, int direction) {
  return copy(__func__, to, from, bytes, direction);
}

int aclrtMemcpyAsyncWithCondition(void* to, size_t, const void* from, size_t bytes, int direction) {
  return copy(__func__, to, from, bytes, direction);
}

// The only option that is ever read is whether to compile just in time.
int aclGetCompileoptSize() { return sizeof "disable"; }
int aclGetCompileopt(int, char* value) { return answer(value, "disable"); }

// The first of these would start CANN's compiler.
int aclSetCompileopt(int option, const char* value) {
  record("compiler_option " + std::to_string(option) + "=" + value);
  return status_of(__func__);
}

}  // extern "C"
