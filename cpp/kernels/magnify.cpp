// Eulerian magnification: each frame gains sum over levels l of gains[l] * band(Laplacian level l),
// where the band is a fast running mean less a slow one.
//
// The pyramid uses the [1 4 6 4 1] kernel with OpenCV's borders. All steps are linear and the
// finest level has no gain, so the running means are kept once, at half size, and the pyramid is
// built from their difference. `means` holds the two and carries them from call to call.
#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

struct Picture {
  float* data;
  Index rows, columns;
};

// Mirrors without repeating the border. Reaches two past an axis of at least three.
constexpr Index mirror(Index i, Index n) { return i < 0 ? -i : i < n ? i : 2 * n - 2 - i; }

template <class T>
void reduce(const T* in, Index rows, Index columns, Picture out, float* __restrict line) {
  for (Index y = 0; y < out.rows; ++y) {
    const auto row = [&](Index step) { return in + mirror(2 * y + step, rows) * columns; };
    const T *a = row(-2), *b = row(-1), *c = row(0), *d = row(1), *e = row(2);
    for (Index x = 0; x < columns; ++x) line[x] = a[x] + e[x] + 4 * (b[x] + d[x]) + 6 * c[x];
    for (Index x = 1; x <= 2; ++x) {
      line[-x] = line[x];
      line[columns - 1 + x] = line[columns - 1 - x];
    }
    float* __restrict to = out.data + y * out.columns;
    for (Index x = 0; x < out.columns; ++x) {
      const float* at = line + 2 * x;
      to[x] = (at[-2] + at[2] + 4 * (at[-1] + at[1]) + 6 * at[0]) * (1.f / 256);
    }
  }
}

// Hands each row of the doubled picture to take(y, row).
template <class Take>
void expand(Picture in, Index rows, float* __restrict line, float* __restrict wide, Take take) {
  for (Index y = 0; y < rows; ++y) {
    const float* b = in.data + y / 2 * in.columns;
    const float* c = in.data + lesser(y / 2 + 1, in.rows - 1) * in.columns;
    if (y % 2) {
      for (Index x = 0; x < in.columns; ++x) line[x] = (b[x] + c[x]) * (4.f / 64);
    } else {
      const float* a = in.data + mirror(y / 2 - 1, in.rows) * in.columns;
      for (Index x = 0; x < in.columns; ++x) line[x] = (a[x] + 6 * b[x] + c[x]) * (1.f / 64);
    }
    line[-1] = line[1];
    line[in.columns] = line[in.columns - 1];
    for (Index x = 0; x < in.columns; ++x) {
      wide[2 * x] = line[x - 1] + 6 * line[x] + line[x + 1];
      wide[2 * x + 1] = 4 * (line[x] + line[x + 1]);
    }
    take(y, wide);
  }
}

}  // namespace

// Needs at least three levels, none with a side below 4.
void magnify(Clip clip, const float* gains, int n_levels, float fast_rate, float slow_rate,
             float* means, bool first, uint8_t* out) {
  const Axes shape = clip.shape;
  const Index half = divide_up(shape.y, 2) * divide_up(shape.x, 2);
  const Buffer<float> pyramid(2 * half), lines(shape.x + 32, 2);
  const Buffer<Picture> pictures(n_levels);
  Picture* levels = pictures.part();
  levels[0] = {nullptr, shape.y, shape.x};
  float* unused = pyramid.part();
  for (int l = 1; l < n_levels; ++l) {
    levels[l] = {unused, divide_up(levels[l - 1].rows, 2), divide_up(levels[l - 1].columns, 2)};
    unused += levels[l].rows * levels[l].columns;
  }
  float *line = lines.part(0) + 16, *wide = lines.part(1);
  float* __restrict fast = means, * __restrict slow = means + half;

  for (Index t = 0; t < shape.t; ++t) {
    const uint8_t* frame = clip.data + t * shape.y * shape.x;
    reduce(frame, shape.y, shape.x, levels[1], line);
    float* band = levels[1].data;
    if (first && t == 0) {
      std::memcpy(fast, band, half * sizeof(float));
      std::memcpy(slow, band, half * sizeof(float));
    }
    for (Index i = 0; i < half; ++i) {
      fast[i] += fast_rate * (band[i] - fast[i]);
      slow[i] += slow_rate * (band[i] - slow[i]);
      band[i] = fast[i] - slow[i];
    }
    for (int l = 2; l < n_levels; ++l) {
      reduce(levels[l - 1].data, levels[l - 1].rows, levels[l - 1].columns, levels[l], line);
    }
    // Laplacian level l is G[l] - expand(G[l+1]), so Gaussian level l counts gains[l] - gains[l-1].
    for (int l = n_levels - 1; l > 0; --l) {
      const Picture level = levels[l];
      const float gain = gains[l] - gains[l - 1];
      for (Index i = 0; i < level.rows * level.columns; ++i) level.data[i] *= gain;
      if (l == n_levels - 1) continue;
      expand(levels[l + 1], level.rows, line, wide, [=](Index y, const float* row) {
        for (Index x = 0; x < level.columns; ++x) level.data[y * level.columns + x] += row[x];
      });
    }
    expand(levels[1], shape.y, line, wide, [=](Index y, const float* __restrict row) {
      const uint8_t* __restrict from = frame + y * shape.x;
      uint8_t* __restrict to = out + (t * shape.y + y) * shape.x;
      for (Index x = 0; x < shape.x; ++x) to[x] = to_level(from[x] + row[x]);
    });
  }
}

}  // namespace mecore::MECORE_TARGET
