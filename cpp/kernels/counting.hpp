// Counts byte codes by bit slices, each lane by itself. tables.hpp has the other way to count them.
//
// In a slice, a byte holds one bit of eight codes of one lane. From the slices come masks "this
// octal digit has this value". A bin's count is then the popcount of the AND of its digits' masks:
// three operations for 8 * kBytes codes.
#pragma once

#include "bins.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// A lane's count within a batch must fit a byte, and vectors are sliced in eights.
constexpr int kBatchLength = 248;

// Codes that wait to be counted. Every eight vectors hold either the codes of eight positions, or
// their slices: then bit r of each byte belongs to position r.
struct Batch {
  U8 vectors[kBatchLength];
  bool is_sliced;
};

// masks[8 * digit + value] marks the keys that have this value in this octal digit.
constexpr int kMostMasks = 8 + 8 + 4;
constexpr int kSharedMask = 16;  // marks the codes that are not uniform
template <class B>
constexpr int kMasks = B::kUniform ? kSharedMask + 1 : lesser(kMostMasks, (B::kBits + 2) / 3 * 8);
constexpr int kStepsPerSlice = 8 / kCountedBits;
constexpr uint8_t kCountedMask = (1 << kCountedBits) - 1;

// Room for the masks of a batch.
struct BatchMasks {
  U8 masks[kBatchLength / 8 * kStepsPerSlice * kMostMasks];
};

MECORE_INLINE U8 shift_down(U8 v, int bits) { return (U8)((U16)v >> bits); }
MECORE_INLINE U8 shift_up(U8 v, int bits) { return (U8)((U16)v << bits); }

// Turns eight vectors of kBits-bit codes into their slices; with 8 bits, also back. Afterwards bit
// r of each byte of to[b] is what bit b of that byte of from[r] was. The two may overlap.
template <int kBits>
MECORE_INLINE void transpose_bits(const U8* from, U8* to) {
  U8 v[8];
  MECORE_UNROLL
  for (int i = 0; i < 8; ++i) v[i] = from[i];
  MECORE_UNROLL
  for (int step = 4; step > 0; step /= 2) {
    const uint8_t low = step == 1 ? 0x55 : step == 2 ? 0x33 : 0x0f;
    MECORE_UNROLL
    for (int i = 0; i < 8; ++i) {
      if (i & step) continue;
      const U8 first = v[i], second = v[i + step];
      if (step >= kBits) {  // the bits that would move to the second are all zero
        v[i] = first | shift_up(second, step);
        v[i + step] = U8{};
      } else if (kHasMaskRegisters) {  // such targets also choose bits in one operation
        v[i] = choose_bits(all_bytes(low), first, shift_up(second, step));
        v[i + step] = choose_bits(all_bytes(low), shift_down(first, step), second);
      } else {
        const U8 swapped = (shift_down(first, step) ^ second) & low;
        v[i] = first ^ shift_up(swapped, step);
        v[i + step] = second ^ swapped;
      }
    }
  }
  MECORE_UNROLL
  for (int i = 0; i < kBits; ++i) to[i] = v[i];
}

template <int kBits, int kMasks>
MECORE_INLINE void build_masks(const U8 slices[8], U8 (*masks)[kMasks]) {
  MECORE_UNROLL
  for (int step = 0; step < kStepsPerSlice; ++step) {
    const int shift = step * kCountedBits;
    MECORE_UNROLL
    for (int digit = 0; digit < (kBits + 2) / 3; ++digit) {
      // Each bit of the digit splits every mask in two.
      U8 of_value[8] = {digit == 0 ? all_bytes(kCountedMask) : ~U8{}};
      const int width = lesser(3, kBits - 3 * digit);
      MECORE_UNROLL
      for (int bit = 0; bit < width; ++bit) {
        const U8 slice = shift_down(slices[3 * digit + bit], shift);
        MECORE_UNROLL
        for (int value = 0; value < 4; ++value) {
          if (value >> bit) continue;
          of_value[value + (1 << bit)] = of_value[value] & slice;
          of_value[value] &= ~slice;
        }
      }
      MECORE_UNROLL
      for (int value = 0; value < 8; ++value) {
        if (value < 1 << width) masks[step][8 * digit + value] = of_value[value];
      }
    }
  }
}

// A uniform code is one run of ones, so two digits name it: the bit at which it rises, and the one
// at which it falls. Those two always differ, which leaves (0, 0) for no ones and (1, 1) for all.
template <int kBits, int kMasks>
MECORE_INLINE void build_uniform_masks(const U8 slices[8], U8 (*masks)[kMasks]) {
  U8 rises[kBits], falls[kBits], has_risen{}, has_risen_twice{};
  MECORE_UNROLL
  for (int i = 0; i < kBits; ++i) {
    const U8 previous = slices[(i + kBits - 1) % kBits];
    rises[i] = slices[i] & ~previous;
    falls[i] = previous & ~slices[i];
    has_risen_twice |= has_risen & rises[i];
    has_risen |= rises[i];
  }
  const U8 constant[2] = {~has_risen & ~slices[0], ~has_risen & slices[0]};
  MECORE_UNROLL
  for (int i = 0; i < 2; ++i) {
    rises[i] |= constant[i];
    falls[i] |= constant[i];
  }
  MECORE_UNROLL
  for (int step = 0; step < kStepsPerSlice; ++step) {
    const int shift = step * kCountedBits;
    const U8 is_uniform = ~shift_down(has_risen_twice, shift) & kCountedMask;
    masks[step][kSharedMask] = is_uniform ^ kCountedMask;
    MECORE_UNROLL
    for (int i = 0; i < kBits; ++i) {
      masks[step][i] = shift_down(rises[i], shift) & is_uniform;
      masks[step][8 + i] = shift_down(falls[i], shift);
    }
  }
}

template <class B>
MECORE_INLINE U8 mask_of_key(const U8* masks, int key) {
  if (B::kUniform && key == B::kSharedKey) return masks[kSharedMask];
  if constexpr (B::kKeyBits <= 3) return masks[key];
  U8 higher_digits = masks[8 + key / 8 % 8];
  if constexpr (B::kKeyBits > 6) higher_digits = in_register(higher_digits & masks[16 + key / 64]);
  return masks[key % 8] & higher_digits;
}

// The running counts of one histogram, in 16 bits.
class SliceCounters {
 public:
  template <class B>
  void clear() {
    std::memset(of_bin_, 0, round_up(B::kCount, kSegmentBytes) * sizeof of_bin_[0]);
  }

  // `length` is a multiple of 8.
  template <class B>
  MECORE_APART void count(const Batch& batch, int length, BatchMasks& room) {
    auto* masks = reinterpret_cast<U8(*)[kMasks<B>]>(room.masks);
    for (int octet = 0; octet < length / 8; ++octet) {
      U8 slices[8];
      MECORE_UNROLL
      for (int i = 0; i < 8; ++i) slices[i] = batch.vectors[8 * octet + i];
      if (!batch.is_sliced) transpose_bits<B::kBits>(slices, slices);
      if constexpr (B::kUniform) {
        build_uniform_masks<B::kBits>(slices, masks + octet * kStepsPerSlice);
      } else {
        build_masks<B::kBits>(slices, masks + octet * kStepsPerSlice);
      }
    }
    count_keys<B>(masks, length / 8 * kStepsPerSlice);
  }

  // Adds each lane's counts to its histogram.
  template <class B>
  void add_to(uint32_t* const* histograms, int n_lanes) const {
    for (int first = 0; first < B::kCount; first += kSegmentBytes) {
      uint16_t counts[kBytes][kSegmentBytes];
      transpose(first, counts);
      const auto add = [&](int n_bins) {
        for (int lane = 0; lane < n_lanes; ++lane) {
#pragma omp simd
          for (int i = 0; i < n_bins; ++i) histograms[lane][first + i] += counts[lane][i];
        }
      };
      first + kSegmentBytes <= B::kCount ? add(kSegmentBytes) : add(B::kCount % kSegmentBytes);
    }
  }

 private:
  // Counts the keys from kFirst on, as many at a time as there are registers for.
  template <class B, int kFirst = B::kFirstCode>
  MECORE_INLINE void count_keys(const U8 (*masks)[kMasks<B>], int n_steps) {
    constexpr int kAtOnce = lesser(kBytes == 64 ? 16 : 8, (1 << B::kKeyBits) - kFirst);
    U8 sums[kAtOnce] = {};
    for (int step = 0; step < n_steps; ++step) {
      MECORE_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (B::kLookup.bin_of_key[kFirst + i] == B::kNone) continue;
        sums[i] += count_bits(mask_of_key<B>(masks[step], kFirst + i));
      }
    }
    MECORE_UNROLL
    for (int i = 0; i < kAtOnce; ++i) {
      const int bin = B::kLookup.bin_of_key[kFirst + i];
      if (bin == B::kNone) continue;
      auto& counter = of_bin_[bin];
      counter.low += sums[i];
      counter.high -= (U8)(counter.low < sums[i]);  // a true comparison is -1
    }
    if constexpr (kFirst + kAtOnce < 1 << B::kKeyBits) {
      count_keys<B, kFirst + kAtOnce>(masks, n_steps);
    }
  }

  // counts[lane][i] becomes the lane's count of bin first + i.
  void transpose(int first, uint16_t counts[kBytes][kSegmentBytes]) const {
    U8 low[kSegmentBytes], high[kSegmentBytes];
    MECORE_UNROLL
    for (int i = 0; i < kSegmentBytes; ++i) {
      low[i] = of_bin_[first + i].low;
      high[i] = of_bin_[first + i].high;
    }
    transpose_bytes(low);
    transpose_bytes(high);
    MECORE_UNROLL
    for (int i = 0; i < kSegmentBytes; ++i) {
      const U8 halves[2] = {interleave<0>(low[i], high[i]), interleave<1>(low[i], high[i])};
      MECORE_UNROLL
      for (int lane = 0; lane < kBytes; lane += kSegmentBytes) {
        std::memcpy(counts[lane + i], (const uint8_t*)&halves[0] + lane, kSegmentBytes);
        std::memcpy(counts[lane + i] + 8, (const uint8_t*)&halves[1] + lane, kSegmentBytes);
      }
    }
  }

  struct {
    U8 low, high;
  } of_bin_[256];
};

}  // namespace
}  // namespace mecore::MECORE_TARGET
