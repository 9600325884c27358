// The margins of trained SVMs: a clip's kernel values with a machine's own training clips, times
// their coefficients, less the threshold. With many classes, a machine has few of all the clips.
#include "target.hpp"

namespace mecore::MECORE_TARGET {

// `kernel` is (training clips, new clips), and the margins are (solutions, machines, new clips).
void svm_margins(Matrix kernel, Machines machines, Solutions solutions, double* out) {
  const Index n_members = machines.starts[2 * machines.count], n_new = kernel.columns;
  for (Index p = 0; p < solutions.count; ++p) {
    for (Index m = 0; m < machines.count; ++m, out += n_new) {
      for (Index i = 0; i < n_new; ++i) out[i] = 0;
      for (Index at = machines.starts[2 * m]; at < machines.starts[2 * m + 2]; ++at) {
        const double coefficient = solutions.coefficients[p * n_members + at];
        if (coefficient == 0) continue;
        const double* row = static_cast<const double*>(kernel.data) + machines.members[at] * n_new;
#pragma omp simd
        for (Index i = 0; i < n_new; ++i) out[i] += coefficient * row[i];
      }
      for (Index i = 0; i < n_new; ++i) out[i] -= solutions.thresholds[p * machines.count + m];
    }
  }
}

}  // namespace mecore::MECORE_TARGET
