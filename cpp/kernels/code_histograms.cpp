// Histograms of local codes (codes.hpp), cell by cell: Enhanced LCBP, ILDNP, LBP-TOP and LBP-SIP.
//
// Cells come in C order, and each holds the histograms of `codes` end to end. They are written as
// `counts` or, where that is null, as `shares` that sum to 1 in each histogram.
#include "codes.hpp"
#include "counting.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// All codes are made for this many rows at a time, while their voxels are in the first cache.
constexpr int kRowsAtOnce = 16;

struct TileCodes {
  U8 rows[kMostTileRows];
};

// Calls use(bins) with the Bins of each histogram that a code fills.
template <class Use>
void with_bins(const Code& code, Use use) {
  const bool uniform = code.kind == CodeKind::kUniform;
  switch (code.kind) {
    case CodeKind::kCompare:
    case CodeKind::kUniform:
      if (code.n_neighbours == 2) return use(Bins<2>{});
      if (code.n_neighbours == 4) return uniform ? use(Bins<4, true>{}) : use(Bins<4>{});
      return uniform ? use(Bins<8, true>{}) : use(Bins<8>{});
    case CodeKind::kDirection:
      return use(Bins<6>{});
    case CodeKind::kLateFusion:
      use(Bins<6>{});
      return use(Bins<2>{});
    case CodeKind::kEarlyFusion:
      return use(Bins<8>{});
    case CodeKind::kTimeGradient:
      return use(Bins<2>{});
  }
}

// Fills rows [begin, end) of one TileCodes for each of the code's histograms, and returns the next.
TileCodes* make_codes(const Code& code, Tile tile, int begin, int end, TileCodes* out) {
  Index offsets[8];
  bool interpolated = false;
  for (int i = 0; i < 8; ++i) {
    offsets[i] = code.neighbours[i].offsets[0];
    interpolated |= code.neighbours[i].n_taps > 1;
  }
  const Index centre = code.centre;
  const auto fill = [=](TileCodes* to, auto make) {
    for (int row = begin; row < end; ++row) to->rows[row] = make(tile.origin + tile.rows[row], row);
    return to + 1;
  };
  const auto direction = [=](const uint8_t* at, int) { return direction_code(at, offsets); };
  const auto compare = [=](auto bins) {
    return fill(out, [=](const uint8_t* at, int) {
      return compare_code<decltype(bins)::kBits>(at, offsets, load(at + centre));
    });
  };

  switch (code.kind) {
    case CodeKind::kDirection:
      return fill(out, direction);
    case CodeKind::kLateFusion:
      return fill(fill(out, direction), [=](const uint8_t* at, int row) {
        return intensity_code(at, offsets, out->rows[row]);
      });
    case CodeKind::kEarlyFusion:
      return fill(out, [=](const uint8_t* at, int) {
        const U8 both = direction_code(at, offsets);
        return (U8)((U16)both << 2) | intensity_code(at, offsets, both);
      });
    case CodeKind::kTimeGradient:
      return fill(out, [=](const uint8_t* at, int) { return gradient_code(at, offsets, centre); });
    default:
      if (interpolated) {
        return fill(out, [&](const uint8_t* at, int) {
          return interpolated_code(at, code, load(at + centre));
        });
      }
      if (code.n_neighbours == 8) return compare(Bins<8>{});
      return code.n_neighbours == 4 ? compare(Bins<4>{}) : compare(Bins<2>{});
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

int code_bins(const Code& code) {
  int total = 0;
  with_bins(code, [&](auto bins) { total += decltype(bins)::kCount; });
  return total;
}

void code_histograms(Clip clip, Cells cells, const Code* codes, int n_codes, uint32_t* counts,
                     float* shares, int n_threads) {
  const Buffer<int> sizes(2 * n_codes);
  int n_histograms = 0, n_bins = 0;
  for (int i = 0; i < n_codes; ++i) {
    with_bins(codes[i], [&](auto bins) { sizes.part()[n_histograms++] = decltype(bins)::kCount; });
    n_bins += code_bins(codes[i]);
  }

  const Tiling<kBytes> tiling(clip, cells, n_threads);
  const Index size = volume(cells.grid) * n_bins;
  const Buffer<uint32_t> sums(size, tiling.n_pieces());
  const Buffer<TileCodes> made(n_histograms, tiling.n_threads());
  const Buffer<CountingSpace> spaces(1, tiling.n_threads());
  tiling.walk([&](const Tile& tile, Index piece, int thread) {
    for (int row = 0; row < tile.n_rows; row += kRowsAtOnce) {
      TileCodes* next = made.part(thread);
      for (int i = 0; i < n_codes; ++i) {
        next = make_codes(codes[i], tile, row, lesser(row + kRowsAtOnce, tile.n_rows), next);
      }
    }
    TileCodes* next = made.part(thread);
    uint32_t* out = sums.part(piece);
    for (int i = 0; i < n_codes; ++i) {
      with_bins(codes[i], [&](auto bins) {
        count_codes<decltype(bins)>(next++->rows, tile, *spaces.part(thread), out, n_bins);
        out += decltype(bins)::kCount;
      });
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
