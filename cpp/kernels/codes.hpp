// The codes of a vector of voxels. The caller lists the neighbours, and so fixes the plane and the
// order of the bits; neighbour i has weight 2^i. The ring of a 3 x 3 patch is
//
//     3 2 1
//     4 . 0
//     5 6 7
//
// All arithmetic is in integers, so every target gives the same codes.
#pragma once

#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// Bit i is set where neighbour i >= centre.
template <int kCount>
MECORE_INLINE U8 compare_code(const uint8_t* at, const Index* offsets, U8 centre) {
  U8 code{};
  MECORE_UNROLL
  for (int i = 0; i < kCount; ++i) {
    code = add_where_at_least(code, all_bytes(1 << i), load(at + offsets[i]), centre);
  }
  return code;
}

// 255 where the weighted mean of a neighbour's four taps >= centre, else 0.
MECORE_INLINE U8 mean_at_least(const uint8_t* at, const Neighbour& neighbour, U8 centre) {
  I32 result{};
  MECORE_UNROLL
  for (int shift = 0; shift < 32; shift += 8) {
    I32 sum{};
    MECORE_UNROLL
    for (int tap = 0; tap < 4; ++tap) {
      const I32 level = (I32)load(at + neighbour.offsets[tap]) >> shift & 255;
      sum += (level - ((I32)centre >> shift & 255)) * neighbour.weights[tap];
    }
    result |= ~(sum >> 31) & static_cast<int32_t>(255u << shift);
  }
  return (U8)result;
}

MECORE_INLINE U8 interpolated_code(const uint8_t* at, const Code& code, U8 centre) {
  U8 result{};
  for (int i = 0; i < code.n_neighbours; ++i) {
    const Neighbour& neighbour = code.neighbours[i];
    const U8 set = neighbour.n_taps == 1 ? (U8)(load(at + neighbour.offsets[0]) >= centre)
                                         : mean_at_least(at, neighbour, centre);
    result |= set & all_bytes(1 << i);
  }
  return result;
}

// 8 * argmax + argmin over i of ring[i-1] + ring[i] + ring[i+1]; ties go to the lowest i. Each sum
// carries its index in its low three bits, so a plain max and min find both.
template <int kOdd>
MECORE_INLINE I16 half_direction_code(const U8 ring[8]) {
  I16 wide[8], most{}, least{};
  MECORE_UNROLL
  for (int i = 0; i < 8; ++i) wide[i] = weigh_pairs<kOdd ? 0 : 8, kOdd ? 8 : 0>(ring[i]);
  MECORE_UNROLL
  for (int i = 0; i < 8; i += 2) {
    // Sums i and i + 1 share two terms, so only their third terms compete.
    const I16 shared = wide[i] + wide[i + 1], before = wide[(i + 7) % 8], after = wide[(i + 2) % 8];
    const I16 high = shared + int16_t(6 - i) + greater<I16>(before + 1, after);
    const I16 low = shared + int16_t(i) + lesser<I16>(before, after + 1);
    most = i ? greater(most, high) : high;
    least = i ? lesser(least, low) : low;
  }
  return (~most & 7) << 3 | (least & 7);
}

MECORE_INLINE U8 direction_code(const uint8_t* at, const Index* offsets) {
  U8 ring[8];
  MECORE_UNROLL
  for (int i = 0; i < 8; ++i) ring[i] = load(at + offsets[i]);
  return join_bytes(half_direction_code<0>(ring), half_direction_code<1>(ring));
}

// Bit (index >> kShift & 7) of each byte.
template <int kShift>
MECORE_INLINE U8 pick_bit(U8 bits, U8 index) {
  MECORE_UNROLL
  for (int step = 4; step; step /= 2) {
    bits = (index & all_bytes(step << kShift)) == 0 ? bits : (U8)((U16)bits >> step);
  }
  return bits & 1;
}

// 2 * [ring[argmax] > centre] + [ring[argmin] > centre].
MECORE_INLINE U8 intensity_code(const uint8_t* at, const Index* offsets, U8 direction) {
  const U8 centre = load(at);
  const U8 brighter = compare_code<8>(at, offsets, centre + 1) & (U8)(centre != 255);
  const U8 high = pick_bit<3>(brighter, direction);
  return high + high + pick_bit<0>(brighter, direction);
}

// With S = 8 * centre - ring sum in each frame: 2 * [S(t) >= S(t-dt)] + [S(t+dt) >= S(t)].
// The ring is that of the frame, so its rows are read whole, from neighbours 2 and 6 and the
// centre.
MECORE_INLINE U8 gradient_code(const uint8_t* at, const Index* offsets, Index step) {
  I16 even[3] = {}, odd[3] = {};
  MECORE_UNROLL
  for (int frame = 0; frame < 3; ++frame) {
    MECORE_UNROLL
    for (int i = 0; i < 3; ++i) {
      const uint8_t* row = at + (frame - 1) * step + (i ? offsets[4 * i - 2] : 0);
      const U8 left = load(row - 1), right = load(row + 1);
      // Across the even voxels' three columns, then the odd voxels'. The first row is the centre's.
      even[frame] += i ? weigh_pairs<-1, -1>(left) : weigh_pairs<-1, 8>(left);
      even[frame] -= alternate_bytes<0>(right);
      odd[frame] += i ? weigh_pairs<-1, -1>(right) : weigh_pairs<8, -1>(right);
      odd[frame] -= alternate_bytes<1>(left);
    }
  }
  const auto code = [](const I16 s[3]) { return ((s[1] >= s[0]) & 2) | ((s[2] >= s[1]) & 1); };
  return join_bytes(code(even), code(odd));
}

}  // namespace
}  // namespace mecore::MECORE_TARGET
