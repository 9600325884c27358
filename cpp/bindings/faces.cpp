// Cutting a face out of a frame, and following a head.
#include <cmath>
#include <memory>

#include "bindings.hpp"

namespace mecore {
namespace {

using faces::Affine;
using faces::kPixels;

Clip frame_of(const Array<uint8_t>& frame) {
  require(frame.ndim() == 2 && frame.size() > 0 && frame.size() <= INT32_MAX, "expected a picture");
  return {frame.data(), {1, frame.shape(0), frame.shape(1)}};
}

// Of a 2 x 3 matrix, or the upper rows of a 3 x 3 one.
Affine affine_of(const Array<double>& matrix) {
  require(matrix.size() == 6 || matrix.size() == 9, "expected a pose of 2 x 3 or 3 x 3");
  const auto is_sane = [](double value) { return std::abs(value) < 1e7; };
  require(std::all_of(matrix.data(), matrix.data() + 6, is_sane), "the pose is out of range");
  const double* m = matrix.data();
  return {{{m[0], m[1], m[2]}, {m[3], m[4], m[5]}}};
}

const float* face_picture_of(const Array<float>& picture) {
  require(picture.size() == kPixels, "expected 64 x 64 values");
  return picture.data();
}

template <class T>
void resample(const Array<uint8_t>& frame, const Array<double>& pose, Array<T>& out) {
  require(out.ndim() == 2 && out.size() > 0 && out.size() <= INT32_MAX, "expected a picture");
  run(kernels->resample, frame_of(frame), affine_of(pose), Axes{1, out.shape(0), out.shape(1)},
      element_of(out), out.mutable_data());
}

py::tuple align_to_first(const Array<uint8_t>& pictures, const Array<float>& weight) {
  const Axes shape = shape_of(pictures);
  require(shape.y == faces::kSide && shape.x == faces::kSide, "expected pictures of 64 x 64");
  Array<double> poses({shape.t, Index{2}, Index{3}});
  Array<float> misfits({shape.t, shape.y, shape.x});
  run(kernels->align_to_first, pictures.data(), shape.t, face_picture_of(weight),
      reinterpret_cast<Affine*>(poses.mutable_data()), misfits.mutable_data());
  return py::make_tuple(poses, misfits);
}

// For one thread at a time. _core.pyi describes the methods.
class Head {
 public:
  Head(const Array<uint8_t>& frame, const Array<double>& placement, const Array<float>& weight)
      : state_(new faces::Head), weight_(weight) {
    take_reference(frame, placement);
  }

  void take_reference(const Array<uint8_t>& frame, const Array<double>& placement) {
    run(kernels->take_reference, frame_of(frame), affine_of(placement), face_picture_of(weight_),
        state_.get());
  }

  py::tuple follow(const Array<uint8_t>& frame) {
    Array<double> placement({3, 3});
    Array<float> misfit({faces::kSide, faces::kSide});
    double* entries = placement.mutable_data();
    run(kernels->follow_head, frame_of(frame), state_.get(), reinterpret_cast<Affine*>(entries),
        misfit.mutable_data());
    entries[6] = entries[7] = 0;
    entries[8] = 1;
    return py::make_tuple(placement, misfit);
  }

  double contrast() const { return 1 + state_->aligner.lighting[2] / 100; }

  // So brief that it keeps the GIL.
  double difference(const Array<float>& first, const Array<float>& second) const {
    const float *a = face_picture_of(first), *b = face_picture_of(second);
    const float* weight = face_picture_of(weight_);
    float column_sums[faces::kSide] = {};
    for (int row = 0; row < kPixels; row += faces::kSide) {
      for (int x = 0; x < faces::kSide; ++x) {
        const float weighted = (a[row + x] - b[row + x]) * weight[row + x];
        column_sums[x] += weighted * weighted;
      }
    }
    double sum = 0;
    for (const float column_sum : column_sums) sum += column_sum;
    return std::sqrt(sum / kPixels) / std::max(state_->spread, 1e-3);
  }

 private:
  std::unique_ptr<faces::Head> state_;
  Array<float> weight_;
};

}  // namespace

void bind_faces(py::module_& m) {
  m.def("resample", resample<uint8_t>, exact("frame"), exact("pose"), exact("out"));
  m.def("resample", resample<float>, exact("frame"), exact("pose"), exact("out"));
  m.def("align_to_first", align_to_first, exact("pictures"), exact("weight"));
  py::class_<Head>(m, "Head")
      .def(py::init<const Array<uint8_t>&, const Array<double>&, const Array<float>&>(),
           exact("frame"), exact("placement"), exact("weight"))
      .def("take_reference", &Head::take_reference, exact("frame"), exact("placement"))
      .def("follow", &Head::follow, exact("frame"))
      .def("difference", &Head::difference, exact("first"), exact("second"))
      .def_property_readonly("contrast", &Head::contrast);
}

}  // namespace mecore
