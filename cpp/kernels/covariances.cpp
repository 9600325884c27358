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
// The result is added to out[axis], a k x k matrix. It does not depend on the map's mean, which is
// taken away first to spare the floats' precision.
#include "products.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// How many patches of `size` cover a position.
Index coverage(Index position, Index size, Index length) {
  return lesser(position, length - size) - greater<Index>(0, position - size + 1) + 1;
}

// Swaps the first two axes of a volume, and lowers every value by `mean`.
void turn(const float* __restrict map, Axes shape, float mean, float* __restrict out) {
  constexpr Index kAtOnce = 16;  // so that whole cache lines are written
  for (Index first = 0; first < shape.t; first += kAtOnce) {
    const Index end = lesser(first + kAtOnce, shape.t);
    for (Index y = 0; y < shape.y; ++y) {
      if (shape.x == 1) {
        for (Index t = first; t < end; ++t) out[y * shape.t + t] = map[t * shape.y + y] - mean;
        continue;
      }
      for (Index t = first; t < end; ++t) {
        const float* from = map + (t * shape.y + y) * shape.x;
        for (Index x = 0; x < shape.x; ++x) out[(y * shape.t + t) * shape.x + x] = from[x] - mean;
      }
    }
  }
}

// out[i] = in[i] + in[i + step] + ..., of `count` terms. `size` is a multiple of the vector.
void sum_shifted(const float* in, Index step, Index count, Index size, float* out) {
  for (Index i = 0; i < size; i += kFloats) {
    F32 sum{};
    for (Index j = 0; j < count; ++j) sum += load(in + i + j * step);
    store(out + i, sum);
  }
}

// out[a][b] sums the product of slabs p + a and p + b, for every place p of k slabs in a row.
void diagonal_sums(const Buffer<float>& slabs, Index n_slabs, Index slab_size, Index k,
                   double* out) {
  // The lags are innermost, so that the slabs stay in the cache.
  for (Index first = 0; first < n_slabs; ++first) {
    for (Index lag = 0; lag < lesser(k, n_slabs - first); ++lag) {
      const double product = dot(slabs.part(first), slabs.part(first + lag), slab_size);
      const Index last_a = lesser(first, k - 1 - lag);
      for (Index a = greater<Index>(0, first + k - n_slabs); a <= last_a; ++a) {
        out[a * k + a + lag] += product;
        out[(a + lag) * k + a] = out[a * k + a + lag];
      }
    }
  }
}

// `shape` and `patch` are permuted like the map, so that t is the axis in question.
void add_mode(const float* map, Axes shape, Axes patch, double* out) {
  const Index k = patch.t, slab_size = shape.y * shape.x;
  const Index n_boxes = (shape.y - patch.y + 1) * shape.x;  // some reach past the end of their row
  const Index box_pitch = round_up(n_boxes, kFloats);
  const Buffer<float> weighted(slab_size, shape.t, Contents::kAnything);
  const Buffer<float> boxes(box_pitch, shape.t, Contents::kAnything);
  const Buffer<float> roots(slab_size), is_inside(box_pitch), columns(box_pitch + patch.x);
  for (Index y = 0; y < shape.y; ++y) {
    for (Index x = 0; x < shape.x; ++x) {
      const float n_patches = coverage(y, patch.y, shape.y) * coverage(x, patch.x, shape.x);
      roots.part()[y * shape.x + x] = __builtin_sqrtf(n_patches);
      if (y + patch.y <= shape.y && x + patch.x <= shape.x) is_inside.part()[y * shape.x + x] = 1;
    }
  }
  for (Index t = 0; t < shape.t; ++t, map += slab_size) {
    for (Index i = 0; i < slab_size; ++i) weighted.part(t)[i] = map[i] * roots.part()[i];
    sum_shifted(map, shape.x, patch.y, box_pitch, columns.part());
    sum_shifted(columns.part(), 1, patch.x, box_pitch, boxes.part(t));
    for (Index i = 0; i < box_pitch; ++i) boxes.part(t)[i] *= is_inside.part()[i];
  }

  const Buffer<double> products(k * k), totals(k * k), margins(k);
  diagonal_sums(weighted, shape.t, slab_size, k, products.part());
  diagonal_sums(boxes, shape.t, box_pitch, k, totals.part());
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
  const Index size = volume(shape);
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (Index i = 0; i < size; ++i) sum += map[i];
  const float mean = sum / size;

  const Buffer<float> turned(size + kFloats);  // the last vector may reach past the end
  turn(map, {1, 1, size}, mean, turned.part());
  add_mode(turned.part(), shape, patch, out[0]);
  turn(map, shape, mean, turned.part());
  add_mode(turned.part(), {shape.y, shape.t, shape.x}, {patch.y, patch.t, patch.x}, out[1]);
  turn(map, {shape.t * shape.y, shape.x, 1}, mean, turned.part());
  add_mode(turned.part(), {shape.x, shape.t, shape.y}, {patch.x, patch.t, patch.y}, out[2]);
}

}  // namespace mecore::MECORE_TARGET
