#include "cuda_harness/fiber.h"

#include <sys/mman.h>

#include <cstdlib>
#include <vector>

// It saves the six registers that a called function must keep.
asm(R"(
  .pushsection .text
  .globl switch_fiber
  .hidden switch_fiber
  .type switch_fiber, @function
switch_fiber:
  pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp
  ret
  .popsection
)");

namespace treadle::harness {
namespace {

constexpr size_t kStackBytes = 256 * 1024;
constexpr size_t kGuardBytes = 4096;
constexpr int kSavedRegisters = 6;

void** new_stack(size_t index) {
  void* memory = ::mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || ::mprotect(memory, kGuardBytes, PROT_NONE) != 0) std::abort();
  const size_t stagger = index % 64 * 576;  // Or all the tops would compete for a few sets of the cache.
  return reinterpret_cast<void**>(static_cast<std::byte*>(memory) + kStackBytes - stagger);
}

}  // namespace

Fiber make_fiber(int index, void (*entry)()) {
  static std::vector<void**> tops;
  while (std::ssize(tops) <= index) tops.push_back(new_stack(tops.size()));
  void** top = tops[index];
  top[-1] = nullptr;  // Where `entry` would return to.
  top[-2] = reinterpret_cast<void*>(entry);
  return static_cast<Fiber>(top - 2 - kSavedRegisters);
}

}  // namespace treadle::harness
