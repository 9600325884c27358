// The codes of a vector of voxels. The caller lists the neighbours, and so fixes the plane and the
// order of the bits; neighbour i has weight 2^i. The ring of a 3 x 3 patch is
//
//     3 2 1
//     4 . 0
//     5 6 7
//
// All arithmetic is in integers, so every target gives the same codes.
#pragma once

#include "counting.hpp"
#include "window.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// Bit i is set where neighbour i >= centre. The opposite comparison is the one that AVX2 has.
MECORE_INLINE U8 compare_code(Voxels at, const Index* ring, Index centre) {
  const I8 level = at.level(centre);
  U8 darker{};
  MECORE_UNROLL
  for (int i = 0; i < 8; ++i) set_bit_if_greater(darker, i, level, at.level(ring[i]));
  return ~darker;
}

// Eight positions. Their codes can be made as slices (counting.hpp), which spares transposing them.
struct Octet {
  Octet(const Stretch& stretch, int index)
      : inside(stretch.inside_octets[stretch.first_octet + index]) {
    MECORE_UNROLL
    for (int i = 0; i < 8; ++i) at[i] = stretch.voxels(8 * index + i);
  }

  Voxels at[8];
  U8 inside;  // where its bit is not set, a position must get code 0
};

enum class Comparison { kAtLeast, kAtMost };

// Slice i marks where neighbour i is at least, or at most, the centre.
template <Comparison kComparison, int kNeighbours>
MECORE_INLINE void compare_slices(const Octet& octet, const Index* ring, Index centre, U8* slices) {
  U8 fails[kNeighbours] = {};
  MECORE_UNROLL
  for (int position = 0; position < 8; ++position) {
    const Voxels at{after(fails[0], octet.at[position].at)};
    const I8 level = in_register(at.level(centre));
    MECORE_UNROLL
    for (int i = 0; i < kNeighbours; ++i) {
      if constexpr (kComparison == Comparison::kAtLeast) {
        set_bit_if_greater(fails[i], position, level, at.level(ring[i]));
      } else {
        set_bit_if_greater(fails[i], position, at.level(ring[i]), level);
      }
    }
  }
  MECORE_UNROLL
  for (int i = 0; i < kNeighbours; ++i) slices[i] = octet.inside & ~fails[i];
}

// 255 where the weighted mean of four voxels >= centre, else 0.
MECORE_INLINE U8 mean_at_least(Voxels at, const Index* taps, const int32_t* weights, I8 centre) {
  I32 result{};
  MECORE_UNROLL
  for (int shift = 0; shift < 32; shift += 8) {
    const auto grey = [=](I8 levels) { return (I32)((U8)levels ^ 128) >> shift & 255; };
    I32 sum{};
    MECORE_UNROLL
    for (int tap = 0; tap < 4; ++tap) {
      sum += (grey(at.level(taps[tap])) - grey(centre)) * weights[tap];
    }
    result |= ~(sum >> 31) & static_cast<int32_t>(255u << shift);
  }
  return (U8)result;
}

// compare_code, where a neighbour may lie between voxels. `taps` holds the offsets of its steps.
MECORE_INLINE U8 interpolated_code(Voxels at, const Code& code, const Index taps[][4], I8 centre) {
  U8 result{};
  for (int i = 0; i < code.n_neighbours; ++i) {
    const Neighbour& neighbour = code.neighbours[i];
    const U8 set = neighbour.n_taps == 1 ? (U8)(at.level(taps[i][0]) >= centre)
                                         : mean_at_least(at, taps[i], neighbour.weights, centre);
    result |= set & all_bytes(1 << i);
  }
  return result;
}

// 8 * argmax + argmin over i of ring[i-1] + ring[i] + ring[i+1], in the low six bits; ties go to
// the lowest i. A plain max of 64 * sum - 8 * i and a plain min of 64 * sum + i find both.
MECORE_INLINE I16 half_direction_code(Voxels at, int half, const Index* ring) {
  I16 wide[8], most{}, least{};
  MECORE_UNROLL
  for (int i = 0; i < 8; ++i) wide[i] = alternate_bytes<64>(at.level(ring[i]), half);
  MECORE_UNROLL
  for (int i = 0; i < 8; i += 2) {
    // Sums i and i + 1 share two terms, so only their third terms compete.
    const I16 shared = wide[i] + wide[i + 1], before = wide[(i + 7) % 8], after = wide[(i + 2) % 8];
    const I16 high = shared - int16_t(8 * i) + greater<I16>(before, after - 8);
    const I16 low = shared + int16_t(i) + lesser<I16>(before, after + 1);
    most = i ? greater(most, high) : high;
    least = i ? lesser(least, low) : low;
  }
  return (I16)((U16)least - (U16)most);
}

MECORE_INLINE U8 direction_code(Voxels at, const Index* ring) {
  I16 even = half_direction_code(at, 0, ring) & 63;
  const Voxels again{after(even, at.at)};
  return join_bytes(even, half_direction_code(again, 1, ring) & 63);
}

// Each bit comes from the option that the three slices of `index` name.
MECORE_INLINE U8 choose_of_eight(const U8 options[8], const U8 index[3]) {
  const auto of_two = [=](int first) {
    return choose_bits(index[0], options[first + 1], options[first]);
  };
  const auto of_four = [=](int first) {
    return choose_bits(index[1], of_two(first + 2), of_two(first));
  };
  return choose_bits(index[2], of_four(4), of_four(0));
}

// 2 * [ring[argmax] > centre] + [ring[argmin] > centre], from the slices of the direction code.
MECORE_INLINE void intensity_slices(const Octet& octet, const Index* ring, const U8 directions[6],
                                    U8* slices) {
  U8 not_brighter[8];
  compare_slices<Comparison::kAtMost, 8>(octet, ring, 0, not_brighter);
  slices[0] = octet.inside & ~choose_of_eight(not_brighter, directions);
  slices[1] = octet.inside & ~choose_of_eight(not_brighter, directions + 3);
}

// 8 * centre - the sum of the ring, in the lanes that interleave<kHalf> takes.
template <int kHalf>
MECORE_INLINE I16 laplacian(I8 centre, const I8 ring[8]) {
  const auto sum_of = [](uint8_t factor, I8 first, I8 second) {
    return multiply_pairs(all_bytes(factor), (I8)interleave<kHalf>((U8)first, (U8)second));
  };
  I16 sum = sum_of(4, centre, centre);
  MECORE_UNROLL
  for (int i = 0; i < 8; i += 2) sum -= sum_of(1, ring[i], ring[i + 1]);
  return sum;
}

// What an octet remembers of the last frame that it saw.
struct LaplacianNotes {
  I16 halves[8][2];
  U8 has_not_fallen;  // a slice: the Laplacian is at least that of the frame before
};

// Moves the notes on to the frame that lies at this offset.
MECORE_INLINE void note_laplacians(const Octet& octet, const Index* ring, Index frame,
                                   LaplacianNotes& notes) {
  U8 has_fallen{};
  MECORE_UNROLL
  for (int i = 0; i < 8; ++i) {
    const Voxels at{after(has_fallen, octet.at[i].at + frame)};
    I8 around[8];
    MECORE_UNROLL
    for (int j = 0; j < 8; ++j) around[j] = in_register(at.level(ring[j]));
    const I16 low = laplacian<0>(at.level(0), around), high = laplacian<1>(at.level(0), around);
    I16* noted = notes.halves[i];
    set_bit_if_greater(has_fallen, i, join_clipped(noted[0] - low, noted[1] - high), I8{});
    noted[0] = low;
    noted[1] = high;
  }
  notes.has_not_fallen = octet.inside & ~has_fallen;
}

// With the Laplacians S of the past, present and future frame: 2 * [S1 >= S0] + [S2 >= S1], as
// slices. The notes must be those of the present frame.
MECORE_INLINE void gradient_slices(const Octet& octet, const Index* ring, Index future,
                                   LaplacianNotes& notes, U8* slices) {
  slices[1] = notes.has_not_fallen;
  note_laplacians(octet, ring, future, notes);
  slices[0] = notes.has_not_fallen;
}

// 8 + the eighth of the circle in which the [-1 0 1] gradient lies, with the angles and borders of
// gradient_histograms.cpp, as slices. A zero gradient lacks the 8.
MECORE_INLINE void octant_slices(const Octet& octet, const Index* ring, U8* slices) {
  const Voxels* at = octet.at;
  U8 leftwards{}, rightwards{}, upwards{}, downwards{}, is_flat{}, is_steep{};
  MECORE_UNROLL
  for (int i = 0; i < 8; ++i) {
    const I8 right = in_register(at[i].level(ring[0])), above = in_register(at[i].level(ring[2]));
    const I8 left = in_register(at[i].level(ring[4])), below = in_register(at[i].level(ring[6]));
    // The gradient needs nine bits, so it is held as signs, and as sizes less 128.
    const auto size = [](I8 a, I8 b) { return (I8)(((U8)greater(a, b) - (U8)lesser(a, b)) ^ 128); };
    const I8 across = size(right, left), down = size(below, above);
    set_bit_if_greater(leftwards, i, left, right);
    set_bit_if_greater(rightwards, i, right, left);
    set_bit_if_greater(upwards, i, above, below);
    set_bit_if_greater(downwards, i, below, above);
    set_bit_if_greater(is_flat, i, across, down);
    set_bit_if_greater(is_steep, i, down, across);
  }
  // Quarters and eighths are counted from 0.
  const U8 in_lower_half = upwards | (leftwards & ~downwards);
  const U8 in_odd_quarter = (downwards & ~rightwards) | (upwards & ~leftwards);
  slices[2] = in_lower_half;
  slices[1] = in_odd_quarter;
  slices[0] = ~choose_bits(in_odd_quarter, is_steep, is_flat);
  slices[3] = octet.inside & (leftwards | rightwards | upwards | downwards);
}

}  // namespace
}  // namespace mecore::MECORE_TARGET
