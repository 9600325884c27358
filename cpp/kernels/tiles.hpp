// The walk over a clip's cells that all cell histograms share.
//
// A band is one row of cells. It is cut into tiles: a vector's width of columns, by a list of rows
// from any of the band's frames. A kernel sums down each column of a tile without regard to cell
// borders, and then adds each run of columns to its cell.
#pragma once

#include "target.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// Counts down a column must fit a byte, rows are sliced in eights, and the masks should fit L1.
constexpr int kMostTileRows = 200;

// Lanes [begin, end) of a tile belong to `cell`.
struct Run {
  int begin, end;
  Index cell;
};

struct Tile {
  const uint8_t* origin;
  const Index* rows;  // offsets from the origin
  int n_rows;
  const Run* runs;
  int n_runs;
};

constexpr Index cell_start(Index cell, Index n_cells, Index length) {
  return divide_up(cell * length, n_cells);
}

template <int kLanes>
class Tiling {
 public:
  Tiling(Clip clip, Cells cells, int n_threads)
      : shape_(clip.shape),
        grid_(cells.grid),
        valid_{shape_.t - 2 * cells.margin.t, shape_.y - 2 * cells.margin.y,
               shape_.x - 2 * cells.margin.x},
        n_threads_(threads_for(volume(valid_) / kVoxelsPerThread, n_threads)),
        n_pieces_(divide_up(kLeastTasks, grid_.t * grid_.y)),
        copy_(valid_.x < kLanes ? volume(shape_) + kLanes : 0) {
    n_pieces_ = greater<Index>(1, lesser(n_pieces_, volume(valid_) / kVoxelsPerThread));
    // A vector is wider than such a clip, and would read past its end.
    if (valid_.x < kLanes) {
      clip.data = static_cast<uint8_t*>(std::memcpy(copy_.part(), clip.data, volume(shape_)));
    }
    origin_ = clip.data + (cells.margin.t * shape_.y + cells.margin.y) * shape_.x + cells.margin.x;
  }

  int n_threads() const { return n_threads_; }

  // A few large bands are shared out in pieces, each with sums of its own. Their number does not
  // depend on the threads, so neither do sums of floats.
  Index n_pieces() const { return n_pieces_; }

  // Calls visit(tile, piece, thread) for every tile.
  template <class Visit>
  void walk(Visit visit) const {
    parallel_for(grid_.t * grid_.y * n_pieces_, n_threads_, [&](Index task, int thread) {
      const Index band = task / n_pieces_, piece = task % n_pieces_;
      walk_piece(band, piece, [&](const Tile& tile) { visit(tile, piece, thread); });
    });
  }

 private:
  static constexpr Index kVoxelsPerThread = 1 << 16, kLeastTasks = 8;
  // Rows are taken in stripes through all frames, so that a tile's neighbours stay in the cache.
  static constexpr Index kStripe = 16, kWide = 512;

  template <class Visit>
  void walk_piece(Index band, Index piece, Visit visit) const {
    const Index cell_t = band / grid_.y, cell_y = band % grid_.y;
    const Index t0 = cell_start(cell_t, grid_.t, valid_.t);
    const Index t1 = cell_start(cell_t + 1, grid_.t, valid_.t);
    const Index top = cell_start(cell_y, grid_.y, valid_.y);
    const Index height = cell_start(cell_y + 1, grid_.y, valid_.y) - top;
    const Index y0 = top + cell_start(piece, n_pieces_, height);
    const Index y1 = top + cell_start(piece + 1, n_pieces_, height);
    const Index total = (t1 - t0) * (y1 - y0);
    if (total == 0) return;
    const Index per_tile = round_up(divide_up(total, divide_up(total, kMostTileRows)), 8);

    Index rows[kMostTileRows];
    int n_rows = 0;
    for (Index stripe = y0; stripe < y1; stripe += kStripe) {
      for (Index t = t0; t < t1; ++t) {
        for (Index y = stripe; y < lesser(stripe + kStripe, y1); ++y) {
          rows[n_rows++] = (t * shape_.y + y) * shape_.x;
          if (n_rows < per_tile) continue;
          walk_columns(band, rows, n_rows, visit);
          n_rows = 0;
        }
      }
    }
    if (n_rows) walk_columns(band, rows, n_rows, visit);
  }

  template <class Visit>
  void walk_columns(Index band, const Index* rows, int n_rows, Visit visit) const {
    Index cell = 0, cell_end = cell_start(1, grid_.x, valid_.x);
    for (Index x = 0; x < valid_.x;) {
      // The last tile steps back to end at the border. Its runs skip the columns already seen.
      const Index left = greater<Index>(0, lesser(x, valid_.x - kLanes));
      const Index right = lesser(left + kLanes, valid_.x);
      Run runs[kLanes];
      int n_runs = 0;
      while (x < right) {
        const Index end = lesser(cell_end, right);
        runs[n_runs++] = {int(x - left), int(end - left), band * grid_.x + cell};
        x = end;
        if (x == cell_end) cell_end = cell_start(++cell + 1, grid_.x, valid_.x);
      }
      // A wide frame's rows lie too far apart for the processor to foresee the next tile.
      if (shape_.x > kWide && right + 128 < valid_.x && left % 64 == 0) {
        for (int i = 0; i < n_rows; ++i) __builtin_prefetch(origin_ + rows[i] + right + 64, 0, 2);
      }
      visit(Tile{origin_ + left, rows, n_rows, runs, n_runs});
    }
  }

  Axes shape_, grid_, valid_;
  int n_threads_;
  Index n_pieces_;
  Buffer<uint8_t> copy_;
  const uint8_t* origin_;
};

}  // namespace
}  // namespace mecore::MECORE_TARGET
