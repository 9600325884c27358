// Least squares on a small picture, in which each cell has a weight of its own.
#pragma once

#include "target.hpp"

namespace mecore::MECORE_TARGET {
namespace {

using namespace faces;

// The column and the row of a CellPicture's value.
constexpr int column_of(int i) { return i % kCellsAcross * kCellSide + i / kCells % kCellSide; }
constexpr int row_of(int i) {
  return i % kCells / kCellsAcross * kCellSide + i / kCells / kCellSide;
}

// From the middle of the picture, in sides.
constexpr float from_middle(int pixel) { return (pixel - (kSide - 1) / 2.0f) / kSide; }

// `stride` is the distance between the rows of the other picture.
void to_cells(const float* __restrict picture, int stride, CellPicture& out) {
  for (int i = 0; i < kPixels; ++i) out.values[i] = picture[row_of(i) * stride + column_of(i)];
}

void to_rows(const CellPicture& picture, float* __restrict out) {
  for (int y = 0; y < kSide; ++y) {
    const float* row =
        picture.values + y % kCellSide * kCellSide * kCells + y / kCellSide * kCellsAcross;
    for (int x = 0; x < kSide; ++x)
      out[y * kSide + x] = row[x % kCellSide * kCells + x / kCellSide];
  }
}

void subtract(const CellPicture& __restrict picture, float factor, CellPicture& __restrict rest) {
  for (int i = 0; i < kPixels; ++i) rest.values[i] -= factor * picture.values[i];
}

// The sum of a * b in each cell.
void cell_products(const CellPicture& a, const CellPicture& b, float out[kCells]) {
  float sums[kCells] = {};
  for (int i = 0; i < kPixels; i += kCells) {
    for (int cell = 0; cell < kCells; ++cell) sums[cell] += a.values[i + cell] * b.values[i + cell];
  }
  std::memcpy(out, sums, sizeof sums);
}

// The mean in each cell of a picture in rows, whose values are first raised to `least`.
void cell_means(const float* picture, float least, float out[kCells]) {
  for (int cell = 0; cell < kCells; ++cell) out[cell] = 0;
  for (int i = 0; i < kPixels; ++i) {
    out[i % kCells] += greater(picture[row_of(i) * kSide + column_of(i)], least) / kCellPixels;
  }
}

double weighted_sum(const float weights[kCells], const float values[kCells]) {
  constexpr int kLanes = 8;
  float lanes[kLanes] = {};
  for (int cell = 0; cell < kCells; cell += kLanes) {
    for (int i = 0; i < kLanes; ++i) lanes[i] += weights[cell + i] * values[cell + i];
  }
  double sum = 0;
  for (const float lane : lanes) sum += lane;
  return sum;
}

// The upper of the two middle values, which must not be negative.
float median(const float values[kCells]) {
  float found = 0;
  for (int i = 0; i < kCells; ++i) {
    int n_below = 0;
    for (int j = 0; j < kCells; ++j) n_below += values[j] < values[i];
    if (n_below <= kCells / 2) found = greater(found, values[i]);
  }
  return found;
}

// A cell whose misfit is `tolerance` keeps a quarter of its prior weight.
void weigh_cells(const float prior[kCells], const float misfits[kCells], float tolerance,
                 float weights[kCells]) {
  for (int cell = 0; cell < kCells; ++cell) {
    const float excess = 1 + misfits[cell] / tolerance;
    weights[cell] = prior[cell] / (excess * excess);
  }
}

// Once the terms are in place.
template <int kTerms>
void multiply_terms(LinearModel<kTerms>& model) {
  for (int i = 0; i < kTerms; ++i) {
    for (int j = 0; j <= i; ++j)
      cell_products(model.terms[i], model.terms[j], model.products[i][j]);
  }
}

// How much of each term explains `picture` best. `damping` holds each amount towards zero.
template <int kTerms>
void fit(const LinearModel<kTerms>& model, const CellPicture& picture, const float weights[kCells],
         const double damping[kTerms], double amounts[kTerms]) {
  double matrix[kTerms][kTerms];
  for (int i = 0; i < kTerms; ++i) {
    for (int j = 0; j <= i; ++j) {
      matrix[i][j] = matrix[j][i] = weighted_sum(weights, model.products[i][j]);
    }
    matrix[i][i] += damping[i];
    float products[kCells];
    cell_products(model.terms[i], picture, products);
    amounts[i] = weighted_sum(weights, products);
  }

  // Gauss-Jordan, which a positive definite matrix allows without pivoting.
  for (int i = 0; i < kTerms; ++i) {
    for (int row = 0; row < kTerms; ++row) {
      if (row == i) continue;
      const double factor = matrix[row][i] / matrix[i][i];
      for (int j = 0; j < kTerms; ++j) matrix[row][j] -= factor * matrix[i][j];
      amounts[row] -= factor * amounts[i];
    }
  }
  for (int i = 0; i < kTerms; ++i) amounts[i] /= matrix[i][i];
}

}  // namespace
}  // namespace mecore::MECORE_TARGET
