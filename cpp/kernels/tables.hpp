// Counts byte codes by table: one increment a code, each lane in a table of its own. So a flat
// picture does not make one increment wait for the last.
#pragma once

#include "bins.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// The running counts of one histogram, in 16 bits.
class LaneTables {
 public:
  template <class B>
  void clear() {
    for (auto& table : of_code_) std::memset(table, 0, sizeof table[0] << B::kBits);
  }

  MECORE_INLINE void count(const U8* codes) {
    // Four codes at a time, because the loads are the bottleneck.
    MECORE_UNROLL
    for (int first = 0; first < kBytes; first += 4) {
      uint32_t four;
      std::memcpy(&four, reinterpret_cast<const uint8_t*>(codes) + first, sizeof four);
      MECORE_UNROLL
      for (int i = 0; i < 4; ++i) ++of_code_[first + i][Index{four >> 8 * i & 255}];
    }
  }

  // Adds each lane's counts to its histogram.
  template <class B>
  void add_to(uint32_t* const* histograms, int n_lanes) const {
    for (int lane = 0; lane < n_lanes; ++lane) add_table<B>(of_code_[lane], histograms[lane]);
  }

 private:
  template <class B>
  static void add_table(const uint16_t* table, uint32_t* histogram) {
    if constexpr (B::kUniform) {
      uint16_t rest = 0;
      for (int code = 0; code < 1 << B::kBits; ++code) rest += table[code];
      for (int bin = 0; bin < B::kCount - 1; ++bin) {
        const uint16_t count = table[B::kLookup.code_of_bin[bin]];
        histogram[bin] += count;
        rest -= count;
      }
      histogram[B::kCount - 1] += rest;
    } else {
      for (int code = 0; code < B::kCount; ++code) histogram[code] += table[code];
    }
  }

  // The padding keeps the lanes' tables out of each other's cache sets.
  uint16_t of_code_[kBytes][256 + 32];
};

}  // namespace
}  // namespace mecore::MECORE_TARGET
