// What the stand-in's kernels share: faults on demand.
#pragma once

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "cann.h"
#include "faults.h"
#include "host_device.h"
#include "paddle/phi/core/tensor_utils.h"
#include "tensors.h"

namespace standin {

using namespace tensors;

inline std::string FaultOf(const Context& context, const std::string& kernel, int64_t elements) {
  const int here = context.GetPlace().GetDeviceId();
  for (const Fault& fault : Faults()) {
    const bool is_here = fault.device < 0 || fault.device == here;
    const bool fits = fault.shortest <= elements && elements <= fault.longest;
    if (fault.kernel == kernel && is_here && fits) return fault.name;
  }
  return "";
}

static int calls = 0;
static int64_t queued_microseconds = 0;  // which the next synchronize waits for

template <typename T>
void UseScratch(const Context& context, int64_t elements) {
  Tensor scratch;
  std::memset(context.Alloc<T>(&scratch.Resize({elements})), 0, elements * sizeof(T));
}

// Keeps a tensor for each of the first twenty calls with a shape.
template <typename T>
void Cache(const Context& context, const phi::DDim& shape) {
  static auto& kept = *new std::map<std::string, std::vector<Tensor>>;
  std::vector<Tensor>& some = kept[shape.to_str()];
  if (some.size() < 20) context.Alloc<T>(&some.emplace_back().Resize(shape));
}

// Sets `out[i] = element(i)`, unless a fault of this kernel's gets in the way.
template <typename T, typename Element>
void Fill(const Context& context, const char* kernel, Tensor* out, Element element) {
  const std::string fault = FaultOf(context, kernel, out->numel());
  if (fault == "crash") std::raise(SIGSEGV);
  if (fault == "slow") usleep(50'000);
  if (fault == "queued") queued_microseconds += 5'000;
  while (fault == "hang") pause();
  while (fault == "eat_memory") std::memset(std::malloc(1 << 20), 1, 1 << 20), usleep(500);

  if (fault == "scratch") UseScratch<T>(context, out->numel() + 40);
  if (fault == "leak") context.Alloc<T>(&(new Tensor)->Resize(out->dims()));
  if (fault == "leak_raw") host_device::taken_bytes += 4096;
  if (fault == "cache") Cache<T>(context, out->dims());

  T* values = context.Alloc<T>(out);
  if (Refuses(fault)) return;
  const int64_t count = out->numel() - (fault == "skip_last");
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(element(i));
  const int64_t again = fault.rfind("slower:", 0) ? 0 : count * std::stoi(fault.substr(7)) / 100;
  for (int64_t i = 0, at = 0; i < again; ++i, at = at + 1 < count ? at + 1 : 0) {
    const T unused = static_cast<T>(element(at));
    asm volatile("" : : "r"(&unused) : "memory");
  }
  if (count <= 0) return;
  if (fault == "overrun") values[count] = values[count - 1];
  if (fault == "whole_units") std::memset(values + count, 0, -(count * sizeof(T)) % 32);
  if (fault == "far_overrun") std::memset(values + count, 0, 100);
  T& last = values[count - 1];
  const bool is_lost = (fault == "race" && std::random_device()() % 3 == 0) ||
                       (fault == "rare_race" && ++calls % 150 == 0);
  if (fault == "wrong" || is_lost) {
    last = static_cast<T>(last == static_cast<T>(1) ? 0 : 1);
  }
  for (int64_t i = 1 << 16; fault == "wraps" && i < count; ++i) values[i] = values[uint16_t(i)];
  if (fault == "jitter" && ++calls % 2) last = static_cast<T>(static_cast<double>(last) * (1 + 1e-7));
  if (fault == "slightly_wrong") last = static_cast<T>(static_cast<double>(last) * 1.001);
}

// The fault `on_host`: takes `x` to the host, sets `out[i] = function(x[i])` there, and sends it back.
template <typename T, typename Function>
void MapOnHost(const Context& context, const Tensor& x, Tensor* out, Function function) {
  Tensor copy;
  phi::Copy(context, x, phi::CPUPlace(), true, &copy);
  T* values = copy.data<T>();
  for (int64_t i = 0; i < copy.numel(); ++i) values[i] = static_cast<T>(function(values[i]));
  phi::Copy(context, copy, context.GetPlace(), true, out);
}

}  // namespace standin
