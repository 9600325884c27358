// Magnitudes of separable complex filters on each frame, summed per cell.
//
// `taps` is (filter, 4, n_taps): the real and imaginary parts along x, then along y. Each filter
// also yields its mirror image in x, which needs the same six real passes. The clip comes padded by
// n_taps / 2 on each side of a frame. The output is (cell, filter, 2), the mirror image second.
#include "filtering.hpp"
#include "tiles.hpp"

namespace mecore::MECORE_TARGET {

void gabor_sums(Clip padded, Axes grid, const float* taps, Index n_filters, Index n_taps,
                double* out, int n_threads) {
  const Axes shape{padded.shape.t, padded.shape.y - n_taps + 1, padded.shape.x - n_taps + 1};
  const Index width = round_up(shape.x, kRowStep), pitch = width + 16;
  const Index frame_size = padded.shape.y * padded.shape.x, plane = padded.shape.y * pitch;
  n_threads = threads_for(n_filters, n_threads);
  const Buffer<float> frames(frame_size + kRowStep, n_threads), across(2 * plane, n_threads),
      rows(6 * width, n_threads);
  std::memset(out, 0, volume(grid) * n_filters * 2 * sizeof(double));

  parallel_for(n_filters, n_threads, [&](Index f, int thread) {
    const float* filter = taps + f * 4 * n_taps;
    float *frame = frames.part(thread), *passes = rows.part(thread), *sums = passes + 4 * width;
    for (Index t = 0; t < shape.t; ++t) {
      for (Index i = 0; i < frame_size; ++i) frame[i] = padded.data[t * frame_size + i];
      for (Index i = 0; i < 2 * padded.shape.y; ++i) {
        filter_row(frame + i / 2 * padded.shape.x, 0, 1, n_taps, filter + i % 2 * n_taps, width,
                   across.part(thread) + i % 2 * plane + i / 2 * pitch);
      }
      for (Index band = 0; band < grid.y; ++band) {
        std::memset(sums, 0, 2 * width * sizeof(float));
        for (Index y = cell_start(band, grid.y, shape.y); y < cell_start(band + 1, grid.y, shape.y);
             ++y) {
          for (Index i = 0; i < 4; ++i) {
            filter_row(across.part(thread) + i / 2 * plane + y * pitch, pitch, n_taps, 1,
                       filter + (2 + i % 2) * n_taps, width, passes + i * width);
          }
          for (Index x = 0; x < width; x += kFloats) {
            const F32 rr = load(passes + x), ri = load(passes + width + x);
            const F32 ir = load(passes + 2 * width + x), ii = load(passes + 3 * width + x);
            const auto add = [](float* sum, F32 real, F32 imaginary) {
              store(sum, load(sum) + square_root(real * real + imaginary * imaginary));
            };
            add(sums + x, rr - ii, ri + ir);
            add(sums + width + x, rr + ii, ri - ir);
          }
        }
        const Index first_cell = (t * grid.t / shape.t * grid.y + band) * grid.x;
        for (Index column = 0, x = 0; column < grid.x; ++column) {
          double* cell = out + ((first_cell + column) * n_filters + f) * 2;
          double plain = 0, mirrored = 0;
          for (const Index end = cell_start(column + 1, grid.x, shape.x); x < end; ++x) {
            plain += sums[x];
            mirrored += sums[width + x];
          }
          cell[0] += plain;
          cell[1] += mirrored;
        }
      }
    }
  });
}

}  // namespace mecore::MECORE_TARGET
