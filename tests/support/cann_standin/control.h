// What a test sees and steers. Both files are read or written at every call, so they outlive a
// process, and a fault can be planted under a runner that is already running.
#pragma once

#include <optional>
#include <string>

// Appends a line to the file that CANN_STANDIN_EVENTS names.
void record(const std::string& event);

// The code that CANN_STANDIN_FAULTS gives this call. Its text becomes CANN's last message.
std::optional<int> planted_code(const char* call);

// For a call that has nothing to do but succeed or fail.
extern "C" int status_of(const char* call);
