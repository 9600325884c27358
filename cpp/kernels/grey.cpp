// Pixels to 8-bit grey. Each channel becomes the level nearest to (value - low) * scale. With three
// or four channels, RGB(A), these are weighted as in ITU-R BT.601, in OpenCV's fixed point; alpha
// is ignored.
#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

template <int kChannels>
void mix_channels(const uint8_t* __restrict in, Index count, uint8_t* __restrict out) {
  for (Index i = 0; i < count; ++i, in += kChannels) {
    out[i] = (in[0] * 9798 + in[1] * 19235 + in[2] * 3735 + 16384) >> 15;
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

}  // namespace mecore::MECORE_TARGET
