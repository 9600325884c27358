// Grey conversion, mixing frames in time, and magnification.
#include "bindings.hpp"

namespace mecore {
namespace {

Array<uint8_t> to_grey(const py::array& pixels, double low, double scale) {
  require(
      pixels.ndim() == 4 && (pixels.shape(3) == 1 || pixels.shape(3) == 3 || pixels.shape(3) == 4),
      "expected (frames, rows, columns, 1, 3 or 4)");
  Array<uint8_t> out({pixels.shape(0), pixels.shape(1), pixels.shape(2)});
  run(kernels->to_grey, pixels.data(), element_of(pixels), out.size(),
      static_cast<int>(pixels.shape(3)), low, scale, out.mutable_data());
  return out;
}

using Strided = py::array_t<uint8_t, 0>;

VideoPlane plane_of(const Strided& plane, float weight) {
  require(plane.ndim() == 2 && plane.size() > 0 && plane.strides(1) == 1, "expected rows of bytes");
  return {plane.data(), plane.shape(0), plane.shape(1), plane.strides(0), weight};
}

Array<uint8_t> planes_to_grey(const Strided& luma_plane, const Strided& blue_plane,
                              const Strided& red_plane, std::array<float, 3> weights,
                              float offset) {
  const VideoPlane luma = plane_of(luma_plane, weights[0]);
  const VideoPlane blue = plane_of(blue_plane, weights[1]), red = plane_of(red_plane, weights[2]);
  require(0 <= luma.weight && luma.weight < 1.5f, "the luma's weight is out of range");
  const auto fits = [](Index chroma, Index full) {
    return chroma == full || chroma == (full + 1) / 2;
  };
  require(fits(blue.rows, luma.rows) && fits(blue.columns, luma.columns) && red.rows == blue.rows &&
              red.columns == blue.columns,
          "the chroma planes do not fit the luma");
  Array<uint8_t> out({luma.rows, luma.columns});
  run(kernels->planes_to_grey, luma, blue, red, offset, out.mutable_data());
  return out;
}

Array<uint8_t> mix_frames(const Array<uint8_t>& array, const Array<float>& weights, int n_threads) {
  const Clip clip = clip_of(array);
  require(weights.ndim() == 2 && weights.shape(1) == clip.shape.t, "expected a weight a frame");
  Array<uint8_t> out({weights.shape(0), clip.shape.y, clip.shape.x});
  run(kernels->mix_frames, clip, weights.data(), weights.shape(0), out.mutable_data(),
      threads(n_threads));
  return out;
}

Array<uint8_t> magnify(const Array<uint8_t>& array, const std::vector<float>& gains,
                       float fast_rate, float slow_rate, Array<float>& means, bool first) {
  const Clip clip = clip_of(array);
  const Axes shape = clip.shape;
  Index side = std::min(shape.y, shape.x);
  for (size_t level = 1; level < gains.size(); ++level) side = (side + 1) / 2;
  require(gains.size() >= 3 && side >= 4, "the pyramid does not fit the frame");
  require(means.size() == 2 * ((shape.y + 1) / 2) * ((shape.x + 1) / 2), "wrong size of means");
  Array<uint8_t> out({shape.t, shape.y, shape.x});
  run(kernels->magnify, clip, gains.data(), static_cast<int>(gains.size()), fast_rate, slow_rate,
      means.mutable_data(), first, out.mutable_data());
  return out;
}

}  // namespace

void bind_video(py::module_& m) {
  m.def("to_grey", to_grey, exact("pixels"), "low"_a, "scale"_a);
  m.def("planes_to_grey", planes_to_grey, exact("luma"), exact("blue"), exact("red"), "weights"_a,
        "offset"_a);
  m.def("mix_frames", mix_frames, exact("clip"), exact("weights"), "n_threads"_a);
  m.def("magnify", magnify, exact("clip"), "gains"_a, "fast_rate"_a, "slow_rate"_a, exact("means"),
        "first"_a);
}

}  // namespace mecore
