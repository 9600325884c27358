// The instruction sets that this build holds and this processor runs.
#pragma once

#include <vector>

#include "kernels.hpp"

namespace mecore {

// Fastest first.
std::vector<const Kernels*> supported_targets();

}  // namespace mecore
