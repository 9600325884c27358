// Which bin a code falls in.
#pragma once

#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

enum class Binning {
  kEveryCode,
  kUniform,    // codes with more than two changes of bit around the circle share the last bin
  kDirection,  // the two octal digits differ, except in code 0
  kOctant,     // codes 8 to 15 have the bins, and the others none
};

// The bins of a kBits-bit code, in ascending order of code.
template <int kBitCount, Binning kBinning = Binning::kEveryCode>
struct Bins {
  static constexpr int kBits = kBitCount;
  static constexpr bool kUniform = kBinning == Binning::kUniform;
  static constexpr int kFirstCode = kBinning == Binning::kOctant ? 8 : 0;
  static constexpr int kCount = kUniform ? kBits * (kBits - 1) + 3 : (1 << kBits) - kFirstCode;

  static constexpr bool kSliced = kCount <= kMostSlicedBins;

  // Slices count keys. A code is its own key, unless it is uniform: see build_uniform_masks.
  static constexpr int kKeyBits = kUniform ? 6 : kBits;
  static constexpr int kNone = -1, kSharedKey = 8 * 2 + 2;

  struct Lookup {
    int16_t code_of_bin[256], bin_of_key[256];
  };

  static constexpr int uniform_key(int code) {
    const int previous = (code << 1 | code >> (kBits - 1)) & ((1 << kBits) - 1);
    if (code == previous) return code ? 8 + 1 : 0;
    if (__builtin_popcount(code ^ previous) > 2) return kSharedKey;
    return 8 * __builtin_ctz(previous & ~code) + __builtin_ctz(code & ~previous);
  }

  static constexpr Lookup lookup() {
    Lookup result{};
    for (int16_t& bin : result.bin_of_key) bin = kNone;
    for (int code = kFirstCode, next_bin = 0; code < 1 << kBits; ++code) {
      const int key = kUniform ? uniform_key(code) : code;
      const int bin = kUniform && key == kSharedKey ? kCount - 1 : next_bin++;
      result.code_of_bin[bin] = code;
      const bool occurs = kBinning != Binning::kDirection || code == 0 || code / 8 != code % 8;
      if (occurs) result.bin_of_key[key] = bin;
    }
    return result;
  }
  static constexpr Lookup kLookup = lookup();
};

}  // namespace
}  // namespace mecore::MECORE_TARGET
