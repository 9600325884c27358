#include "targets.hpp"

namespace mecore {

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}
namespace neon {
extern const Kernels kKernels;
}

std::vector<const Kernels*> supported_targets() {
#if defined(__aarch64__)
  return {&neon::kKernels};
#else
  std::vector<const Kernels*> targets;
#if defined(__x86_64__)
  // BITALG brings the vector popcount that the counting rests on.
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
      __builtin_cpu_supports("avx512bitalg")) {
    targets.push_back(&avx512::kKernels);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    targets.push_back(&avx2::kKernels);
#endif
  targets.push_back(&baseline::kKernels);
  return targets;
#endif
}

}  // namespace mecore
