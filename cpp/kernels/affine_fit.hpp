// Inverse compositional Lucas-Kanade, for the affine pose and the lighting that carry a reference
// onto another picture.
//
// A step warps the picture bilinearly, with its border repeated, and takes away the reference and
// the lighting so far. What is left is fitted by ten terms: the gradients along x and y and the
// reference itself, each times x, y and 1; and a constant. A cell weighs
// prior / (1 + misfit / (3 * median misfit))^2, where its misfit is relative to its texture. So a
// moving brow or mouth is not taken for the head.
#pragma once

#include "bilinear.hpp"
#include "cell_fit.hpp"

namespace mecore::MECORE_TARGET {
namespace {

constexpr int kMostSteps = 8;
constexpr double kMostStepPixels = 2;
constexpr double kTolerancePixels = 0.03;  // a smaller step is the last
constexpr float kToleratedMisfits = 3;
constexpr float kLeastPrior = 0.02f;
constexpr float kSharedTexture = 0.2f;  // of the mean; keeps flat cells from seeming to fit badly
// Keeps a step defined where the picture is flat, and above the rounding of the products.
constexpr double kDampingShare = 1e-5, kLeastDamping = 1e-2;

// The places of a CellPicture's values, in pixels.
struct Places {
  constexpr Places() : x(), y() {
    for (int i = 0; i < kPixels; ++i) {
      x[i] = column_of(i);
      y[i] = row_of(i);
    }
  }
  float x[kPixels], y[kPixels];
};
constexpr Places kPlaces;

// Central differences, which are 0 at the border. Also the places, from the middle in sides.
struct Gradients {
  Gradients(const float* picture, int stride) {
    for (int i = 0; i < kPixels; ++i) {
      const int x = column_of(i), y = row_of(i);
      const float* at = picture + y * stride + x;
      dx[i] = x == 0 || x == kSide - 1 ? 0 : (at[1] - at[-1]) / 2;
      dy[i] = y == 0 || y == kSide - 1 ? 0 : (at[stride] - at[-stride]) / 2;
      across[i] = from_middle(x);
      down[i] = from_middle(y);
    }
  }
  float dx[kPixels], dy[kPixels], across[kPixels], down[kPixels];
};

// `weight` is kSide x kSide, in rows, and says how much each pixel shows of the head.
void prepare(const float* reference, int stride, const Gradients& gradients, const float* weight,
             Aligner& aligner) {
  to_cells(reference, stride, aligner.reference);
  CellPicture* terms = aligner.model.terms;
  const float* factors[] = {gradients.dx, gradients.dy, aligner.reference.values};
  for (int group = 0; group < 3; ++group) {
    const float unit = group == 2 ? 100 : 1;  // gains are in percent
    for (int i = 0; i < kPixels; ++i) {
      const float factor = factors[group][i] / unit;
      terms[3 * group].values[i] = factor * gradients.across[i];
      terms[3 * group + 1].values[i] = factor * gradients.down[i];
      terms[3 * group + 2].values[i] = factor;
    }
  }
  for (float& value : terms[kAffineTerms - 1].values) value = 1;
  multiply_terms(aligner.model);

  const auto& products = aligner.model.products;
  float mean_texture = 0;
  for (int cell = 0; cell < kCells; ++cell) {
    aligner.texture[cell] = (products[2][2][cell] + products[5][5][cell]) / kCellPixels;
    mean_texture += aligner.texture[cell] / kCells;
  }
  for (float& texture : aligner.texture) texture += kSharedTexture * mean_texture + 1e-3f;
  cell_means(weight, 0, aligner.prior);
  for (float& prior : aligner.prior) prior += kLeastPrior;
  for (int i = 0; i < kAffineTerms; ++i) {
    aligner.damping[i] = kLeastDamping;
    for (const float product : products[i][i]) aligner.damping[i] += kDampingShare * product;
  }
  for (double& light : aligner.lighting) light = 0;
}

// `picture` has `side` pixels each way.
void warp(const float* __restrict picture, int side, const Affine& pose, CellPicture& out) {
  float matrix[2][3];
  for (int i = 0; i < 6; ++i) matrix[i / 3][i % 3] = pose.rows[i / 3][i % 3];
  const auto place = [&](int axis, int i) {
    return matrix[axis][0] * kPlaces.x[i] + (matrix[axis][1] * kPlaces.y[i] + matrix[axis][2]);
  };
  const Readable source{picture, side, side - 1.0f, side - 1.0f, side - 2, side - 2};
  for (int start = 0; start < kPixels; start += kRun) {
    read_run(
        source, [&](int i) { return place(0, start + i); },
        [&](int i) { return place(1, start + i); }, kRun, out.values + start);
  }
}

// Moves the pose back by a step of the six motion terms. Returns the step's size in pixels.
double take_step(const double step[kMotionTerms], Affine& pose) {
  double change[2][3];
  double largest = 0;
  for (int i = 0; i < kMotionTerms; ++i) {
    largest = greater(largest, __builtin_fabs(step[i]));
    change[i / 3][i % 3] = clamped(step[i], -kMostStepPixels, kMostStepPixels);
  }
  // The terms count places from the middle in sides, and the pose from the corner in pixels.
  for (double* row : change) {
    row[0] /= kSide;
    row[1] /= kSide;
    row[2] -= (row[0] + row[1]) * (kSide - 1) / 2;
  }
  for (double* row : pose.rows) {
    const double along_x = row[0], along_y = row[1];
    for (int j = 0; j < 3; ++j) row[j] -= along_x * change[0][j] + along_y * change[1][j];
  }
  return largest;
}

// Updates the pose, from the reference's pixels to the picture's, and the lighting. `rest` gets
// what neither explains.
void align(Aligner& aligner, const float* picture, int side, Affine& pose, CellPicture& rest) {
  const CellPicture* terms = aligner.model.terms;
  double step[kAffineTerms];
  for (int count = 0; count < kMostSteps; ++count) {
    warp(picture, side, pose, rest);
    subtract(aligner.reference, 1, rest);
    for (int i = 0; i < kLightTerms; ++i) {
      subtract(terms[kMotionTerms + i], aligner.lighting[i], rest);
    }

    float misfits[kCells], weights[kCells];
    cell_products(rest, rest, misfits);
    for (int cell = 0; cell < kCells; ++cell) misfits[cell] /= aligner.texture[cell];
    weigh_cells(aligner.prior, misfits, kToleratedMisfits * (median(misfits) + 1e-3f), weights);
    fit(aligner.model, rest, weights, aligner.damping, step);

    for (int i = 0; i < kLightTerms; ++i) aligner.lighting[i] += step[kMotionTerms + i];
    if (take_step(step, pose) < kTolerancePixels) break;
  }
  for (int i = 0; i < kAffineTerms; ++i) subtract(terms[i], step[i], rest);
}

}  // namespace
}  // namespace mecore::MECORE_TARGET
