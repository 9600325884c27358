// Histograms of local codes (codes.hpp), cell by cell: Enhanced LCBP, ILDNP, LBP-TOP and LBP-SIP.
//
// Cells come in C order, and each holds the histograms of `codes` end to end. They are written as
// `counts` or, where that is null, as `shares` that sum to 1 in each histogram.
#include "codes.hpp"
#include "counting.hpp"

namespace mecore::MECORE_TARGET {
namespace {

struct Workspace {
  U8 codes[kMostTileRows];
  CountingSpace counting;
};

// Calls use(bins) with the Bins of a comparison code.
template <class Use>
void with_comparison_bins(const Code& code, Use use) {
  const bool uniform = code.kind == CodeKind::kUniform;
  if (code.n_neighbours == 2) return use(Bins<2>{});
  if (code.n_neighbours == 4) return uniform ? use(Bins<4, true>{}) : use(Bins<4>{});
  return uniform ? use(Bins<8, true>{}) : use(Bins<8>{});
}

void count_tile(const Code& code, const Tile& tile, Workspace& space, uint32_t* out,
                Index cell_stride) {
  Index offsets[8];
  bool interpolated = false;
  for (int i = 0; i < 8; ++i) {
    offsets[i] = code.neighbours[i].offsets[0];
    interpolated |= code.neighbours[i].n_taps > 1;
  }
  const Index centre = code.centre;
  // make(at, earlier) gives a row's codes, and may build on the codes that the row had before.
  const auto count = [&](auto bins, uint32_t* histograms, auto make) {
    const Tile local = tile;
    for (int row = 0; row < local.n_rows; ++row) {
      space.codes[row] = make(local.origin + local.rows[row], space.codes[row]);
    }
    count_codes<decltype(bins)>(space.codes, tile, space.counting, histograms, cell_stride);
  };

  switch (code.kind) {
    case CodeKind::kCompare:
    case CodeKind::kUniform:
      return with_comparison_bins(code, [&](auto bins) {
        if (interpolated) {
          count(bins, out, [&](const uint8_t* at, U8) {
            return interpolated_code(at, code, load(at + centre));
          });
        } else {
          count(bins, out, [=](const uint8_t* at, U8) {
            return compare_code<decltype(bins)::kBits>(at, offsets, load(at + centre));
          });
        }
      });
    case CodeKind::kDirection:
    case CodeKind::kLateFusion:
      count(Bins<6>{}, out, [=](const uint8_t* at, U8) { return direction_code(at, offsets); });
      if (code.kind == CodeKind::kDirection) return;
      return count(Bins<2>{}, out + 64, [=](const uint8_t* at, U8 direction) {
        return intensity_code(at, offsets, direction);
      });
    case CodeKind::kEarlyFusion:
      return count(Bins<8>{}, out, [=](const uint8_t* at, U8) {
        const U8 direction = direction_code(at, offsets);
        return (U8)((U16)direction << 2) | intensity_code(at, offsets, direction);
      });
    case CodeKind::kTimeGradient:
      return count(Bins<2>{}, out,
                   [=](const uint8_t* at, U8) { return gradient_code(at, offsets, centre); });
  }
}

void write_shares(const uint32_t* counts, int n_bins, float* shares) {
  uint32_t total = 0;
  for (int bin = 0; bin < n_bins; ++bin) total += counts[bin];
  for (int bin = 0; bin < n_bins; ++bin) {
    shares[bin] = static_cast<float>(static_cast<int32_t>(counts[bin])) / static_cast<float>(total);
  }
}

}  // namespace

// Gives the number of histograms that a code fills, and their sizes.
int histogram_sizes(const Code& code, int sizes[2]) {
  switch (code.kind) {
    case CodeKind::kCompare:
    case CodeKind::kUniform:
      with_comparison_bins(code, [&](auto bins) { sizes[0] = decltype(bins)::kCount; });
      break;
    case CodeKind::kDirection:
    case CodeKind::kLateFusion:
      sizes[0] = 64;
      break;
    case CodeKind::kEarlyFusion:
      sizes[0] = 256;
      break;
    case CodeKind::kTimeGradient:
      sizes[0] = 4;
      break;
  }
  sizes[1] = code.kind == CodeKind::kLateFusion ? 4 : 0;
  return sizes[1] ? 2 : 1;
}

void code_histograms(Clip clip, Cells cells, const Code* codes, int n_codes, uint32_t* counts,
                     float* shares, int n_threads) {
  const Buffer<int> starts(n_codes), sizes(2 * n_codes + 1);
  int n_histograms = 0, n_bins = 0;
  for (int i = 0; i < n_codes; ++i) {
    int* own = sizes.part() + n_histograms;
    n_histograms += histogram_sizes(codes[i], own);
    starts.part()[i] = n_bins;
    n_bins += own[0] + own[1];
  }

  const Tiling<kBytes> tiling(clip, cells, n_threads);
  const Index size = volume(cells.grid) * n_bins;
  const Buffer<uint32_t> sums(size, tiling.n_pieces());
  const Buffer<Workspace> spaces(1, tiling.n_threads());
  tiling.walk([&](const Tile& tile, Index piece, int thread) {
    for (int i = 0; i < n_codes; ++i) {
      count_tile(codes[i], tile, *spaces.part(thread), sums.part(piece) + starts.part()[i], n_bins);
    }
  });

  uint32_t* total = sums.part();
  for (Index piece = 1; piece < tiling.n_pieces(); ++piece) {
    for (Index i = 0; i < size; ++i) total[i] += sums.part(piece)[i];
  }
  if (counts) {
    std::memcpy(counts, total, size * sizeof(uint32_t));
    return;
  }
  for (Index at = 0; at < size;) {
    for (int i = 0; i < n_histograms; at += sizes.part()[i++]) {
      write_shares(total + at, sizes.part()[i], shares + at);
    }
  }
}

}  // namespace mecore::MECORE_TARGET
