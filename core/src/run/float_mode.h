#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace gradweave {

/// While it lives, the thread rounds to nearest, traps nothing, and flushes subnormal numbers to zero: they
/// are many times slower, and decaying optimizer slots are full of them.
class KernelFloatMode {
 public:
  KernelFloatMode() : saved_(read()) { write(kernel_mode); }
  ~KernelFloatMode() { write(saved_); }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kernel_mode = 0x9FC0;  // flush to zero, denormals are zero, all traps masked
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kernel_mode = 1 << 24;  // flush to zero
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
  static constexpr uint64_t kernel_mode = 0;
  static uint64_t read() { return 0; }
  static void write(uint64_t /*mode*/) {}
#endif

  uint64_t saved_;
};

}  // namespace gradweave
