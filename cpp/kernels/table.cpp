// The table through which the binding reaches this target.
#include "target.hpp"

#define MECORE_QUOTE(name) #name
#define MECORE_NAME(name) MECORE_QUOTE(name)

namespace mecore::MECORE_TARGET {

extern const Kernels kKernels = {
    MECORE_NAME(MECORE_TARGET),
    code_bins,
    code_histograms,
    gradient_histograms,
    gabor_sums,
    convolve,
    binary_codes,
    mode_covariances,
    squeeze,
    gate_bits,
    block_counts,
    pairwise,
    cell_sums,
    take_columns,
    solve_group_lasso,
    recentre_svms,
    svm_margins,
    to_grey,
    planes_to_grey,
    mix_frames,
    magnify,
    align_to_first,
    take_reference,
    follow_head,
    resample,
};

}  // namespace mecore::MECORE_TARGET
