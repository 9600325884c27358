// Counts a tile of byte codes into its cells. Every code descriptor ends here.
//
// Both routes first count down each column, into counts[column][bin].
//
// By table: one increment a code. Each column has its own counters, so a flat picture does not make
// one increment wait for the last.
//
// By bit slices: the bits of eight rows are transposed, so that a byte holds one bit of eight codes
// of one column. From these come masks "this octal digit has this value". A bin's count is then the
// popcount of the AND of its digits' masks: three operations for 8 * kBytes codes.
#pragma once

#include "simd.hpp"
#include "tiles.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// The bins of a kBits-bit code, in ascending order. With kUniform, codes with more than two changes
// of bit around the circle share the last bin.
template <int kBitCount, bool kUniform = false>
struct Bins {
  static constexpr int kBits = kBitCount;
  static constexpr int kOwn = kUniform ? kBits * (kBits - 1) + 2 : 1 << kBits;
  static constexpr bool kShared = kOwn < (1 << kBits);
  static constexpr int kCount = kOwn + kShared;
  static constexpr int kPadded = round_up(kCount, 16);

  struct Tables {
    uint8_t code[256], bin[256];
  };

  static constexpr Tables tables() {
    Tables result{};
    for (int code = 0, bin = 0; code < 1 << kBits; ++code) {
      const int turned = code >> 1 | (code & 1) << (kBits - 1);
      const bool own = !kUniform || __builtin_popcount(code ^ turned) <= 2;
      result.bin[code] = own ? bin : kOwn;
      if (own) result.code[bin++] = code;
    }
    return result;
  }
  static constexpr Tables kTables = tables();
};

constexpr int kMasks = 8 + 8 + 4;
constexpr int kStepsPerSlice = 8 / kCountedBits;

struct CountingSpace {
  U8 masks[kMostTileRows / 8 * kStepsPerSlice][kMasks];
  uint8_t counts[kBytes * 256];
};

// Afterwards bit r of each byte of v[b] is what bit b of that byte of v[r] was.
MECORE_INLINE void transpose_bits(U8 v[8]) {
  MECORE_UNROLL
  for (int stage = 0; stage < 3; ++stage) {
    const int step = 1 << stage;
    const uint8_t low = stage == 0 ? 0x55 : stage == 1 ? 0x33 : 0x0f;
    MECORE_UNROLL
    for (int i = 0; i < 8; ++i) {
      if (i & step) continue;
      const U8 swapped = ((U8)((U16)v[i] >> step) ^ v[i + step]) & low;
      v[i + step] ^= swapped;
      v[i] ^= (U8)((U16)swapped << step);
    }
  }
}

// Transposes 16 x 16 bytes within each 16 bytes of the vectors.
MECORE_INLINE void transpose_bytes(U8 v[16]) {
  MECORE_UNROLL
  for (int stage = 0; stage < 4; ++stage) {
    U8 mixed[16];
    MECORE_UNROLL
    for (int i = 0; i < 8; ++i) {
      mixed[2 * i] = interleave<0>(v[i], v[i + 8]);
      mixed[2 * i + 1] = interleave<1>(v[i], v[i + 8]);
    }
    MECORE_UNROLL
    for (int i = 0; i < 16; ++i) v[i] = mixed[i];
  }
}

// masks[8 * digit + value] marks the codes that have this value in this octal digit.
template <int kBits>
MECORE_INLINE void build_masks(const U8 slices[8], int shift, U8* masks) {
  MECORE_UNROLL
  for (int digit = 0; digit < (kBits + 2) / 3; ++digit) {
    const int width = lesser(3, kBits - 3 * digit), n_values = 1 << width;
    MECORE_UNROLL
    for (int value = 0; value < n_values; ++value) {
      U8 mask = digit == 0 ? all_bytes((1 << kCountedBits) - 1) : ~U8{};
      MECORE_UNROLL
      for (int bit = 0; bit < width; ++bit) {
        const U8 slice = (U8)((U16)slices[3 * digit + bit] >> shift);
        mask &= value >> bit & 1 ? slice : ~slice;
      }
      masks[8 * digit + value] = mask;
    }
  }
}

// Counts bins [kFirst, kFirst + kCount), whose sums fit the registers.
template <class B, int kFirst, int kCount>
MECORE_INLINE void count_masks(const CountingSpace& space, int n_steps, U8* out) {
  constexpr int kUsed = lesser(kCount, B::kOwn - kFirst);
  U8 sums[kCount] = {};
  for (int step = 0; step < n_steps; ++step) {
    const U8* masks = space.masks[step];
    MECORE_UNROLL
    for (int i = 0; i < kUsed; ++i) {
      const int code = B::kTables.code[kFirst + i];
      U8 mask = masks[code & 7];
      if constexpr (B::kBits > 6) {
        mask &= masks[8 + (code >> 3 & 7)] & masks[16 + (code >> 6)];
      } else if constexpr (B::kBits > 3) {
        mask &= masks[8 + (code >> 3)];
      }
      sums[i] += count_bits(mask);
    }
  }
  MECORE_UNROLL
  for (int i = 0; i < kCount; ++i) out[i] = sums[i];
}

template <class B, int kFirst = 0>
MECORE_INLINE void count_bins(CountingSpace& space, int n_steps) {
  U8 sums[16];
  if constexpr (kBytes == 32) {  // 16 registers
    count_masks<B, kFirst, 8>(space, n_steps, sums);
    count_masks<B, kFirst + 8, 8>(space, n_steps, sums + 8);
  } else {
    count_masks<B, kFirst, 16>(space, n_steps, sums);
  }
  transpose_bytes(sums);
  MECORE_UNROLL
  for (int i = 0; i < 16; ++i) {
    MECORE_UNROLL
    for (int lane = 0; lane < kBytes; lane += 16) {
      std::memcpy(space.counts + (lane + i) * B::kPadded + kFirst,
                  reinterpret_cast<const uint8_t*>(sums + i) + lane, 16);
    }
  }
  if constexpr (kFirst + 16 < B::kPadded) count_bins<B, kFirst + 16>(space, n_steps);
}

// `codes` holds a whole number of slices.
template <class B>
void count_by_slices(const U8* codes, int n_slices, CountingSpace& space) {
  for (int slice = 0; slice < n_slices; ++slice) {
    U8 bits[8];
    MECORE_UNROLL
    for (int i = 0; i < 8; ++i) bits[i] = codes[8 * slice + i];
    transpose_bits(bits);
    MECORE_UNROLL
    for (int step = 0; step < kStepsPerSlice; ++step) {
      build_masks<B::kBits>(bits, step * kCountedBits, space.masks[slice * kStepsPerSlice + step]);
    }
  }
  count_bins<B>(space, n_slices * kStepsPerSlice);
}

template <class B>
void count_by_table(const U8* codes, int n_rows, uint8_t* __restrict counts) {
  std::memset(counts, 0, kBytes * B::kPadded);
  for (int row = 0; row < n_rows; ++row) {
    const auto* code = reinterpret_cast<const uint8_t*>(codes + row);
    MECORE_UNROLL
    for (int lane = 0; lane < kBytes; ++lane) {
      ++counts[lane * B::kPadded + Index{B::kShared ? B::kTables.bin[code[lane]] : code[lane]}];
    }
  }
}

// Adds the tile's codes to the histograms at out + cell * cell_stride.
template <class B>
void count_codes(U8* codes, const Tile& tile, CountingSpace& space, uint32_t* out,
                 Index cell_stride) {
  constexpr bool kSliced = B::kCount <= kMostSlicedBins;
  int n_rows = tile.n_rows;
  if constexpr (kSliced) {
    while (n_rows % 8) codes[n_rows++] = U8{};
    count_by_slices<B>(codes, n_rows / 8, space);
  } else {
    count_by_table<B>(codes, n_rows, space.counts);
  }
  for (const Run* run = tile.runs; run < tile.runs + tile.n_runs; ++run) {
    uint16_t sums[B::kPadded] = {};
    for (int lane = run->begin; lane < run->end; ++lane) {
      const uint8_t* counts = space.counts + lane * B::kPadded;
#pragma omp simd
      for (int bin = 0; bin < B::kPadded; ++bin) sums[bin] += counts[bin];
    }
    const int width = run->end - run->begin;
    uint32_t* histogram = out + run->cell * cell_stride;
    for (int bin = 0; bin < B::kCount; ++bin) histogram[bin] += sums[bin];
    if constexpr (kSliced && B::kShared) {
      uint16_t rest = n_rows * width;
      for (int bin = 0; bin < B::kPadded; ++bin) rest -= sums[bin];
      histogram[B::kOwn] += rest;
    }
    histogram[0] -= (n_rows - tile.n_rows) * width;  // the rows that filled the last slice
  }
}

}  // namespace
}  // namespace mecore::MECORE_TARGET
