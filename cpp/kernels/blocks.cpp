// From the binary maps of PCANet, packed as the bits of a byte, to block histograms.
//
// Squeezes and gates have one row for each bit: its values along t, then y, then x.
#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// Counts the codes of blocks that lie side by side. They overlap, so their columns are cut into
// strips as wide as the stride, and each strip is counted once. A block is then some whole strips,
// and the first columns of one more.
class BlockRowCounter {
 public:
  BlockRowCounter(BlockGrid grid, Index n_bins)
      : grid_(grid),
        n_bins_(n_bins),
        n_whole_strips_(grid.block.x / grid.stride.x),
        n_first_columns_(grid.block.x % grid.stride.x),
        strips_(grid.counts.x + n_whole_strips_, 1, Contents::kAnything) {}

  // The first block has its corner at `corner`. `out` is (block, bin).
  void count(const uint8_t* corner, Index n_blocks, uint16_t* out) const {
    Strip* strips = strips_.part();
    const Index n_strips = n_blocks + n_whole_strips_;
    std::memset(strips, 0, n_strips * sizeof(Strip));
    count_columns(corner, n_first_columns_, n_strips);
    for (Index i = 0; i < n_blocks; ++i) {
      std::memcpy(out + i * n_bins_, strips[i + n_whole_strips_], n_bins_ * sizeof(uint16_t));
    }
    count_columns(corner + n_first_columns_, grid_.stride.x - n_first_columns_, n_strips - 1);
    for (Index i = 0; i < n_blocks; ++i, out += n_bins_) {
      for (Index strip = i; strip < i + n_whole_strips_; ++strip) {
        for (Index bin = 0; bin < n_bins_; ++bin) out[bin] += strips[strip][bin];
      }
    }
  }

 private:
  // A count for each code. The padding keeps the strips out of each other's cache sets.
  using Strip = uint16_t[256 + 32];

  // Adds some neighbouring columns of each strip to its counts.
  MECORE_APART void count_columns(const uint8_t* corner, Index n_columns, Index n_strips) const {
    const Axes shape = grid_.shape, block = grid_.block;
    const Index stride = grid_.stride.x;
    Strip* strips = strips_.part();
    for (Index t = 0; t < block.t; ++t) {
      for (Index y = 0; y < block.y; ++y) {
        const uint8_t* row = corner + (t * shape.y + y) * shape.x;
        __builtin_prefetch(row + shape.y * shape.x);
        // Across the strips innermost, so that successive increments never meet.
        for (Index x = 0; x < n_columns; ++x) {
#pragma GCC unroll 4
          for (Index i = 0; i < n_strips; ++i) ++strips[i][row[i * stride + x]];
        }
      }
    }
  }

  BlockGrid grid_;
  Index n_bins_, n_whole_strips_, n_first_columns_;
  Buffer<Strip> strips_;
};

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

constexpr Index kMostInByte = 255;

// Adds one bit of each code to its sum, and returns how many were set. `sums` are whole vectors.
uint32_t add_bits(const uint8_t* codes, Index size, int bit, uint8_t* __restrict sums) {
  uint32_t total = 0;
  for (Index first = 0; first < size; first += kMostInByte * kBytes) {
    U8 totals{};
    for (Index i = first; i < lesser(first + kMostInByte * kBytes, size); i += kBytes) {
      U8 some{};
      if (i + kBytes <= size) {
        some = load(codes + i);
      } else {
        std::memcpy(&some, codes + i, size - i);
      }
      const U8 bits = (U8)((U16)some >> bit) & 1;
      store(sums + i, load(sums + i) + bits);
      totals += bits;
    }
    const I16 pairs = multiply_pairs(totals, I8{} + 1);
    total += sum_lanes(multiply_pairs(pairs, I16{} + 1));
  }
  return total;
}

// Adds each value to its sum, and returns their total.
uint32_t add_row(const uint8_t* row, Index size, uint32_t* __restrict sums) {
  uint32_t total = 0;
  for (Index x = 0; x < size; ++x) {
    sums[x] += row[x];
    total += row[x];
  }
  return total;
}

}  // namespace

// The mean of each binary map over each slab along each axis.
void squeeze(Clip codes, int n_bits, float* out) {
  const Axes shape = codes.shape;
  const Index length = shape.t + shape.y + shape.x, frame_size = shape.y * shape.x;
  const Buffer<uint32_t> counts(length);
  uint32_t *along_t = counts.part(), *along_y = along_t + shape.t, *along_x = along_y + shape.y;
  // Each pixel's bits are first added up through some frames, in a byte.
  const Buffer<uint8_t> pixel_sums(round_up(frame_size, kBytes));
  for (int g = 0; g < n_bits; ++g, out += length) {
    std::memset(counts.part(), 0, length * sizeof(uint32_t));
    for (Index first = 0; first < shape.t; first += kMostInByte) {
      std::memset(pixel_sums.part(), 0, frame_size);
      for (Index t = first; t < lesser(first + kMostInByte, shape.t); ++t) {
        along_t[t] = add_bits(codes.data + t * frame_size, frame_size, g, pixel_sums.part());
      }
      for (Index y = 0; y < shape.y; ++y) {
        along_y[y] += add_row(pixel_sums.part() + y * shape.x, shape.x, along_x);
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
  const BlockRowCounter counter(grid, n_bins);
  while (first < end) {
    const Index x = first % counts.x, y = first / counts.x % counts.y;
    const Index t = first / (counts.x * counts.y) % counts.t, map = first / volume(counts);
    const uint8_t* frame = maps + (map * shape.t + t * stride.t) * shape.y * shape.x;
    const uint8_t* corner = frame + y * stride.y * shape.x + x * stride.x;
    const Index n_blocks = lesser(counts.x - x, end - first);
    counter.count(corner, n_blocks, out);
    weigh_votes(out, n_blocks, n_bins, openness + first, root_scale);
    first += n_blocks;
    out += n_blocks * n_bins;
  }
}

}  // namespace mecore::MECORE_TARGET
