// A sum over the features for every pair of rows, from which the SVM kernels are made:
//
//     dot: a * b              squared distance: (a - b)^2
//     intersection: min(a, b)      chi-squared: (a - b)^2 / (a + b), and 0 where both are 0
//
// An entry depends on its two rows alone: not on the other rows, nor on the threads. Counts
// (uint16, below 2^15) have an exact dot product and no other measure.
#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// Pairs are taken kBlockA x kBlockB at a time in registers, kTile x kTile at a time in the cache.
constexpr int kBlockA = kBytes == 64 ? 4 : 2, kBlockB = 4;
constexpr Index kTile = 64, kChunkBytes = 4096;

template <class Sum>
MECORE_INLINE double sum_lanes(Sum lanes) {
  constexpr int kCount = kBytes / sizeof lanes[0];
  if constexpr (static_cast<decltype(+lanes[0])>(0.5) == 0) {
    int64_t total = 0;
    for (int i = 0; i < kCount; ++i) total += lanes[i];
    return static_cast<double>(total);
  } else {
    typedef decltype(+lanes[0]) Quarter __attribute__((vector_size(16)));
    Quarter parts[kBytes / 16], sum{};
    std::memcpy(parts, &lanes, kBytes);
    for (const Quarter& part : parts) sum += part;
    double total = 0;
    for (size_t i = 0; i < 16 / sizeof lanes[0]; ++i) total += sum[i];
    return total;
  }
}

template <class T, class Term>
MECORE_INLINE void add_block(const T* const* a, const T* const* b, Index begin, Index end,
                             Term term, double* out) {
  constexpr Index kLanes = kBytes / sizeof(T);
  decltype(term(Vector<T>{}, Vector<T>{})) sums[kBlockA][kBlockB] = {};
  const auto step = [&](auto read) __attribute__((always_inline)) {
    MECORE_UNROLL
    for (int j = 0; j < kBlockB; ++j) {
      MECORE_UNROLL
      for (int i = 0; i < kBlockA; ++i) sums[i][j] += term(read(a[i]), read(b[j]));
    }
  };
  Index at = begin;
  for (; at + kLanes <= end; at += kLanes) step([&](const T* row) { return load(row + at); });
  if (at < end) {
    step([&](const T* row) {
      T rest[kLanes] = {};
      std::memcpy(rest, row + at, (end - at) * sizeof(T));
      return load(rest);
    });
  }
  MECORE_UNROLL
  for (int i = 0; i < kBlockA; ++i) {
    MECORE_UNROLL
    for (int j = 0; j < kBlockB; ++j) out[i * kTile + j] += sum_lanes(sums[i][j]);
  }
}

template <class T, class Term>
void sum_pairs(Matrix a, Matrix b, Index chunk, Term term, double* out, int n_threads) {
  const bool symmetric = a.data == b.data && a.rows == b.rows;
  const Index n_across = divide_up(b.rows, kTile), n_tiles = divide_up(a.rows, kTile) * n_across;
  n_threads = threads_for(lesser(n_tiles, a.rows * b.rows / 1024 * a.columns / 1024), n_threads);
  const Buffer<double> tiles(kTile * kTile, n_threads);
  parallel_for(n_tiles, n_threads, [&](Index task, int thread) {
    const Index top = task / n_across * kTile, left = task % n_across * kTile;
    if (symmetric && left < top) return;
    const Index height = lesser(kTile, a.rows - top), width = lesser(kTile, b.rows - left);
    const bool diagonal = symmetric && left == top;
    // A block that reaches past the last row repeats it.
    const T *rows_a[kTile], *rows_b[kTile];
    for (Index i = 0; i < kTile; ++i) {
      rows_a[i] = static_cast<const T*>(a.data) + (top + lesser(i, height - 1)) * a.columns;
      rows_b[i] = static_cast<const T*>(b.data) + (left + lesser(i, width - 1)) * a.columns;
    }
    double* tile = tiles.part(thread);
    std::memset(tile, 0, kTile * kTile * sizeof(double));
    for (Index begin = 0; begin < a.columns; begin += chunk) {
      for (Index i = 0; i < height; i += kBlockA) {
        for (Index j = diagonal ? i / kBlockB * kBlockB : 0; j < width; j += kBlockB) {
          add_block(rows_a + i, rows_b + j, begin, lesser(begin + chunk, a.columns), term,
                    tile + i * kTile + j);
        }
      }
    }
    for (Index i = 0; i < height; ++i) {
      for (Index j = diagonal ? i : 0; j < width; ++j) {
        out[(top + i) * b.rows + left + j] = tile[i * kTile + j];
        if (symmetric) out[(left + j) * b.rows + top + i] = tile[i * kTile + j];
      }
    }
  });
}

template <class T>
void sum_real_pairs(Matrix a, Matrix b, Measure measure, double* out, int n_threads) {
  using V = Vector<T>;
  const auto run = [&](auto term) {
    sum_pairs<T>(a, b, kChunkBytes / sizeof(T), term, out, n_threads);
  };
  switch (measure) {
    case Measure::kDot:
      return run([](V x, V y) { return x * y; });
    case Measure::kSquaredDistance:
      return run([](V x, V y) { return (x - y) * (x - y); });
    case Measure::kChiSquared:
      return run([](V x, V y) { return (x - y) * (x - y) / (x + y + T(1e-30)); });
    case Measure::kIntersection:
      return run([](V x, V y) { return lesser(x, y); });
  }
}

Index largest_count(Matrix matrix) {
  const auto* counts = static_cast<const uint16_t*>(matrix.data);
  uint16_t largest = 1;
  for (Index i = 0; i < matrix.rows * matrix.columns; ++i) largest = greater(largest, counts[i]);
  return largest;
}

}  // namespace

void pairwise(Matrix a, Matrix b, Element element, Measure measure, double* out, int n_threads) {
  if (element == Element::kFloat32) return sum_real_pairs<float>(a, b, measure, out, n_threads);
  if (element == Element::kFloat64) return sum_real_pairs<double>(a, b, measure, out, n_threads);
  // A chunk ends before a 32-bit lane can overflow.
  const Index most_a = largest_count(a);
  const Index most_b = a.data == b.data && a.rows == b.rows ? most_a : largest_count(b);
  const Index steps = greater<Index>(1, INT32_MAX / (2 * most_a * most_b));
  sum_pairs<uint16_t>(
      a, b, lesser(steps * kBytes, kChunkBytes) / 2,
      [](U16 x, U16 y) { return multiply_pairs(x, y); }, out, n_threads);
}

}  // namespace mecore::MECORE_TARGET
