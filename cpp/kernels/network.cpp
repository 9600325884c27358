// The two filter layers of PCANet and 3DPCANet (filtering.hpp).
//
// binary_codes gives one byte a voxel for each first filter l: bit g is set where the response to
// first filter l, then second filter g, exceeds thresholds[l][g]. A thread holds one map at a time
// in floats.
#include "filtering.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// The codes of a run: byte v of lane i belongs to lane i of the run's vector v.
using RunCodes = Vector<uint32_t>;
static_assert(kRowVectors == sizeof(uint32_t));

// Copies the part of a run that lies within its row, which has `room` more values.
MECORE_INLINE void copy_run(const Run& run, Index room, float* to) {
  if (room >= kRowStep) return store_run(to, run);
  float values[kRowStep];
  store_run(values, run);
  std::memcpy(to, values, room * sizeof(float));
}

MECORE_INLINE void set_bit_where_greater(RunCodes& codes, int bit, const Run& run, float least) {
  MECORE_UNROLL
  for (int v = 0; v < kRowVectors; ++v) {
    codes = run.vectors[v] > least ? codes | 1u << (8 * v + bit) : codes;
  }
}

// Brings the codes of a map's runs into C order.
void unpack_codes(const RunCodes* codes, Axes shape, uint8_t* out) {
  for (Index row = 0; row < shape.t * shape.y; ++row, out += shape.x) {
    for (Index x = 0; x < shape.x; x += kRowStep, ++codes) {
      const auto* packed = reinterpret_cast<const uint8_t*>(codes);
      uint8_t in_order[kRowStep];
      for (int i = 0; i < kFloats; ++i) {
        for (int v = 0; v < kRowVectors; ++v)
          in_order[v * kFloats + i] = packed[i * kRowVectors + v];
      }
      std::memcpy(out + x, in_order, lesser(kRowStep, shape.x - x));
    }
  }
}

// Responses within rounding of zero count as zero, so that flat areas give a stable code. With
// filters of length 1, rounding grows with the largest value that either layer adds up.
float largest_rounding(uint8_t brightest, const float* map, Index size) {
  int32_t largest = 0;
  for (Index i = 0; i < size; ++i) {
    largest = greater(largest, static_cast<int32_t>(64 * __builtin_fabsf(map[i])));
  }
  return 0x1p-20f * (brightest + largest / 64.f);
}

}  // namespace

// The output is (filter, frame, row, column).
void convolve(Clip clip, Filters filters, float* out, int n_threads) {
  const Axes shape = clip.shape;
  const Layout layout(shape, filters.size);
  n_threads = threads_for(filters.count, n_threads);
  const Buffer<float> input(layout.size()), spaces(filter_space(layout), n_threads);
  layout.fill(clip.data, input.part());
  parallel_for(filters.count, n_threads, [&](Index l, int thread) {
    float* map = out + l * volume(shape);
    const auto keep = [=](Axes at, const Run& run) {
      copy_run(run, shape.x - at.x, map + (at.t * shape.y + at.y) * shape.x + at.x);
    };
    apply_filter(input.part(), layout, filters, l, spaces.part(thread), keep);
  });
}

// The filters of both layers have one size.
void binary_codes(Clip clip, Filters first, Filters second, const float* thresholds, uint8_t* out,
                  int n_threads) {
  const Axes shape = clip.shape;
  const Layout layout(shape, first.size);
  const Index runs_in_row = divide_up(shape.x, kRowStep), n_runs = shape.t * shape.y * runs_in_row;
  n_threads = threads_for(first.count, n_threads);
  const Buffer<float> input(layout.size()), maps(layout.size(), n_threads),
      spaces(filter_space(layout), n_threads);
  const Buffer<RunCodes> all_codes(n_runs, n_threads, Contents::kAnything);
  layout.fill(clip.data, input.part());
  uint8_t brightest = 0;
  for (Index i = 0; i < volume(shape); ++i) brightest = greater(brightest, clip.data[i]);

  parallel_for(first.count, n_threads, [&](Index l, int thread) {
    float* map = maps.part(thread);
    const auto keep = [=](Axes at, const Run& run) {
      copy_run(run, shape.x - at.x, map + layout.at(at.t, at.y) + at.x);
    };
    apply_filter(input.part(), layout, first, l, spaces.part(thread), keep);
    const float zero = largest_rounding(brightest, map, layout.size());

    RunCodes* codes = all_codes.part(thread);
    std::memset(codes, 0, n_runs * sizeof(RunCodes));
    for (int g = 0; g < second.count; ++g) {
      const float least = zero + thresholds[l * second.count + g];
      const auto hash = [=](Axes at, const Run& run) {
        const Index index = (at.t * shape.y + at.y) * runs_in_row + at.x / kRowStep;
        set_bit_where_greater(codes[index], g, run, least);
      };
      apply_filter(map, layout, second, g, spaces.part(thread), hash);
    }
    unpack_codes(codes, shape, out + l * volume(shape));
  });
}

}  // namespace mecore::MECORE_TARGET
