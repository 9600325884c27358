// Linear filtering of float volumes, with zeros beyond the border.
//
// A filter of size k is a correlation centred on tap k / 2. Taps are added in order and without
// fused multiply-add, so every target gives the same bits.
#pragma once

#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// A band of rows is filtered at a time, four vectors of each. Fewer sums would wait for their own
// last additions.
constexpr int kBandRows = 2, kRowVectors = 4;
constexpr Index kRowStep = kRowVectors * kFloats;

// Where a volume's rows lie in a buffer that has zeros on all four sides of each frame.
struct Layout {
  Layout(Axes size, Axes filter)
      : shape(size),
        gap(round_up(filter.x / 2, 16)),
        pitch(round_up(shape.x, kRowStep) + gap),
        start(gap + filter.y / 2 * pitch),
        // An odd number of cache lines keeps one row of all frames out of the same cache set.
        frame(round_up(pitch * (round_up(shape.y, kBandRows) + filter.y / 2), 32) + 16) {}

  Index size() const { return start + frame * shape.t; }
  Index at(Index t, Index y) const { return start + t * frame + y * pitch; }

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
  Index gap, pitch, start, frame;
};

// Weights (line, tap) for values that lie `step` floats apart, in each of some successive rows.
struct Taps {
  const float* weights;
  Index count, step, n_lines = 1;
};

// kRowStep neighbouring values of a row.
struct Run {
  F32 vectors[kRowVectors];
};

// Weighs the values from each place of a band on. Calls take(y, x, run) for each run of these sums.
template <class Take>
MECORE_INLINE void filter_band(const float* band, const Layout& layout, Taps taps, Take take) {
  for (Index x = 0; x < layout.shape.x; x += kRowStep) {
    Run sums[kBandRows] = {};
    for (Index line = 0; line < taps.n_lines; ++line) {
      for (Index tap = 0; tap < taps.count; ++tap) {
        const float weight = taps.weights[line * taps.count + tap];
        MECORE_UNROLL
        for (int y = 0; y < kBandRows; ++y) {
          const float* values = band + (y + line) * layout.pitch + x + tap * taps.step;
          MECORE_UNROLL
          for (int v = 0; v < kRowVectors; ++v) {
            sums[y].vectors[v] += weight * load(values + v * kFloats);
          }
        }
      }
    }
    MECORE_UNROLL
    for (int y = 0; y < kBandRows; ++y) take(y, x, sums[y]);
  }
}

MECORE_INLINE void store_run(float* to, const Run& run) {
  MECORE_UNROLL
  for (int v = 0; v < kRowVectors; ++v) store(to + v * kFloats, run.vectors[v]);
}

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

// Floats of scratch space for apply_filter: a volume, and one band for each frame.
inline Index filter_space(const Layout& layout) {
  return layout.size() + layout.gap + layout.shape.t * kBandRows * layout.pitch;
}

// Applies the t and then the x vector of a separable filter. The result lies at the start of
// `space`.
MECORE_APART void filter_along_t_and_x(const float* volume, const Layout layout,
                                       const float* weights, Axes size, float* space) {
  const auto filter_into = [&](float* out, const float* band, Taps taps) {
    filter_band(band, layout, taps, [&](Index y, Index x, const Run& run) {
      store_run(out + y * layout.pitch + x, run);
    });
  };
  float* bands = space + layout.size() + layout.gap;
  const Index band_size = kBandRows * layout.pitch;
  const Taps along_x{weights + size.t + size.y, size.x, 1};
  for (Index top = 0; top < layout.shape.y; top += kBandRows) {
    for (Index t = 0; t < layout.shape.t; ++t) {
      const Reach reach(t, size.t, layout.shape.t);
      const Taps along_t{weights + reach.first_tap, reach.count, layout.frame};
      filter_into(bands + t * band_size, volume + layout.at(reach.start, top), along_t);
    }
    for (Index t = 0; t < layout.shape.t; ++t) {
      filter_into(space + layout.at(t, top), bands + t * band_size - size.x / 2, along_x);
    }
  }
}

// Applies filter `index` to `volume`, and hands the response to take(place, run). The last run of a
// row may reach past its end.
template <class Take>
MECORE_APART void apply_filter(const float* volume, const Layout layout, const Filters& filters,
                               Index index, float* space, Take take) {
  const Axes size = filters.size;
  const float* weights = filters.weights + index * filter_length(filters);
  const auto filter_frames = [&](const float* frames, Taps taps) {
    for (Index t = 0; t < layout.shape.t; ++t) {
      for (Index top = 0; top < layout.shape.y; top += kBandRows) {
        const float* band = frames + layout.at(t, top - size.y / 2);
        filter_band(band, layout, taps, [&](Index y, Index x, const Run& run) {
          if (top + y < layout.shape.y) take(Axes{t, top + y, x}, run);
        });
      }
    }
  };
  if (filters.separable) {
    filter_along_t_and_x(volume, layout, weights, size, space);
    filter_frames(space, {weights + size.t, size.y, layout.pitch});
  } else {
    filter_frames(volume - size.x / 2, {weights, size.x, 1, size.y});
  }
}

}  // namespace
}  // namespace mecore::MECORE_TARGET
