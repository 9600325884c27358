// The heart of a step of joint sparse selection: for one cell's features Z (clips, bins) and
// weights W (classes, bins), out = (W Z^T) Z. Each row of Z is fetched once and serves both
// products.
#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

template <class T, int kRows>
void add_rows(const T* z, Index n_bins, const T* w, T* out) {
  constexpr Index kLanes = kBytes / sizeof(T);
  const Index whole = n_bins / kLanes * kLanes;
  Vector<T> sums[kRows] = {};
  for (Index i = 0; i < whole; i += kLanes) {
    MECORE_UNROLL
    for (int row = 0; row < kRows; ++row) sums[row] += load(z + row * n_bins + i) * load(w + i);
  }
  T outputs[kRows];
  for (int row = 0; row < kRows; ++row) {
    outputs[row] = sum_lanes(sums[row]);
    for (Index i = whole; i < n_bins; ++i) outputs[row] += z[row * n_bins + i] * w[i];
  }
#pragma omp simd
  for (Index i = 0; i < n_bins; ++i) {
    T sum = out[i];
    MECORE_UNROLL
    for (int row = 0; row < kRows; ++row) sum += outputs[row] * z[row * n_bins + i];
    out[i] = sum;
  }
}

template <class T>
void multiply(const T* z, Axes shape, const T* w, Index n_classes, T* out) {
  constexpr int kRows = 6;
  const Index n_bins = shape.x, size = n_classes * n_bins;
  std::memset(out, 0, shape.t * size * sizeof(T));
  for (Index cell = 0; cell < shape.t; ++cell, w += size, out += size) {
    for (Index left = shape.y; left > 0;) {
      const Index count = left >= kRows ? kRows : 1;
      for (Index at = 0; at < size; at += n_bins) {
        (count == 1 ? add_rows<T, 1> : add_rows<T, kRows>)(z, n_bins, w + at, out + at);
      }
      z += count * n_bins;
      left -= count;
    }
  }
}

}  // namespace

// `shape` is (cells, clips, bins).
void scatter_product(const void* features, Axes shape, const void* weights, Index n_classes,
                     Element element, void* out) {
  const auto run = [&](auto value) {
    using T = decltype(value);
    multiply(static_cast<const T*>(features), shape, static_cast<const T*>(weights), n_classes,
             static_cast<T*>(out));
  };
  element == Element::kFloat32 ? run(float{}) : run(double{});
}

}  // namespace mecore::MECORE_TARGET
