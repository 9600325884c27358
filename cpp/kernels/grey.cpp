// Pixels to 8-bit grey. Each channel becomes the level nearest to (value - low) * scale. With three
// or four channels, RGB(A), these are weighted as in ITU-R BT.601, in OpenCV's fixed point; alpha
// is ignored.
//
// The planes of a video give the level nearest to offset + the sum of weight * plane, which is
// worked out to a 64th of a level. The chroma planes may have half the rows or columns, rounded up,
// and each value then serves two.
#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

constexpr int kShareBits = 15, kRedShare = 9798, kGreenShare = 19235, kBlueShare = 3735;

template <int kChannels>
void mix_channels(const uint8_t* __restrict in, Index count, uint8_t* __restrict out) {
  for (Index i = 0; i < count; ++i, in += kChannels) {
    const int sum = in[0] * kRedShare + in[1] * kGreenShare + in[2] * kBlueShare;
    out[i] = (sum + (1 << kShareBits) / 2) >> kShareBits;
  }
}

template <class Real, class T>
void convert(const T* in, Index count, int n_channels, Real low, Real scale, uint8_t* out) {
  constexpr Index kChunk = 1024;
  for (Index begin = 0; begin < count; begin += kChunk) {
    const Index n = lesser(kChunk, count - begin);
    const T* from = in + begin * n_channels;
    uint8_t levels[4 * kChunk];
    uint8_t* to = n_channels == 1 ? out + begin : levels;
    for (Index i = 0; i < n * n_channels; ++i) to[i] = to_level((from[i] - low) * scale);
    if (n_channels == 3) mix_channels<3>(levels, n, out + begin);
    if (n_channels == 4) mix_channels<4>(levels, n, out + begin);
  }
}

constexpr int kFractionBits = 6;

// Calls work(x) for every x below count, and twice for some, so that all loops fill whole vectors.
template <class Work>
MECORE_INLINE void in_whole_vectors(Index count, Work work) {
  if (count < kBytes) {
    for (Index x = 0; x < count; ++x) work(x);
    return;
  }
  for (Index start = 0; start < count; start += kBytes) {
    const Index first = lesser(start, count - kBytes);
    for (int i = 0; i < kBytes; ++i) work(first + i);
  }
}

// What the chroma adds to each pixel of a row, in 64ths of a level.
template <int kRepeats>
void chroma_shifts(const uint8_t* __restrict blues, float blue_weight,
                   const uint8_t* __restrict reds, float red_weight, float offset, Index count,
                   int16_t* __restrict shifts) {
  in_whole_vectors(count, [&](Index x) {
    const float shift = offset + 0.5f + blue_weight * blues[x] + red_weight * reds[x];
    for (int i = 0; i < kRepeats; ++i) shifts[kRepeats * x + i] = int(shift * (1 << kFractionBits));
  });
}

void add_luma(const uint8_t* __restrict luma, float weight, const int16_t* __restrict shifts,
              Index count, uint8_t* __restrict out) {
  const auto factor = static_cast<uint16_t>(weight * (1 << (8 + kFractionBits)) + 0.5f);
  in_whole_vectors(count, [&](Index x) {
    const auto scaled = static_cast<int16_t>(uint32_t{uint16_t(luma[x] << 8)} * factor >> 16);
    const auto level = static_cast<int16_t>(int16_t(scaled + shifts[x]) >> kFractionBits);
    out[x] = lesser<int16_t>(greater<int16_t>(level, 0), 255);
  });
}

}  // namespace

void to_grey(const void* pixels, Element element, Index count, int n_channels, double low,
             double scale, uint8_t* out) {
  const auto run = [&](auto value, auto real) {
    convert<decltype(real)>(static_cast<const decltype(value)*>(pixels), count, n_channels, low,
                            scale, out);
  };
  switch (element) {
    case Element::kUint8:
      return run(uint8_t{}, float{});
    case Element::kUint16:
      return run(uint16_t{}, float{});
    case Element::kFloat32:
      return run(float{}, float{});
    case Element::kFloat64:
      return run(double{}, double{});
  }
}

void planes_to_grey(VideoPlane luma, VideoPlane blue, VideoPlane red, float offset, uint8_t* out) {
  const Index rows_per_chroma = blue.rows < luma.rows ? 2 : 1;
  const auto shift_row = blue.columns < luma.columns ? chroma_shifts<2> : chroma_shifts<1>;
  const Buffer<int16_t> memory(2 * blue.columns);
  int16_t* shifts = memory.part();
  for (Index y = 0; y < luma.rows; ++y) {
    if (y % rows_per_chroma == 0) {
      const Index row = y / rows_per_chroma;
      shift_row(blue.data + row * blue.stride, blue.weight, red.data + row * red.stride, red.weight,
                offset, blue.columns, shifts);
    }
    add_luma(luma.data + y * luma.stride, luma.weight, shifts, luma.columns,
             out + y * luma.columns);
  }
}

}  // namespace mecore::MECORE_TARGET
