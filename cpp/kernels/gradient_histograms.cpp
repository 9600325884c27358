// Histograms of gradient orientation, cell by cell: PHOG-WEE, HOG-TOP and HIGO-TOP.
//
// The gradient (right, down) comes from [-1 0 1] or the 3 x 3 Sobel masks. Its angle is
// atan2(down, right), modulo 360 or 180 degrees, and bin b covers [b, b + 1) / n_bins of that
// range. A voxel votes with its magnitude or with 1; a zero gradient casts no vote. The output is
// (cell, plane, bin).
#include "simd.hpp"
#include "tiles.hpp"

namespace mecore::MECORE_TARGET {
namespace {

struct Votes {
  I32 bin[kMostTileRows];
  F32 weight[kMostTileRows];
};

// The upper half-plane is cut into equal sectors. A gradient has passed the border at angle a where
// down * cot(a) >= right, so no arctangent is needed.
struct Sectors {
  explicit Sectors(Voting voting)
      : halved(voting.full_circle && voting.n_bins % 2),
        count(voting.full_circle && !halved ? voting.n_bins / 2 : voting.n_bins),
        lower_start(voting.full_circle ? count : 0),
        cotangents(count) {
    for (int i = 1; i < count; ++i) {
      // Exact at 45, 90 and 135 degrees, the only borders that integer gradients can lie on.
      cotangents.part()[i] =
          2 * i == count ? 0 : static_cast<float>(1 / __builtin_tan(3.141592653589793 * i / count));
    }
  }

  bool halved;  // an odd number of bins is counted as twice as many
  int count, lower_start;
  Buffer<float> cotangents;
};

template <bool kSobel>
MECORE_INLINE F32 derivative(const uint8_t* at, Index along, Index across) {
  const auto step = [&](const uint8_t* p) {
    return load_widened(p + along) - load_widened(p - along);
  };
  return to_float(kSobel ? 2 * step(at) + step(at - across) + step(at + across) : step(at));
}

template <bool kSobel>
void cast_votes(Tile tile, Plane plane, const Sectors& sectors, bool by_magnitude,
                Votes& __restrict votes) {
  const float* cotangents = sectors.cotangents.part();
  for (int row = 0; row < tile.n_rows; ++row) {
    const uint8_t* at = tile.origin + tile.rows[row];
    F32 right = derivative<kSobel>(at, plane.right, plane.down);
    F32 down = derivative<kSobel>(at, plane.down, plane.right);
    const F32 squared = right * right + down * down;
    votes.weight[row] = by_magnitude ? square_root(squared) : lesser<F32>(squared, F32{} + 1);

    // |right| < 1024, so it decides only where down is 0.
    const auto lower = down * 1024 + right < 0;
    right = lower ? -right : right;
    down = lower ? -down : down;
    I32 bin = lower & sectors.lower_start;
    for (int i = 1; i < sectors.count; ++i) {
      bin = add_where_at_least(bin, I32{} + 1, down * cotangents[i], right);
    }
    votes.bin[row] = bin >> int{sectors.halved};
  }
}

void add_votes(const Tile& tile, const Votes& votes, int n_bins, double* out, Index cell_stride) {
  constexpr int kAtOnce = 4;
  for (int first = 0; first < n_bins; first += kAtOnce) {
    F32 sums[kAtOnce] = {};
    for (int row = 0; row < tile.n_rows; ++row) {
      MECORE_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        sums[i] += votes.bin[row] == first + i ? votes.weight[row] : F32{};
      }
    }
    float columns[kAtOnce][kFloats];
    std::memcpy(columns, sums, sizeof sums);
    for (const Run* run = tile.runs; run < tile.runs + tile.n_runs; ++run) {
      // Added column by column, so that the result does not depend on the vector width.
      for (int lane = run->begin; lane < run->end; ++lane) {
        for (int i = 0; i < lesser(kAtOnce, n_bins - first); ++i) {
          out[run->cell * cell_stride + first + i] += columns[i][lane];
        }
      }
    }
  }
}

}  // namespace

void gradient_histograms(Clip clip, Cells cells, const Plane* planes, int n_planes, Voting voting,
                         double* out, int n_threads) {
  const Tiling<kFloats> tiling(clip, cells, n_threads);
  const Sectors sectors(voting);
  const Index cell_size = Index{n_planes} * voting.n_bins, size = volume(cells.grid) * cell_size;
  const Buffer<double> sums(size, tiling.n_pieces());
  const Buffer<Votes> spaces(1, tiling.n_threads());
  tiling.walk([&](const Tile& tile, Index piece, int thread) {
    Votes& votes = *spaces.part(thread);
    for (int i = 0; i < n_planes; ++i) {
      (voting.sobel ? cast_votes<true> : cast_votes<false>)(tile, planes[i], sectors,
                                                            voting.by_magnitude, votes);
      add_votes(tile, votes, voting.n_bins, sums.part(piece) + i * voting.n_bins, cell_size);
    }
  });
  for (Index i = 0; i < size; ++i) {
    out[i] = 0;
    for (Index piece = 0; piece < tiling.n_pieces(); ++piece) out[i] += sums.part(piece)[i];
  }
}

}  // namespace mecore::MECORE_TARGET
