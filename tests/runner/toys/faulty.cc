// A library that goes wrong in native code. Each exported function is one way.
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

namespace toy {

template <typename T>
void Store(T* where) {
  [&] { *where = 1; }();
}
int Recurse(int depth) { return Recurse(depth + 1) + 1; }
// Its last instruction is the call, so the return address lies in the next function.
void GiveUp() { std::abort(); }
void Release(void* block) { std::free(block); }
void* Idle(void*) { while (true) pause(); }
void* Spin(void*) { while (true) continue; }
void* Crash(void*) { return Store<int>(nullptr), nullptr; }

pthread_t Start(void* (*body)(void*)) {
  pthread_t thread;
  pthread_create(&thread, nullptr, body, nullptr);
  return thread;
}

}  // namespace toy

#pragma GCC visibility push(default)
extern "C" {
void store_float() { toy::Store<float>(nullptr); }
void store_double() { toy::Store<double>(nullptr); }
void free_twice() {
  void* block = std::malloc(16);
  toy::Release(block), toy::Release(block);
}
void give_up() { toy::GiveUp(); }
void overflow_stack() { toy::Recurse(0); }
void crash_in_thread() { pthread_join(toy::Start(toy::Crash), nullptr); }
void spin_in_thread() { toy::Start(toy::Spin); }
void idle_in_thread() { toy::Start(toy::Idle); }
void wait_forever() { toy::Idle(nullptr); }
void crash_in_child() {
  if (fork() == 0) toy::Crash(nullptr);
  usleep(200000);
}
}
#pragma GCC visibility pop
