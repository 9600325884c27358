// Telling the head's motion from the expression's.
//
// An affine alignment takes much of a faint expression for motion of the head: raised brows look
// like a longer face, and over half of their rise is lost. So what the alignment leaves is fitted
// once more, by a rigid motion together with a free shift of each part of the face that can move.
// Only the rigid motion is then followed.
#pragma once

#include "affine_fit.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// A Gaussian patch in the crop, whose edges are 0 and 1.
struct MovingPart {
  float x, y, radius, freedom;
};

constexpr MovingPart kParts[kMovingParts] = {
    {0.31f, 0.25f, 0.135f, 1.0f},  // left brow
    {0.69f, 0.25f, 0.135f, 1.0f},  // right brow
    {0.50f, 0.25f, 0.110f, 0.3f},  // between the brows
    {0.30f, 0.36f, 0.075f, 0.3f},  // left eye
    {0.70f, 0.36f, 0.075f, 0.3f},  // right eye
    {0.50f, 0.56f, 0.090f, 0.1f},  // nose
    {0.33f, 0.76f, 0.090f, 0.3f},  // left lip corner
    {0.67f, 0.76f, 0.090f, 0.3f},  // right lip corner
    {0.50f, 0.88f, 0.120f, 0.3f},  // lower lip and chin
};
// Against a part's shift, in units of the typical cell's misfit, for a freedom of 1.
constexpr double kStiffness = 200;
constexpr double kRigidStiffness = 1e-3;
constexpr float kRimWeight = 0.5f;  // the head's outline is rigid, but the background is not
constexpr float kOutlierMisfits = 6;
constexpr int kPartTerms = kRigidTerms + 2 * kMovingParts;

// A patch along one axis. Its faintest values are dropped, as their products would be subnormal.
void patch_profile(float middle, float radius, float out[kSide]) {
  constexpr float kFaintest = 1e-6f;
  for (int pixel = 0; pixel < kSide; ++pixel) {
    const float radii = (from_middle(pixel) + 0.5f - middle) / radius;
    const float value = __builtin_expf(-radii * radii / 2);
    out[pixel] = value < kFaintest ? 0 : value;
  }
}

// Each term is the change of the picture for a motion of one pixel.
void prepare(const Gradients& __restrict gradients, const float* weight,
             RigidFit& __restrict rigid) {
  CellPicture* terms = rigid.model.terms;
  for (int i = 0; i < kPixels; ++i) {
    const float dx = gradients.dx[i], dy = gradients.dy[i];
    const float across = gradients.across[i], down = gradients.down[i];
    terms[0].values[i] = dx;
    terms[1].values[i] = dy;
    terms[2].values[i] = across * dy - down * dx;  // a turn
    terms[3].values[i] = across * dx + down * dy;  // a zoom
    rigid.by_stretch.values[i] = across * dx - down * dy;
    rigid.by_shear.values[i] = down * dx + across * dy;
  }
  for (int part = 0; part < kMovingParts; ++part) {
    float along_x[kSide], along_y[kSide];
    patch_profile(kParts[part].x, kParts[part].radius, along_x);
    patch_profile(kParts[part].y, kParts[part].radius, along_y);
    for (int i = 0; i < kPixels; ++i) {
      const float patch = along_x[column_of(i)] * along_y[row_of(i)];
      terms[kRigidTerms + 2 * part].values[i] = patch * gradients.dx[i];
      terms[kRigidTerms + 2 * part + 1].values[i] = patch * gradients.dy[i];
    }
  }
  multiply_terms(rigid.model);
  cell_means(weight, kRimWeight, rigid.prior);
}

// What turns the aligner's `motion` into the head's, given the `misfit` that it left. Both act on
// places in the reference's crop. `misfit` is used up.
Affine rigid_correction(const RigidFit& rigid, const Affine& motion, CellPicture& misfit) {
  float misfits[kCells], weights[kCells];
  cell_products(misfit, misfit, misfits);
  for (float& each : misfits) each /= kCellPixels;
  const float typical = median(misfits) + 1e-3f;
  weigh_cells(rigid.prior, misfits, kOutlierMisfits * typical, weights);

  // The misfit as it would be without the stretch and the shear, which no head makes.
  const double stretch = (motion.rows[0][0] - motion.rows[1][1]) / 2;
  const double shear = (motion.rows[0][1] + motion.rows[1][0]) / 2;
  subtract(rigid.by_stretch, kSide * stretch, misfit);
  subtract(rigid.by_shear, kSide * shear, misfit);

  double damping[kPartTerms], pixels[kPartTerms];
  for (int i = 0; i < kRigidTerms; ++i) damping[i] = typical * kRigidStiffness;
  for (int i = 0; i < 2 * kMovingParts; ++i) {
    damping[kRigidTerms + i] = typical * kStiffness / kParts[i / 2].freedom;
  }
  fit(rigid.model, misfit, weights, damping, pixels);

  const double x = -pixels[0] / kSide, y = -pixels[1] / kSide;
  const double turn = -pixels[2] / kSide, zoom = -pixels[3] / kSide;
  Affine correction{
      {{1 + zoom - stretch, -turn - shear, x}, {turn - shear, 1 + zoom + stretch, y}}};
  // It acts about the middle of the crop.
  for (double* row : correction.rows) row[2] += (1 - row[0] - row[1]) / 2;
  return correction;
}

}  // namespace
}  // namespace mecore::MECORE_TARGET
