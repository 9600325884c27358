// Output frame q is the sum over j of weights[q][j] * frame j, rounded and clipped to 0..255.
//
// Frames equally far from the two ends are replaced by their sum and their difference. Weights that
// treat time alike in both directions, as those of TIM do, have their first rows reversed as their
// last ones. Then the same products give two output frames.
#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

constexpr int kRowsAtOnce = 2;  // of the weights, which share each load of pixels
constexpr Index kPixelsPerTask = 2048;
constexpr Index kProductsPerThread = 1 << 21;
// The processor does not foresee reads from so many frames.
constexpr Index kPrefetchBytes = 128;

// A vector of bytes as floats. Part k is quarter_of<k>.
struct Pixels {
  F32 parts[4];
};

MECORE_INLINE U8 load_some(const uint8_t* from, Index count) {
  if (count == kBytes) return load(from);
  uint8_t bytes[kBytes] = {};
  std::memcpy(bytes, from, count);
  return load(bytes);
}

MECORE_INLINE void store_some(uint8_t* to, Index count, U8 v) {
  if (count == kBytes) return store(to, v);
  uint8_t bytes[kBytes];
  store(bytes, v);
  std::memcpy(to, bytes, count);
}

// Adds as integers, which leaves the adders of floats to the products.
MECORE_INLINE void fold(U8 early, U8 late, Pixels& sum, Pixels& difference) {
  const I32 first[4] = {quarter_of<0>(early), quarter_of<1>(early), quarter_of<2>(early),
                        quarter_of<3>(early)};
  const I32 last[4] = {quarter_of<0>(late), quarter_of<1>(late), quarter_of<2>(late),
                       quarter_of<3>(late)};
  MECORE_UNROLL
  for (int k = 0; k < 4; ++k) {
    sum.parts[k] = to_float(first[k] + last[k]);
    difference.parts[k] = to_float(first[k] - last[k]);
  }
}

// Applies kRowsAtOnce rows of weights, each `count` long.
MECORE_INLINE void weigh(const Pixels* frames, const float* weights, Index count, Pixels* out) {
  F32 sums[kRowsAtOnce][4];
  MECORE_UNROLL
  for (int row = 0; row < kRowsAtOnce; ++row) {
    MECORE_UNROLL
    for (int k = 0; k < 4; ++k) sums[row][k] = weights[row * count] * frames[0].parts[k];
  }
  for (Index j = 1; j < count; ++j) {
    MECORE_UNROLL
    for (int k = 0; k < 4; ++k) {
      const F32 pixels = in_register(frames[j].parts[k]);
      MECORE_UNROLL
      for (int row = 0; row < kRowsAtOnce; ++row) sums[row][k] += weights[row * count + j] * pixels;
    }
  }
  MECORE_UNROLL
  for (int i = 0; i < kRowsAtOnce * 4; ++i) out[i / 4].parts[i % 4] = sums[i / 4][i % 4];
}

// The grey levels of even + odd (kSign = 1) or even - odd.
template <int kSign>
MECORE_INLINE U8 unfold(const Pixels& even, const Pixels& odd) {
  I32 levels[4];
  MECORE_UNROLL
  for (int k = 0; k < 4; ++k) {
    const F32 raised = even.parts[k] + 0.5f;  // so that cutting off the fraction rounds
    levels[k] =
        __builtin_convertvector(kSign > 0 ? raised + odd.parts[k] : raised - odd.parts[k], I32);
  }
  return join_quarters(levels);
}

// Whether the last rows are the first ones reversed, but for rounding.
bool is_symmetric(const float* weights, Index n_out, Index n_in) {
  constexpr float kMostErrorLevels = 0.01f;
  for (Index q = 0; q < divide_up(n_out, 2); ++q) {
    float error = 0;
    for (Index at = q * n_in; at < (q + 1) * n_in; ++at) {
      error += __builtin_fabsf(weights[at] - weights[n_out * n_in - 1 - at]);
    }
    if (255 * error > kMostErrorLevels) return false;
  }
  return true;
}

}  // namespace

void mix_frames(Clip clip, const float* weights, Index n_out, uint8_t* out, int n_threads) {
  const Index n_in = clip.shape.t, size = clip.shape.y * clip.shape.x;
  const bool is_mirrored = is_symmetric(weights, n_out, n_in);
  const Index half_in = divide_up(n_in, 2), n_rows = is_mirrored ? divide_up(n_out, 2) : n_out;
  const Buffer<float> folded(round_up(n_rows, kRowsAtOnce) * half_in, 2);
  float *of_sums = folded.part(0), *of_differences = folded.part(1);
  for (Index q = 0; q < n_rows; ++q) {
    for (Index j = 0; j < half_in; ++j) {
      const bool is_middle = j == n_in - 1 - j;  // its sum holds the same frame twice
      const float early = weights[q * n_in + j];
      const float late = is_middle ? 0 : weights[q * n_in + n_in - 1 - j];
      of_sums[q * half_in + j] = (early + late) / 2;
      of_differences[q * half_in + j] = (early - late) / 2;
    }
  }

  const Index n_tasks = divide_up(size, kPixelsPerTask);
  n_threads =
      threads_for(lesser(n_tasks, volume(clip.shape) * n_out / kProductsPerThread), n_threads);
  const Buffer<Pixels> spaces(2 * half_in, n_threads);
  parallel_for(n_tasks, n_threads, [=, &spaces](Index task, int thread) {
    Pixels *sums = spaces.part(thread), *differences = sums + half_in;
    const Index end = lesser(size, (task + 1) * kPixelsPerTask);
    for (Index at = task * kPixelsPerTask; at < end; at += kBytes) {
      const Index count = lesser<Index>(kBytes, end - at);
      const auto frame = [=](Index j) {
        __builtin_prefetch(clip.data + j * size + lesser(at + kPrefetchBytes, size));
        return load_some(clip.data + j * size + at, count);
      };
      for (Index j = 0; j < half_in; ++j) {
        fold(frame(j), frame(n_in - 1 - j), sums[j], differences[j]);
      }

      for (Index first = 0; first < n_rows; first += kRowsAtOnce) {
        Pixels even[kRowsAtOnce], odd[kRowsAtOnce];
        weigh(sums, of_sums + first * half_in, half_in, even);
        weigh(differences, of_differences + first * half_in, half_in, odd);
        MECORE_UNROLL
        for (Index row = 0; row < kRowsAtOnce; ++row) {
          if (first + row == n_rows) break;
          const Index early = first + row, late = n_out - 1 - early;
          if (is_mirrored)
            store_some(out + late * size + at, count, unfold<-1>(even[row], odd[row]));
          store_some(out + early * size + at, count, unfold<1>(even[row], odd[row]));
        }
      }
    }
  });
}

}  // namespace mecore::MECORE_TARGET
