#include "control.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <utility>

static std::string last_message;

void record(const std::string& event) {
  if (const char* path = std::getenv("CANN_STANDIN_EVENTS")) {
    std::ofstream(path, std::ios::app) << event + "\n";
  }
}

// A line is `CALL CODE TEXT`, with tabs for the line breaks in TEXT.
std::optional<int> planted_code(const char* call) {
  const char* path = std::getenv("CANN_STANDIN_FAULTS");
  std::ifstream faults(path ? path : "");
  std::string name, text;
  int code;
  while (faults >> name >> code && faults.ignore() && std::getline(faults, text)) {
    if (name == call) {
      std::replace(text.begin(), text.end(), '\t', '\n');
      last_message = text;
      return code;
    }
  }
  return std::nullopt;
}

extern "C" int status_of(const char* call) { return planted_code(call).value_or(0); }

// As in CANN, reading the message clears it.
extern "C" const char* aclGetRecentErrMsg() {
  static std::string taken;
  taken = std::exchange(last_message, "");
  return taken.empty() ? nullptr : taken.c_str();
}
