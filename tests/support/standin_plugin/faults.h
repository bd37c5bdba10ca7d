// Faults on demand. A file of faults has lines of `KERNEL FAULT DEVICE SHORTEST LONGEST`:
// device -1 means both, and the last two bound the number of elements in the output.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

namespace standin {

struct Fault {
  std::string kernel, name;
  int device;
  int64_t shortest, longest;
};

// The file `faults` beside this library. With it, builds differ though nothing is compiled again.
static std::string FaultsOfBuild() {
  Dl_info library;
  dladdr(reinterpret_cast<void*>(&FaultsOfBuild), &library);
  const std::string path = library.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + "faults";
}

// The build's faults, and those in the file that $STANDIN_FAULTS names.
// They are read at every call, so that a test can break and mend a chip under a running worker.
static std::vector<Fault> Faults() {
  static const std::string of_build = FaultsOfBuild();
  const char* of_host = std::getenv("STANDIN_FAULTS");
  std::vector<Fault> faults;
  for (const char* path : {of_build.c_str(), of_host ? of_host : ""}) {
    std::ifstream lines(path);
    Fault fault;
    while (lines >> fault.kernel >> fault.name >> fault.device >> fault.shortest >> fault.longest) {
      faults.push_back(fault);
    }
  }
  return faults;
}

}  // namespace standin
