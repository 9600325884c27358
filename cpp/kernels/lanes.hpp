// How a clip's cells are dealt to the lanes of a vector. All cell histograms share this.
//
// The cells of a frame are cut into blocks of nearly equal size, and each lane of a vector follows
// one block. So a kernel sums each lane by itself and adds it to its cell at the very end, and no
// lane lies idle because of the frame's width. window.hpp brings the voxels into that order.
#pragma once

#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

struct Block {
  Index top, left;  // within the margin
  Index rows, columns;
  Index cell;
};

// A block for each lane. Lanes past n_blocks have empty ones.
struct BlockGroup {
  Block blocks[kBytes];
  int n_blocks;
};

// The part of a group's blocks that a thread works on at a time, through a range of frames.
struct Span {
  // How many of its voxels a block has.
  Index voxels_of(const Block& block) const {
    const Index own_rows = greater<Index>(0, lesser(rows, block.rows - top));
    const Index own_columns = greater<Index>(0, lesser(columns, block.columns - left));
    return own_rows * own_columns * (end_frame - first_frame);
  }

  Index top, left;  // within each block
  Index rows, columns;
  Index first_frame, end_frame;  // within the margin
};

class BlockPlan {
 public:
  BlockPlan(Axes shape, Cells cells, int n_threads)
      : grid_(cells.grid),
        margin_(cells.margin),
        inner_{shape.t - 2 * margin_.t, shape.y - 2 * margin_.y, shape.x - 2 * margin_.x},
        n_threads_(threads_for(volume(inner_) / kVoxelsPerThread, n_threads)) {
    choose_blocks();
    span_columns_ = span_side(block_columns_, greater(kSpanColumns, kLeastMargins * margin_.x));
    span_rows_ =
        span_side(block_rows_, greater(kSpanArea / span_columns_, kLeastMargins * margin_.y));
  }

  int n_threads() const { return n_threads_; }
  Axes margin() const { return margin_; }
  Index span_rows() const { return span_rows_; }
  Index span_columns() const { return span_columns_; }
  // An octet is eight positions.
  Index span_octets() const { return divide_up(span_rows_ * span_columns_, 8); }

  // Calls work(group, for_each_span, thread) for every task. for_each_span(visit) calls
  // visit(span) for the task's spans, which together have at most kMostTaskPositions positions.
  template <class Work>
  void for_each_task(Work work) const {
    const Index n_groups = divide_up(blocks_down_ * blocks_across_, kBytes);
    const Index n_spans_across = divide_up(block_columns_, span_columns_);
    const Index n_spans = divide_up(block_rows_, span_rows_) * n_spans_across;
    // A step is one span in one frame. A group's steps are shared out evenly among its tasks.
    const Index most_steps = n_spans * divide_up(inner_.t, grid_.t);
    Index n_shares = divide_up(most_steps, kMostTaskPositions / (8 * span_octets()));
    while (grid_.t * n_groups * n_shares % n_threads_ && n_shares < most_steps) ++n_shares;

    parallel_for(grid_.t * n_groups * n_shares, n_threads_, [&](Index task, int thread) {
      const Index share = task % n_shares, period = task / n_shares / n_groups;
      const Index first_frame = cell_start(period, grid_.t, inner_.t);
      const Index n_frames = cell_start(period + 1, grid_.t, inner_.t) - first_frame;
      const Index end = cell_start(share + 1, n_shares, n_spans * n_frames);
      const auto for_each_span = [&](auto visit) {
        for (Index step = cell_start(share, n_shares, n_spans * n_frames); step < end;) {
          const Index top = step / n_frames / n_spans_across * span_rows_;
          const Index left = step / n_frames % n_spans_across * span_columns_;
          const Index skipped = step % n_frames, taken = lesser(n_frames - skipped, end - step);
          visit(Span{top, left, lesser(span_rows_, block_rows_ - top),
                     lesser(span_columns_, block_columns_ - left), first_frame + skipped,
                     first_frame + skipped + taken});
          step += taken;
        }
      };
      work(group(period, task / n_shares % n_groups), for_each_span, thread);
    });
  }

  // So that a lane's counts fit 16 bits. The positions that fill up an octet are counted too.
  static constexpr Index kMostTaskPositions = 65'535;

 private:
  static constexpr Index kVoxelsPerThread = 1 << 16;
  // A span is small enough for the second cache, yet a few times as large as its margin.
  static constexpr Index kSpanColumns = 62, kSpanArea = 640, kLeastMargins = 4;
  static constexpr Index kLongestSpanSide = 128;
  // Blocks are cut for the widest vector on every target, so that sums of floats are the same.
  static constexpr Index kWidestLanes = 64;
  static constexpr Index kMostCutsTried = 8;  // of a cell, unless few cells need more
  // The rough cost of a kernel's work on a voxel, where fetching one costs 1.
  static constexpr Index kWorkPerFetch = 10;

  // The side of the fewest equal spans that cover `length`, and are no longer than `most`.
  static Index span_side(Index length, Index most) {
    return divide_up(length, divide_up(length, lesser(most, kLongestSpanSide)));
  }

  // Tries the ways to cut a cell into blocks, and keeps the one that wastes least.
  void choose_blocks() {
    const Index cell_rows = divide_up(inner_.y, grid_.y),
                cell_columns = divide_up(inner_.x, grid_.x);
    const Index most_cuts = greater(kMostCutsTried, kWidestLanes / (grid_.y * grid_.x));
    Index least_cost = PTRDIFF_MAX;
    for (Index across = 1; across <= lesser(most_cuts, cell_columns); ++across) {
      const Index most_down = lesser(most_cuts / across, cell_rows);
      const auto groups = [&](Index down) {
        return divide_up(grid_.y * down * grid_.x * across, kWidestLanes);
      };
      for (Index down = 1; down <= most_down; ++down) {
        if (down < most_down && groups(down + 1) == groups(down)) continue;  // lanes are left over
        const Index rows = divide_up(cell_rows, down), columns = divide_up(cell_columns, across);
        const Index fetched =
            (rows + 2 * margin_.y) * round_up(columns + 2 * margin_.x, kSegmentBytes);

        const Index cost = groups(down) * (kWorkPerFetch * rows * columns + fetched);
        if (cost >= least_cost) continue;
        least_cost = cost;
        blocks_down_ = grid_.y * down;
        blocks_across_ = grid_.x * across;
        block_rows_ = rows;
        block_columns_ = columns;
      }
    }
  }

  // A cell's borders are also borders of blocks, because its blocks are a finer grid.
  BlockGroup group(Index period, Index index) const {
    BlockGroup result{};
    result.n_blocks = lesser<Index>(kBytes, blocks_down_ * blocks_across_ - index * kBytes);
    for (int lane = 0; lane < result.n_blocks; ++lane) {
      const Index y = (index * kBytes + lane) / blocks_across_;
      const Index x = (index * kBytes + lane) % blocks_across_;
      Block& block = result.blocks[lane];
      block.top = cell_start(y, blocks_down_, inner_.y);
      block.left = cell_start(x, blocks_across_, inner_.x);
      block.rows = cell_start(y + 1, blocks_down_, inner_.y) - block.top;
      block.columns = cell_start(x + 1, blocks_across_, inner_.x) - block.left;
      const Index band = period * grid_.y + y * grid_.y / blocks_down_;
      block.cell = band * grid_.x + x * grid_.x / blocks_across_;
    }
    return result;
  }

  Axes grid_, margin_, inner_;
  int n_threads_;
  Index blocks_down_ = 0, blocks_across_ = 0;
  Index block_rows_ = 0, block_columns_ = 0;  // of the largest; others may have one fewer
  Index span_rows_, span_columns_;
};

}  // namespace
}  // namespace mecore::MECORE_TARGET
