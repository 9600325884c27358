// The walk over a group of blocks (lanes.hpp), with one vector for each position in a block.
//
// A thread transposes a span of the blocks, with its margin, into a window that holds only the
// frames in reach. There every neighbour of a position is one aligned vector.
#pragma once

#include "lanes.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// How a window holds its grey levels. AVX2 compares only signed bytes, and subtracts only unsigned
// ones while it widens them.
enum class Levels { kGrey, kGreyLess128 };

// One position in every block.
struct Voxels {
  // `offset` comes from Stretch::offset. Which of the two applies depends on the window's Levels.
  U8 grey(Index offset) const { return *reinterpret_cast<const U8*>(at + offset); }
  I8 level(Index offset) const { return *reinterpret_cast<const I8*>(at + offset); }

  char* at;
};

struct Position {
  Index offset;
  // All bits are set in the lanes whose block has the position. Smaller blocks lack the last ones.
  const U8* inside;
};

// Some positions of one frame.
struct Stretch {
  // Of the neighbour that lies this step away. The window's frames form a ring.
  Index offset(Axes step) const {
    Index other = slot + step.t;
    if (other < 0) other += n_slots;
    if (other >= n_slots) other -= n_slots;
    return (other - slot) * frame_bytes + step.y * row_bytes + step.x * kBytes;
  }

  Voxels voxels(int i) const { return {opaque(frame + positions[i].offset)}; }

  U8 inside(int i) const { return *positions[i].inside; }

  int n_octets() const { return (count + 7) / 8; }

  // Gives away its first positions. `most` is a multiple of 8.
  Stretch take_up_to(int most) {
    Stretch taken = *this;
    taken.count = lesser(count, most);
    positions += taken.count;
    count -= taken.count;
    first_octet += taken.n_octets();
    return taken;
  }

  const Position* positions;  // filled up to a multiple of 8 with ones that no block has
  int count;
  Index first_octet;  // counted through the span
  // For each octet of the span: bit r is set in the lanes that have its position r.
  const U8* inside_octets;
  char* frame;
  Index slot, n_slots;
  Index row_bytes, frame_bytes;
  Index n_earlier_frames;  // in which the walk has just seen the same positions
};

class Walk {
 public:
  // Stretches have at most `stretch_length` positions, which is a multiple of 8.
  Walk(Clip clip, const BlockPlan& plan, Levels levels, int stretch_length, Index spare_bytes = 0)
      : clip_(clip),
        margin_(plan.margin()),
        flipped_bits_(levels == Levels::kGreyLess128 ? 128 : 0),
        stretch_length_(stretch_length),
        n_slots_(2 * margin_.t + 1),
        pitch_(plan.span_columns() + 2 * margin_.x),
        // Rows are also written in whole segments, which needs room after the last one.
        slot_size_((plan.span_rows() + 2 * margin_.y) * pitch_ + kSegmentBytes),
        window_size_(n_slots_ * slot_size_),
        spare_size_(divide_up(spare_bytes, kBytes)),
        memory_(spare_size_ + plan.n_threads() * window_size_, 1, Contents::kAnything),
        positions_(8 * plan.span_octets(), plan.n_threads()),
        inside_octets_(plan.span_octets(), plan.n_threads()),
        // A small block is read as if it were large, and rows are read in whole segments.
        overreach_(clip.shape.x + 1 + kSegmentBytes),
        first_copied_(greater<Index>(0, clip.shape.t - divide_up(overreach_, frame_size()))),
        last_frames_((clip.shape.t - first_copied_) * frame_size() + overreach_) {
    std::memcpy(last_frames_.part(), clip.data + first_copied_ * frame_size(),
                (clip.shape.t - first_copied_) * frame_size());
  }

  // `spare_bytes` for the caller. They share the windows' allocation, because glibc hands
  // several large ones back to the system after each call, and the next call pays for fresh pages.
  char* spare_room() const { return reinterpret_cast<char*>(memory_.part()); }

  // Calls visit(stretch) until every position of the span has been seen in each of its frames.
  template <class Visit>
  void over(const BlockGroup& group, Span span, int thread, Visit visit) const {
    Index corners[kBytes];
    for (int lane = 0; lane < kBytes; ++lane) {
      const Block& block = group.blocks[lane];
      corners[lane] = (block.top + span.top) * clip_.shape.x + block.left + span.left;
    }
    U8 masks[2][2];
    Position* positions = positions_.part(thread);
    list_positions(group, span, masks, positions);
    const Index n_positions = span.rows * span.columns;
    U8* inside_octets = inside_octets_.part(thread);
    slice_masks(positions, n_positions, inside_octets);

    U8* window = memory_.part() + spare_size_ + thread * window_size_;
    for (Index t = span.first_frame; t < span.end_frame + 2 * margin_.t; ++t) {
      fetch_frame(t, corners, span, window + t % n_slots_ * slot_size_);
      const Index n_earlier_frames = t - 2 * margin_.t - span.first_frame;
      if (n_earlier_frames < 0) continue;
      const Index slot = (t - margin_.t) % n_slots_;
      auto* frame = reinterpret_cast<char*>(window + slot * slot_size_);
      for (Index done = 0; done < n_positions; done += stretch_length_) {
        const int count = lesser<Index>(stretch_length_, n_positions - done);
        visit(Stretch{positions + done, count, done / 8, inside_octets, frame, slot, n_slots_,
                      pitch_ * kBytes, slot_size_ * kBytes, n_earlier_frames});
      }
    }
  }

 private:
  static constexpr U8 kNoLanes{};
  static constexpr Index kLargestCachedClip = 1 << 21;  // bytes

  Index frame_size() const { return clip_.shape.y * clip_.shape.x; }

  // Blocks differ by at most one row and one column, so masks[is last row][is last column] serve.
  void list_positions(const BlockGroup& group, Span span, U8 masks[2][2],
                      Position* positions) const {
    for (int last_row = 0; last_row < 2; ++last_row) {
      for (int last_column = 0; last_column < 2; ++last_column) {
        const Index y = last_row ? span.top + span.rows - 1 : span.top;
        const Index x = last_column ? span.left + span.columns - 1 : span.left;
        uint8_t flags[kBytes];
        for (int lane = 0; lane < kBytes; ++lane) {
          flags[lane] = y < group.blocks[lane].rows && x < group.blocks[lane].columns ? 255 : 0;
        }
        masks[last_row][last_column] = load(flags);
      }
    }
    Index count = 0;
    for (Index y = 0; y < span.rows; ++y) {
      for (Index x = 0; x < span.columns; ++x) {
        positions[count++] = {((y + margin_.y) * pitch_ + x + margin_.x) * kBytes,
                              &masks[y == span.rows - 1][x == span.columns - 1]};
      }
    }
    while (count % 8) positions[count++] = {positions[0].offset, &kNoLanes};
  }

  static void slice_masks(const Position* positions, Index count, U8* slices) {
    for (Index first = 0; first < count; first += 8) {
      U8 slice{};
      for (int i = 0; i < 8; ++i) slice |= *positions[first + i].inside & all_bytes(1 << i);
      slices[first / 8] = slice;
    }
  }

  void fetch_frame(Index t, const Index* corners, Span span, U8* slot) const {
    const uint8_t* frame = t < first_copied_
                               ? clip_.data + t * frame_size()
                               : last_frames_.part() + (t - first_copied_) * frame_size();
    const Index columns = span.columns + 2 * margin_.x;
    // The processor does not foresee the short rows of many blocks in a clip past its cache.
    const bool prefetch = volume(clip_.shape) > kLargestCachedClip && t + 1 < first_copied_;
    for (Index y = 0; y < span.rows + 2 * margin_.y; ++y) {
      if (prefetch) prefetch_row(frame + frame_size() + y * clip_.shape.x, corners, columns);
      for (Index x = 0; x < columns; x += kSegmentBytes) {
        const uint8_t* from = frame + y * clip_.shape.x + x;
        U8* to = slot + y * pitch_ + x;
        if (columns - x <= 4) {
          fetch_columns<4>(from, corners, to);
        } else if (columns - x <= 8) {
          fetch_columns<8>(from, corners, to);
        } else {
          fetch_columns<16>(from, corners, to);
        }
      }
    }
  }

  static void prefetch_row(const uint8_t* row, const Index* corners, Index columns) {
    for (int lane = 0; lane < kBytes; ++lane) {
      __builtin_prefetch(row + corners[lane], /*for writing=*/0, /*second cache=*/2);
      __builtin_prefetch(row + corners[lane] + columns - 1, 0, 2);
    }
  }

  // The compiler leaves out the part of the transposition that lies past kCount columns.
  template <int kCount>
  MECORE_APART void fetch_columns(const uint8_t* from, const Index* corners, U8* to) const {
    U8 v[kSegmentBytes];
    MECORE_UNROLL
    for (int i = 0; i < kSegmentBytes; ++i) v[i] = load_segments(from, corners + i, kSegmentBytes);
    transpose_bytes(v);
    const U8 flipped_bits = all_bytes(flipped_bits_);
    MECORE_UNROLL
    for (int i = 0; i < kCount; ++i) to[i] = v[i] ^ flipped_bits;
  }

  Clip clip_;
  Axes margin_;
  uint8_t flipped_bits_;
  int stretch_length_;
  Index n_slots_;
  Index pitch_, slot_size_, window_size_, spare_size_;  // in vectors
  Buffer<U8> memory_;  // the spare room, then a window for each thread
  Buffer<Position> positions_;
  Buffer<U8> inside_octets_;
  // The frames from which a read could pass the end of the clip are read from a padded copy.
  Index overreach_, first_copied_;
  Buffer<uint8_t> last_frames_;
};

}  // namespace
}  // namespace mecore::MECORE_TARGET
