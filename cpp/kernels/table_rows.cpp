// Passes over some rows of a table of features, which copy no row. The memory sets their pace.
#include "products.hpp"

namespace mecore::MECORE_TARGET {
namespace {

constexpr int kRowsAtOnce = 8;

// Adds kRows rows of one cell to its sums, and returns the sum of their squares.
template <int kRows, class T>
double add_rows(const T* const* rows, const T* origin, Index n_bins, Strided<T> factors, T* sums) {
  Vector<T> squares{};
  Index bin = 0;
  for (; bin + kLanesOf<T> <= n_bins; bin += kLanesOf<T>) {
    Vector<T> offsets[kRows], own_squares{};
    MECORE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      __builtin_prefetch(rows[kRows + i] + bin, 0, 2);
      offsets[i] = load(rows[i] + bin) - load(origin + bin);
      own_squares += offsets[i] * offsets[i];
    }
    squares += own_squares;
    for (Index k = 0; k < factors.rows; ++k) {
      const T* own = factors.data + k * factors.row_step;
      Vector<T> sum = load(sums + k * n_bins + bin);
      MECORE_UNROLL
      for (int i = 0; i < kRows; ++i) sum += own[i] * offsets[i];
      store(sums + k * n_bins + bin, sum);
    }
  }
  double total = sum_lanes(squares);
  for (; bin < n_bins; ++bin) {
    for (int i = 0; i < kRows; ++i) {
      const T offset = rows[i][bin] - origin[bin];
      total += offset * offset;
      for (Index k = 0; k < factors.rows; ++k) sums[k * n_bins + bin] += factors.at(k, i) * offset;
    }
  }
  return total;
}

template <class T>
void sum_cells(TableRows from, Axes shape, const T* factors, T* sums, double* squares) {
  const Index n_sums = shape.y, n_bins = shape.x;
  // The last row is repeated, for the prefetching to run into.
  const Buffer<const T*> addresses(from.count + kRowsAtOnce);
  const T** rows = addresses.part();
  std::memset(sums, 0, volume(shape) * sizeof(T));
  for (Index cell = 0; cell < shape.t; ++cell) {
    const T* cell_start = static_cast<const T*>(from.table.data) + cell * n_bins;
    for (Index i = 0; i < from.count + kRowsAtOnce; ++i) {
      rows[i] = cell_start + from.rows[lesser(i, from.count - 1)] * from.table.columns;
    }
    squares[cell] = 0;
    for (Index first = 0; first < from.count;) {
      const Index count = first + kRowsAtOnce <= from.count ? kRowsAtOnce : 1;
      const Strided<T> own{factors + cell * n_sums * from.count + first, n_sums, count, from.count,
                           1};
      const auto add = count == 1 ? add_rows<1, T> : add_rows<kRowsAtOnce, T>;
      squares[cell] += add(rows + first, rows[0], n_bins, own, sums + cell * n_sums * n_bins);
      first += count;
    }
  }
}

template <class T>
void take(TableRows from, const Index* columns, Index n_blocks, Index width, const T* origins,
          const T* factors, T* out) {
  const T* table = static_cast<const T*>(from.table.data);
  for (Index i = 0; i < from.count; ++i) {
    const T* row = table + from.rows[i] * from.table.columns;
    const T* next_row = table + from.rows[lesser(i + 1, from.count - 1)] * from.table.columns;
    for (Index block = 0; block < n_blocks; ++block) {
      T* __restrict to = out + (block * from.count + i) * width;
      const Index first = block * width;
      for (Index j = 0; j < width; ++j) {
        __builtin_prefetch(next_row + columns[first + j], 0, 2);
        to[j] = (row[columns[first + j]] - origins[first + j]) * factors[first + j];
      }
    }
  }
}

}  // namespace

// The rows are measured from the first of them, so that a constant feature gives exactly zero.
// `factors` is (cells, sums, rows). `sums` has the `shape` (cells, sums, bins), and gets each
// cell's factors times its rows. `squares` gets the sum of each cell's squares.
void cell_sums(TableRows from, Axes shape, const void* factors, void* sums, double* squares) {
  const auto run = [&](auto value) {
    using T = decltype(value);
    sum_cells(from, shape, static_cast<const T*>(factors), static_cast<T*>(sums), squares);
  };
  from.element == Element::kFloat32 ? run(float{}) : run(double{});
}

// (feature - origin) * factor, as (blocks, rows, width). The other three are (blocks, width).
void take_columns(TableRows from, const Index* columns, Index n_blocks, Index width,
                  const void* origins, const void* factors, void* out) {
  const auto run = [&](auto value) {
    using T = decltype(value);
    take(from, columns, n_blocks, width, static_cast<const T*>(origins),
         static_cast<const T*>(factors), static_cast<T*>(out));
  };
  from.element == Element::kFloat32 ? run(float{}) : run(double{});
}

}  // namespace mecore::MECORE_TARGET
