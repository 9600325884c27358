// From the binary maps of PCANet, packed as the bits of a byte, to block histograms.
//
// Squeezes and gates have one row for each bit: its values along t, then y, then x.
#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// Counts the codes of blocks that lie side by side, the first with its corner at `corner`.
void count_blocks(const uint8_t* corner, Axes shape, Axes block, Index n_blocks, Index stride,
                  Index n_bins, uint16_t* out) {
  std::memset(out, 0, n_blocks * n_bins * sizeof(uint16_t));
  for (Index t = 0; t < block.t; ++t) {
    for (Index y = 0; y < block.y; ++y) {
      const uint8_t* row = corner + (t * shape.y + y) * shape.x;
      __builtin_prefetch(row + shape.y * shape.x);
      // Across the blocks innermost, so that successive increments never meet.
      for (Index x = 0; x < block.x; ++x) {
#pragma GCC unroll 4
        for (Index i = 0; i < n_blocks; ++i)
          ++out[i * n_bins + (row[i * stride + x] & (n_bins - 1))];
      }
    }
  }
}

// Changes the histograms (block, bin) in place. Each block keeps the share openness[block] of its
// votes, and the rest go to code 0, as if those voxels' bits were off. With a root_scale above 0, a
// bin then holds root_scale * sqrt(votes). Else it holds the votes, and a block keeps its sum.
void weigh_votes(uint16_t* counts, Index n_blocks, Index n_bins, const float* openness,
                 float root_scale) {
  const auto rounded = [](float value) { return static_cast<int32_t>(value + 0.5f); };
  for (Index block = 0; block < n_blocks; ++block, counts += n_bins) {
    const float share = openness[block];
    const int32_t blank = counts[0];
    int32_t total = 0;
    for (Index bin = 0; bin < n_bins; ++bin) total += counts[bin];
    if (root_scale > 0) {
      for (Index bin = 0; bin < n_bins; ++bin) {
        counts[bin] = rounded(root_scale * __builtin_sqrtf(share * counts[bin]));
      }
      counts[0] = rounded(root_scale * __builtin_sqrtf(total - share * (total - blank)));
    } else {
      int32_t kept = 0;
      for (Index bin = 1; bin < n_bins; ++bin) {
        counts[bin] = rounded(share * counts[bin]);
        kept += counts[bin];
      }
      counts[0] = total - kept;
    }
  }
}

}  // namespace

// The mean of each binary map over each slab along each axis.
void squeeze(Clip codes, int n_bits, float* out) {
  const Axes shape = codes.shape;
  const Index length = shape.t + shape.y + shape.x;
  const Buffer<uint32_t> counts(length);
  uint32_t* __restrict along_x = counts.part() + shape.t + shape.y;
  for (int g = 0; g < n_bits; ++g, out += length) {
    std::memset(counts.part(), 0, length * sizeof(uint32_t));
    const uint8_t* __restrict code = codes.data;
    for (Index t = 0; t < shape.t; ++t) {
      for (Index y = 0; y < shape.y; ++y, code += shape.x) {
        uint32_t total = 0;
        for (Index x = 0; x < shape.x; ++x) {
          const uint32_t bit = code[x] >> g & 1;
          along_x[x] += bit;
          total += bit;
        }
        counts.part()[t] += total;
        counts.part()[shape.t + y] += total;
      }
    }
    for (Index i = 0; i < length; ++i) {
      const Index axis = i < shape.t ? shape.t : i < shape.t + shape.y ? shape.y : shape.x;
      out[i] = static_cast<float>(counts.part()[i]) / static_cast<float>(volume(shape) / axis);
    }
  }
}

// Each voxel becomes sum over set bits g of 2^g * (gate_t + gate_y + gate_x) / 3, rounded.
void gate_bits(uint8_t* codes, Axes shape, int n_bits, const float* gates) {
  const Index length = shape.t + shape.y + shape.x;
  const Buffer<float> row(shape.x);
  float* __restrict sums = row.part();
  const uint8_t largest = (1 << n_bits) - 1;
  for (Index line = 0; line < shape.t * shape.y; ++line) {
    uint8_t* __restrict code = codes + line * shape.x;
    for (Index x = 0; x < shape.x; ++x) sums[x] = 0;
    for (int g = 0; g < n_bits; ++g) {
      const float* gate = gates + g * length;
      const float* __restrict along_x = gate + shape.t + shape.y;
      const float shared = gate[line / shape.y] + gate[shape.t + line % shape.y];
      for (Index x = 0; x < shape.x; ++x) {
        sums[x] += static_cast<float>(code[x] & 1 << g) * (shared + along_x[x]);
      }
    }
    for (Index x = 0; x < shape.x; ++x) code[x] = lesser(to_level(sums[x] / 3), largest);
  }
}

// The weighed histograms of one clip's blocks from `first` up to `end`, as (block, 2^n_bits).
// Blocks are numbered through all of the clip's maps, and each has an openness.
void block_counts(const uint8_t* maps, BlockGrid grid, const float* openness, Index first,
                  Index end, int n_bits, float root_scale, uint16_t* out) {
  const Axes shape = grid.shape, counts = grid.counts, stride = grid.stride;
  const Index n_bins = 1 << n_bits;
  while (first < end) {
    const Index x = first % counts.x, y = first / counts.x % counts.y;
    const Index t = first / (counts.x * counts.y) % counts.t, map = first / volume(counts);
    const uint8_t* frame = maps + (map * shape.t + t * stride.t) * shape.y * shape.x;
    const uint8_t* corner = frame + y * stride.y * shape.x + x * stride.x;
    const Index n_blocks = lesser(counts.x - x, end - first);
    count_blocks(corner, shape, grid.block, n_blocks, stride.x, n_bins, out);
    weigh_votes(out, n_blocks, n_bins, openness + first, root_scale);
    first += n_blocks;
    out += n_blocks * n_bins;
  }
}

}  // namespace mecore::MECORE_TARGET
