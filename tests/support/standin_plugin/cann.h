// What a runner asks of CANN and of Paddle's NPU plug-in, and that plug-in's ways with an error.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>

#include "paddle/phi/core/enforce.h"

namespace fLB {
bool FLAGS_npu_runtime_debug = false;
}

namespace standin {

static thread_local std::string unread_errors;  // CANN too keeps them for each thread
static int stream_error = 0;

inline void LogCopy(const char* name, size_t size) {
  const char* level = std::getenv("GLOG_minloglevel");
  if (!fLB::FLAGS_npu_runtime_debug || (level && std::atoi(level) > 0)) return;
  std::cerr << "I0101 standin] [RUNTIME] " << name << ": device=0, size=" << size << "\n";
}

inline void LeaveError(const std::string& code, const std::string& text) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  unread_errors += code + ": [PID: " + std::to_string(getpid()) + "] 2026-01-01-00:00:00." +
                   std::to_string(now % 1000) + " " + text + "\n";
}

// Acts out a fault of the form `KIND` or `KIND:CODE`. True if the kernel must now do nothing.
inline bool Refuses(const std::string& fault) {
  const size_t colon = fault.find(':');
  const std::string kind = fault.substr(0, colon);
  const int code = colon == std::string::npos ? 0 : std::stoi(fault.substr(colon + 1));
  if (kind == "warn") LeaveError("W11001", "This op misses a faster kernel.");
  if (kind == "drop_dtype") LeaveError("EZ1001", "This dtype is not in the dtype support list.");
  if (kind == "drop" || kind == "drop_late") LeaveError("EZ1001", "Axis 7 is out of range.");
  if (kind == "raise_dtype") LeaveError("EZ3002", "No engine takes this op's dtype.");
  if (kind == "stop_stream") stream_error = code;
  if (kind == "raise" || kind == "raise_dtype" || kind == "stop_stream") {
    PADDLE_THROW(common::errors::External(" ACL error, the error code is : %d. ",
                                          kind == "raise" ? code : 500002));
  }
  if (kind == "exit") {
    std::cerr << "Call Synchronize(stream) failed : " << code << " at file cann.h line 1\n";
    std::exit(-1);
  }
  return kind == "drop" || kind == "drop_dtype";
}

}  // namespace standin

extern "C" const char* aclGetRecentErrMsg() {
  static thread_local std::string read;
  read = std::move(standin::unread_errors);
  standin::unread_errors.clear();
  return read.empty() ? nullptr : read.c_str();
}

extern "C" int aclrtSynchronizeDevice() { return standin::stream_error; }

extern "C" int aclrtGetDeviceSatMode(int* mode) { return *mode = 1, 0; }
