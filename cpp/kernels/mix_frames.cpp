// Output frame q is the sum over j of weights[q][j] * frame j, rounded and clipped to 0..255.
#include "filtering.hpp"

namespace mecore::MECORE_TARGET {

void mix_frames(Clip clip, const float* weights, Index n_out, uint8_t* out, int n_threads) {
  constexpr Index kSpan = 128, kSpansPerTask = 16;
  const Index n_in = clip.shape.t, size = clip.shape.y * clip.shape.x;
  const Index n_tasks = divide_up(size, kSpan * kSpansPerTask);
  n_threads = threads_for(lesser(n_tasks, volume(clip.shape) * n_out >> 21), n_threads);
  const Buffer<float> spaces((n_in + 1) * kSpan, n_threads);
  parallel_for(n_tasks, n_threads, [&](Index task, int thread) {
    float *spans = spaces.part(thread), *mixed = spans + n_in * kSpan;
    const Index end = lesser(size, (task + 1) * kSpan * kSpansPerTask);
    for (Index begin = task * kSpan * kSpansPerTask; begin < end; begin += kSpan) {
      const Index n = lesser(kSpan, end - begin);
      for (Index j = 0; j < n_in; ++j) {
        const uint8_t* from = clip.data + j * size + begin;
        for (Index i = 0; i < n; ++i) spans[j * kSpan + i] = from[i];
      }
      for (Index q = 0; q < n_out; ++q) {
        filter_row(spans, kSpan, n_in, 1, weights + q * n_in, n, mixed);
        uint8_t* to = out + q * size + begin;
        for (Index i = 0; i < n; ++i) to[i] = to_level(mixed[i]);
      }
    }
  });
}

}  // namespace mecore::MECORE_TARGET
