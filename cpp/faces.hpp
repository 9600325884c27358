// What aligning a face keeps from one frame to the next. Plain data only, as in kernels.hpp.
#pragma once

namespace mecore::faces {

// A face is aligned at kSide x kSide pixels, in square cells.
constexpr int kSide = 64, kPixels = kSide * kSide;
constexpr int kCellSide = 8, kCellsAcross = kSide / kCellSide;
constexpr int kCells = kCellsAcross * kCellsAcross, kCellPixels = kCellSide * kCellSide;

// Holds the first pixel of every cell, then the second, and so on. A sum over each cell is then a
// sum of vectors, which runs in one order on every target.
struct alignas(64) CellPicture {
  float values[kPixels];
};

// How a picture changes by each of some terms, and their products within each cell.
template <int kTerms>
struct LinearModel {
  CellPicture terms[kTerms];
  float products[kTerms][kTerms][kCells];  // the lower triangle
};

constexpr int kMotionTerms = 6, kLightTerms = 4, kAffineTerms = kMotionTerms + kLightTerms;

struct Aligner {
  CellPicture reference;
  LinearModel<kAffineTerms> model;
  float texture[kCells], prior[kCells];
  double damping[kAffineTerms];
  // Gains in percent: along x, along y and overall. Then an offset in grey levels.
  double lighting[kLightTerms];
};

constexpr int kRigidTerms = 4, kMovingParts = 9;

struct RigidFit {
  LinearModel<kRigidTerms + 2 * kMovingParts> model;
  CellPicture by_stretch, by_shear;
  float prior[kCells];
};

// The two upper rows of a 3 x 3 matrix, which acts on (x, y, 1).
struct Affine {
  double rows[2][3];
};

// A head that is followed from a reference frame.
struct Head {
  Aligner aligner;
  RigidFit rigid_fit;
  Affine reference_placement;  // from the crop, whose edges are 0 and 1, to the frame's pixels
  Affine motion;               // the aligner's since the reference, in the reference's crop
  double spread;               // the standard deviation of the reference's grey levels
};

}  // namespace mecore::faces
