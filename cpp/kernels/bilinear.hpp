// Reading a picture of floats between its pixels, with its border repeated.
#pragma once

#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

constexpr int kRun = 64;  // places that are read at once

template <class T>
constexpr T clamped(T value, T least, T most) {
  return lesser(greater(value, least), most);
}

struct Readable {
  const float* data;
  int stride;
  float most_x, most_y;     // places beyond these are read there
  int last_left, last_top;  // the last pixel that has a neighbour to the right, and below
};

MECORE_INLINE void put(float value, float& out) { out = value; }
MECORE_INLINE void put(float value, uint8_t& out) { out = to_level(value); }

// out[i] = picture(x_of(i), y_of(i)), for up to kRun places.
template <class PlaceX, class PlaceY, class T>
MECORE_INLINE void read_run(const Readable picture, PlaceX x_of, PlaceY y_of, int count,
                            T* __restrict out) {
  int corner[kRun];
  float right[kRun], down[kRun];
  for (int i = 0; i < kRun; ++i) {
    const float x = clamped(x_of(i), 0.0f, picture.most_x);
    const float y = clamped(y_of(i), 0.0f, picture.most_y);
    const int left = lesser(int(x), picture.last_left), top = lesser(int(y), picture.last_top);
    corner[i] = top * picture.stride + left;
    right[i] = x - left;
    down[i] = y - top;
  }
  // Neighbours are fetched in pairs, which halves the loads that cannot be vectorised.
  float above[kRun][2], below[kRun][2];
  for (int i = 0; i < count; ++i) {
    std::memcpy(above[i], picture.data + corner[i], sizeof above[i]);
    std::memcpy(below[i], picture.data + corner[i] + picture.stride, sizeof below[i]);
  }
  for (int i = 0; i < count; ++i) {
    const float upper = above[i][0] + right[i] * (above[i][1] - above[i][0]);
    const float lower = below[i][0] + right[i] * (below[i][1] - below[i][0]);
    put(upper + down[i] * (lower - upper), out[i]);
  }
}

}  // namespace
}  // namespace mecore::MECORE_TARGET
