// Products of vectors and of small matrices, for solvers whose steps are too short to leave the
// core for.
#pragma once

#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

template <class T>
constexpr Index kLanesOf = kBytes / sizeof(T);

template <class T>
MECORE_INLINE double dot(const T* a, const T* b, Index size) {
  constexpr Index kLanes = kLanesOf<T>;
  Vector<T> sums[4] = {};
  Index i = 0;
  for (; i + 4 * kLanes <= size; i += 4 * kLanes) {
    MECORE_UNROLL
    for (int v = 0; v < 4; ++v) sums[v] += load(a + i + v * kLanes) * load(b + i + v * kLanes);
  }
  for (; i + kLanes <= size; i += kLanes) sums[0] += load(a + i) * load(b + i);
  double total = sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; i < size; ++i) total += a[i] * b[i];
  return total;
}

// A matrix whose entries lie at any steps, so that it may be the transpose of another.
template <class T>
struct Strided {
  T at(Index row, Index column) const { return data[row * row_step + column * column_step]; }
  const T* data;
  Index rows, columns, row_step, column_step;
};

template <class T>
Strided<T> dense(const T* data, Index rows, Index columns) {
  return {data, rows, columns, columns, 1};
}

// kRows rows of `multiply`, from row `top` on.
template <int kRows, class T>
void multiply_rows(Strided<T> a, Index top, const T* b, Index width, T* out) {
  constexpr Index kLanes = kLanesOf<T>;
  for (Index next = 0; next < width; next += 2 * kLanes) {
    // The last vectors overlap those before them.
    const Index left = lesser(next, width - kLanes), right = lesser(next + kLanes, width - kLanes);
    Vector<T> sums[kRows][2] = {};
    for (Index k = 0; k < a.columns; ++k) {
      const Vector<T> first = load(b + k * width + left), second = load(b + k * width + right);
      MECORE_UNROLL
      for (int i = 0; i < kRows; ++i) {
        sums[i][0] += a.at(top + i, k) * first;
        sums[i][1] += a.at(top + i, k) * second;
      }
    }
    MECORE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      store(out + (top + i) * width + left, sums[i][0]);
      store(out + (top + i) * width + right, sums[i][1]);
    }
  }
}

// out = a b, where b and out are in C order and have `width` columns.
template <class T>
void multiply(Strided<T> a, const T* b, Index width, T* out) {
  if (width < kLanesOf<T>) {
    for (Index i = 0; i < a.rows * width; ++i) {
      out[i] = 0;
      for (Index k = 0; k < a.columns; ++k) out[i] += a.at(i / width, k) * b[k * width + i % width];
    }
    return;
  }
  Index top = 0;
  for (; top + 5 <= a.rows; top += 5) multiply_rows<5>(a, top, b, width, out);
  for (; top + 2 <= a.rows; top += 2) multiply_rows<2>(a, top, b, width, out);
  if (top < a.rows) multiply_rows<1>(a, top, b, width, out);
}

}  // namespace
}  // namespace mecore::MECORE_TARGET
