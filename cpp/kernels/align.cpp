// Following a head to a fraction of a pixel: through small pictures of a clip, or frame by frame.
//
// Pictures are first blurred by a Gaussian of one pixel, with their borders mirrored. Sums run in
// one order on every target.
#include "rigid_fit.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// A head is looked for in its last crop and a margin, into which it may have moved.
constexpr int kMargin = 8, kViewSide = kSide + 2 * kMargin;
constexpr Affine kIdentity{{{1, 0, 0}, {0, 1, 0}}};

constexpr int kBlurRadius = 4;
constexpr float kBlurTaps[kBlurRadius + 1] = {0.39894347f, 0.24197145f, 0.05399113f, 0.00443186f,
                                              0.00013383f};

// out[i] = the blur of in[i] along an axis whose neighbours lie `step` apart.
void blur_run(const float* __restrict in, int step, int count, float* __restrict out) {
  for (int i = 0; i < count; ++i) {
    float sum = kBlurTaps[0] * in[i];
    for (int k = 1; k <= kBlurRadius; ++k)
      sum += kBlurTaps[k] * (in[i - k * step] + in[i + k * step]);
    out[i] = sum;
  }
}

// `out` may be `in`.
template <int kLength, class T>
void soften(const T* in, float* out) {
  constexpr int kPadded = kLength + 2 * kBlurRadius, kLast = kLength - 1;
  float padded_rows[kPadded * kLength];
  float* rows = padded_rows + kBlurRadius * kLength;
  for (int y = 0; y < kLength; ++y) {
    float padded_line[kPadded];
    float* line = padded_line + kBlurRadius;
    for (int x = -kBlurRadius; x < 0; ++x) line[x] = in[y * kLength - x];
    for (int x = 0; x < kLength; ++x) line[x] = in[y * kLength + x];
    for (int x = 1; x <= kBlurRadius; ++x) line[kLast + x] = in[y * kLength + kLast - x];
    blur_run(line, 1, kLength, rows + y * kLength);
  }
  for (int y = 1; y <= kBlurRadius; ++y) {
    std::memcpy(rows - y * kLength, rows + y * kLength, sizeof(float[kLength]));
    std::memcpy(rows + (kLast + y) * kLength, rows + (kLast - y) * kLength, sizeof(float[kLength]));
  }
  blur_run(rows, kLength, kLength * kLength, out);
}

// b acts first.
Affine operator*(const Affine& a, const Affine& b) {
  Affine product{};
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 3; ++j) {
      product.rows[i][j] = a.rows[i][0] * b.rows[0][j] + a.rows[i][1] * b.rows[1][j];
    }
    product.rows[i][2] += a.rows[i][2];
  }
  return product;
}

constexpr Affine scaled_and_shifted(double scale, double shift) {
  return {{{scale, 0, shift}, {0, scale, shift}}};
}

constexpr Affine kViewPixelsToCrop = scaled_and_shifted(1.0 / kSide, (0.5 - kMargin) / kSide);
constexpr Affine kCropToPixels = scaled_and_shifted(kSide, -0.5);

void cut_view(Clip frame, const Affine& placement, float* view) {
  resample(frame, placement * kViewPixelsToCrop, {1, kViewSide, kViewSide}, Element::kFloat32,
           view);
  soften<kViewSide>(view, view);
}

double standard_deviation(const CellPicture& picture) {
  double sum = 0, sum_of_squares = 0;
  for (const double value : picture.values) {
    sum += value;
    sum_of_squares += value * value;
  }
  const double mean = sum / kPixels;
  return __builtin_sqrt(greater(0.0, sum_of_squares / kPixels - mean * mean));
}

}  // namespace

// Each picture starts from the pose of the one before.
void align_to_first(const uint8_t* pictures, Index count, const float* weight, Affine* poses,
                    float* misfits) {
  const Buffer<Aligner> memory(1);
  Aligner& aligner = *memory.part();
  Affine pose = kIdentity;
  for (Index t = 0; t < count; ++t) {
    float picture[kPixels];
    soften<kSide>(pictures + t * kPixels, picture);
    if (t == 0) prepare(picture, kSide, Gradients(picture, kSide), weight, aligner);
    CellPicture rest;
    align(aligner, picture, kSide, pose, rest);
    poses[t] = pose;
    to_rows(rest, misfits + t * kPixels);
  }
}

void take_reference(Clip frame, Affine placement, const float* weight, Head* head) {
  float view[kViewSide * kViewSide];
  cut_view(frame, placement, view);
  const float* reference = view + kMargin * kViewSide + kMargin;
  const Gradients gradients(reference, kViewSide);
  prepare(reference, kViewSide, gradients, weight, head->aligner);
  prepare(gradients, weight, head->rigid_fit);
  head->reference_placement = placement;
  head->motion = kIdentity;
  head->spread = standard_deviation(head->aligner.reference);
}

void follow_head(Clip frame, Head* head, Affine* placement, float* misfit) {
  float view[kViewSide * kViewSide];
  cut_view(frame, head->reference_placement * head->motion, view);
  Affine pose = scaled_and_shifted(1, kMargin);
  CellPicture rest;
  align(head->aligner, view, kViewSide, pose, rest);
  to_rows(rest, misfit);
  head->motion = head->motion * kViewPixelsToCrop * pose * kCropToPixels;
  const Affine correction = rigid_correction(head->rigid_fit, head->motion, rest);
  *placement = head->reference_placement * head->motion * correction;
}

}  // namespace mecore::MECORE_TARGET
