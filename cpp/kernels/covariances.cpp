// The three mode covariances of all patches of a map, without building the patches.
//
// The patches are those that lie wholly inside the map, and each loses its mean. For an axis, let
// S[a][b] sum the products of a patch's slabs a and b, and R[a][b] the products of those slabs'
// totals. With n voxels in a patch and k slabs, the scatter about the patch means is
//
//     S[a][b] - (sum_c R[a][c] + sum_c R[b][c]) / n + sum_cd R[c][d] / (n * k).
//
// S and R are sums along diagonals of two Gram matrices of the map's own slabs: one of the map,
// weighted by how many patches cover each line, and one of its box sums over the other two axes.
// The result is added to out[axis], a k x k matrix.
#include "filtering.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// How many patches of `size` cover a position.
Index coverage(Index position, Index size, Index length) {
  return lesser(position, length - size) - greater<Index>(0, position - size + 1) + 1;
}

void diagonal_sums(const float* slabs, Index n_slabs, Index slab_size, Index k, double* gram,
                   double* out) {
  const Matrix matrix{slabs, n_slabs, slab_size};
  pairwise(matrix, matrix, Element::kFloat32, Measure::kDot, gram, 1);
  for (Index a = 0; a < k; ++a) {
    for (Index b = 0; b < k; ++b) {
      double sum = 0;
      for (Index p = 0; p + k <= n_slabs; ++p) sum += gram[(p + a) * n_slabs + p + b];
      out[a * k + b] = sum;
    }
  }
}

// `strides`, `shape` and `patch` are permuted so that t is the axis in question.
void add_mode(const float* map, Axes strides, Axes shape, Axes patch, double* out) {
  const Index k = patch.t, slab_size = shape.y * shape.x;
  const Layout layout(shape, patch.x);
  const Buffer<float> slabs(volume(shape)), padded(layout.size()), space(filter_space(layout)),
      ones(1 + patch.y + patch.x), roots(slab_size);
  const Buffer<double> gram(shape.t * shape.t), products(k * k), totals(k * k), margins(k);
  float* slab = slabs.part();
  for (Index t = 0; t < shape.t; ++t) {
    for (Index y = 0; y < shape.y; ++y) {
      const float* from = map + t * strides.t + y * strides.y;
      for (Index x = 0; x < shape.x; ++x) *slab++ = from[x * strides.x];
    }
  }
  layout.fill(slabs.part(), padded.part());

  for (Index i = 0; i < slab_size; ++i) {
    roots.part()[i] = __builtin_sqrtf(coverage(i / shape.x, patch.y, shape.y) *
                                      coverage(i % shape.x, patch.x, shape.x));
  }
  for (Index t = 0; t < shape.t; ++t) {
    for (Index i = 0; i < slab_size; ++i) slabs.part()[t * slab_size + i] *= roots.part()[i];
  }
  diagonal_sums(slabs.part(), shape.t, slab_size, k, gram.part(), products.part());

  const Filters box{ones.part(), 1, {1, patch.y, patch.x}, true};
  for (Index i = 0; i < filter_length(box); ++i) ones.part()[i] = 1;
  const Index rows = shape.y - patch.y + 1, columns = shape.x - patch.x + 1;
  apply_filter(padded.part(), layout, box, 0, space.part(),
               [&](Index t, Index y, const float* row) {
                 if (y -= patch.y / 2; y < 0 || y >= rows) return;
                 std::memcpy(slabs.part() + (t * rows + y) * columns, row + patch.x / 2,
                             columns * sizeof(float));
               });
  diagonal_sums(slabs.part(), shape.t, rows * columns, k, gram.part(), totals.part());

  double all = 0;
  for (Index i = 0; i < k * k; ++i) {
    margins.part()[i / k] += totals.part()[i];
    all += totals.part()[i];
  }
  for (Index i = 0; i < k * k; ++i) {
    const double sides = margins.part()[i / k] + margins.part()[i % k];
    out[i] += products.part()[i] - (sides - all / k) / volume(patch);
  }
}

}  // namespace

void mode_covariances(const float* map, Axes shape, Axes patch, double* const out[3]) {
  Axes strides{shape.y * shape.x, shape.x, 1};
  const auto turn = [](Axes a, int axis) {
    return axis == 0 ? a : axis == 1 ? Axes{a.y, a.t, a.x} : Axes{a.x, a.t, a.y};
  };
  for (int axis = 0; axis < 3; ++axis) {
    add_mode(map, turn(strides, axis), turn(shape, axis), turn(patch, axis), out[axis]);
  }
}

}  // namespace mecore::MECORE_TARGET
