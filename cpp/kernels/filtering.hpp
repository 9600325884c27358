// Linear filtering of float volumes, with zeros beyond the border.
//
// A filter of size k is a correlation centred on tap k / 2. Taps are added in order and without
// fused multiply-add, so every target gives the same bits.
#pragma once

#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// Rows are filtered four vectors at a time, and so are stored in multiples of this.
constexpr Index kRowStep = 4 * kFloats;

// out[x] = sum over i < n_lines and j < n_taps of weights[i * n_taps + j] * in[i * stride + x + j].
MECORE_INLINE void filter_row(const float* in, Index stride, Index n_lines, Index n_taps,
                              const float* weights, Index width, float* out) {
  for (Index x = 0; x < width; x += kRowStep) {
    F32 sums[4] = {};
    for (Index i = 0; i < n_lines; ++i) {
      for (Index j = 0; j < n_taps; ++j) {
        const float weight = weights[i * n_taps + j];
        MECORE_UNROLL
        for (int v = 0; v < 4; ++v) sums[v] += weight * load(in + i * stride + x + j + v * kFloats);
      }
    }
    MECORE_UNROLL
    for (int v = 0; v < 4; ++v) store(out + x + v * kFloats, sums[v]);
  }
}

// Where a volume's rows lie in a buffer that has zeros to the left and right of each.
struct Layout {
  Layout(Axes size, Index filter_width)
      : shape(size),
        gap(round_up(filter_width / 2, 16)),
        pitch(round_up(shape.x, kRowStep) + gap),
        // An odd number of cache lines keeps one row of all frames out of the same cache set.
        frame(round_up(pitch * shape.y, 32) + 16) {}

  Index size() const { return gap + frame * shape.t; }
  Index at(Index t, Index y) const { return gap + t * frame + y * pitch; }

  template <class T>
  void fill(const T* dense, float* volume) const {
    for (Index t = 0; t < shape.t; ++t) {
      for (Index y = 0; y < shape.y; ++y, dense += shape.x) {
        float* row = volume + at(t, y);
        for (Index x = 0; x < shape.x; ++x) row[x] = dense[x];
      }
    }
  }

  Axes shape;
  Index gap, pitch, frame;
};

constexpr Index filter_length(const Filters& filters) {
  const Axes size = filters.size;
  return filters.separable ? size.t + size.y + size.x : size.y * size.x;
}

// The taps of a filter of `size` at `position` that fall inside an axis of `length`.
struct Reach {
  Reach(Index position, Index size, Index length)
      : first_tap(greater<Index>(0, size / 2 - position)),
        start(position - size / 2 + first_tap),
        count(lesser(size - first_tap, length - start)) {}
  Index first_tap, start, count;
};

// Floats of scratch space for apply_filter: a volume, one line for each frame, and a row.
inline Index filter_space(const Layout& layout) {
  return layout.size() + layout.gap + (layout.shape.t + 1) * layout.pitch;
}

// Applies filter `index` to `volume`, and hands each row of the response to take(t, y, row).
template <class Take>
void apply_filter(const float* volume, const Layout& layout, const Filters& filters, Index index,
                  float* space, Take take) {
  const Axes shape = layout.shape, size = filters.size;
  const float* weights = filters.weights + index * filter_length(filters);
  float* lines = space + layout.size() + layout.gap;
  float* row = lines + shape.t * layout.pitch;
  if (filters.separable) {
    for (Index y = 0; y < shape.y; ++y) {
      for (Index t = 0; t < shape.t; ++t) {
        const Reach reach(t, size.t, shape.t);
        filter_row(volume + layout.at(reach.start, y), layout.frame, reach.count, 1,
                   weights + reach.first_tap, shape.x, lines + t * layout.pitch);
      }
      for (Index t = 0; t < shape.t; ++t) {
        filter_row(lines + t * layout.pitch - size.x / 2, 0, 1, size.x, weights + size.t + size.y,
                   shape.x, space + layout.at(t, y));
      }
    }
  }
  for (Index t = 0; t < shape.t; ++t) {
    for (Index y = 0; y < shape.y; ++y) {
      const Reach reach(y, size.y, shape.y);
      const Index start = layout.at(t, reach.start);
      if (filters.separable) {
        filter_row(space + start, layout.pitch, reach.count, 1, weights + size.t + reach.first_tap,
                   shape.x, row);
      } else {
        filter_row(volume + start - size.x / 2, layout.pitch, reach.count, size.x,
                   weights + reach.first_tap * size.x, shape.x, row);
      }
      take(t, y, row);
    }
  }
}

}  // namespace
}  // namespace mecore::MECORE_TARGET
