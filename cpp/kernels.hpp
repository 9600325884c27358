// What the kernels take and give. Each source in kernels/ is compiled once for every instruction
// set, and opens with the definition of what it computes.
//
// Plain data only: the linker could hand a wide target's copy of an inline function to a narrow
// target's code.
#pragma once

#include <cstddef>
#include <cstdint>

#include "faces.hpp"

namespace mecore {

using Index = std::ptrdiff_t;

// A size, a position or a step along (frame, row, column).
struct Axes {
  Index t, y, x;
};

// Grey levels in C order.
struct Clip {
  const uint8_t* data;
  Axes shape;
};

// Leaves out `margin` voxels at both ends of each axis. Position p of the n that remain belongs to
// cell p * grid / n.
struct Cells {
  Axes margin, grid;
};

enum class CodeKind {
  kCompare,       // bit i: neighbour i >= centre
  kUniform,       // the same, with one shared bin for the codes that are not uniform
  kDirection,     // 64 bins
  kLateFusion,    // 64 direction bins, then 4 intensity bins
  kEarlyFusion,   // 256 bins: 4 * direction + intensity
  kTimeGradient,  // 4 bins
  kOctant,        // 8 bins of gradient orientation
};

// A neighbour is one voxel, or the weighted mean of four.
struct Neighbour {
  int n_taps;
  Axes steps[4];
  int32_t weights[4];
};

struct Code {
  CodeKind kind;
  Axes centre;  // for kTimeGradient, the step to the next frame
  int n_neighbours;
  Neighbour neighbours[8];
};

// Whole numbers (uint32), the same as floats, or floats that sum to 1 in each histogram.
enum class Tally { kCounts, kFloatCounts, kShares };

// A plane in which gradients are taken, as one step to the right and one down.
struct Plane {
  Axes right, down;
};

struct Voting {
  int n_bins;
  bool full_circle, sobel, by_magnitude;
};

// Filters of one size. A separable filter is its t, y and x vectors end to end; any other covers
// one frame, in C order.
struct Filters {
  const float* weights;
  Index count;
  Axes size;
  bool separable;
};

// Blocks that start at multiples of `stride`, and lie inside a map of this `shape`.
struct BlockGrid {
  Axes shape, block, stride, counts;
};

enum class Measure { kDot, kSquaredDistance, kChiSquared, kIntersection };
enum class Element { kUint8, kUint16, kFloat32, kFloat64 };

struct Matrix {
  const void* data;
  Index rows, columns;
};

// Some rows of a table of floats or doubles.
struct TableRows {
  Matrix table;
  Element element;
  const Index* rows;
  Index count;
};

// Joint sparse selection on centred features Z. The arrays are of one `element`.
struct GroupLasso {
  Element element;
  Axes shape;  // (cells, classes, bins)
  Index n_clips;
  const void* features;                   // Z: (cells, clips, bins)
  const void* scatter;                    // Z^T Z: (cells, bins, bins); null to work from Z
  const void *correlation, *class_means;  // of the `shape`
  bool groups_are_bins;                   // or else cells
  double theta1, delta, strength, tolerance;
  Index max_steps;
};

// Two-class machines on one kernel. Side s of machine m is the training clips from
// members[starts[2 * m + s]] up to the next start.
struct Machines {
  const Index *members, *starts;
  Index count;
};

// Of all machines, for each of several values of C.
struct Solutions {
  double* coefficients;  // (solutions, members)
  double* thresholds;    // (solutions, machines)
  Index count;
};

// A kernel that may run for long calls this now and then. It throws to stop the kernel.
using Poll = void();

// One plane of a decoded picture. `weight` is what a level of it adds to the grey.
struct VideoPlane {
  const uint8_t* data;
  Index rows, columns, stride;
  float weight;
};

// The signatures. A target declares its kernels through these, so that the two cannot differ.
using CodeBins = int(const Code& code);
using CodeHistograms = void(Clip clip, Cells cells, const Code* codes, int n_codes, Tally tally,
                            void* out, int n_threads);
using GradientHistograms = void(Clip clip, Cells cells, const Plane* planes, int n_planes,
                                Voting voting, double* out, int n_threads);
using GaborSums = void(Clip padded, Axes grid, const float* taps, Index n_filters, Index n_taps,
                       double* out, int n_threads);
using Convolve = void(Clip clip, Filters filters, float* out, int n_threads);
using BinaryCodes = void(Clip clip, Filters first, Filters second, const float* thresholds,
                         uint8_t* out, int n_threads);
using ModeCovariances = void(const float* map, Axes shape, Axes patch, double* const out[3]);
using Squeeze = void(Clip codes, int n_bits, float* out);
using GateBits = void(uint8_t* codes, Axes shape, int n_bits, const float* gates);
using BlockCounts = void(const uint8_t* maps, BlockGrid grid, const float* openness, Index first,
                         Index end, int n_bits, float root_scale, uint16_t* out);
using Pairwise = void(Matrix a, Matrix b, Element element, Measure measure, double* out,
                      int n_threads);
using ScatterProduct = void(const void* features, Axes shape, const void* weights, Index n_classes,
                            Element element, void* out);
using CellSums = void(TableRows from, Axes shape, const void* factors, void* sums, double* squares);
using TakeColumns = void(TableRows from, const Index* columns, Index n_blocks, Index width,
                         const void* origins, const void* factors, void* out);
using SolveGroupLasso = Index(GroupLasso problem, void* weights, double* separation_gradient,
                              Poll* poll);
using RecentreSvms = void(Matrix kernel, const Index* subjects, Index n_subjects, Machines machines,
                          Solutions solutions);
using SvmMargins = void(Matrix kernel, Machines machines, Solutions solutions, double* out);
using ToGrey = void(const void* pixels, Element element, Index count, int n_channels, double low,
                    double scale, uint8_t* out);
using PlanesToGrey = void(VideoPlane luma, VideoPlane blue, VideoPlane red, float offset,
                          uint8_t* out);
using MixFrames = void(Clip clip, const float* weights, Index n_out, uint8_t* out, int n_threads);
using Magnify = void(Clip clip, const float* gains, int n_levels, float fast_rate, float slow_rate,
                     float* means, bool first, uint8_t* out);

using AlignToFirst = void(const uint8_t* pictures, Index count, const float* weight,
                          faces::Affine* poses, float* misfits);
using TakeReference = void(Clip frame, faces::Affine placement, const float* weight,
                           faces::Head* head);
using FollowHead = void(Clip frame, faces::Head* head, faces::Affine* placement, float* misfit);
using Resample = void(Clip frame, faces::Affine pose, Axes shape, Element element, void* out);

struct Kernels {
  const char* name;
  CodeBins* code_bins;
  CodeHistograms* code_histograms;
  GradientHistograms* gradient_histograms;
  GaborSums* gabor_sums;
  Convolve* convolve;
  BinaryCodes* binary_codes;
  ModeCovariances* mode_covariances;
  Squeeze* squeeze;
  GateBits* gate_bits;
  BlockCounts* block_counts;
  Pairwise* pairwise;
  CellSums* cell_sums;
  TakeColumns* take_columns;
  SolveGroupLasso* solve_group_lasso;
  RecentreSvms* recentre_svms;
  SvmMargins* svm_margins;
  ToGrey* to_grey;
  PlanesToGrey* planes_to_grey;
  MixFrames* mix_frames;
  Magnify* magnify;
  AlignToFirst* align_to_first;
  TakeReference* take_reference;
  FollowHead* follow_head;
  Resample* resample;
};

}  // namespace mecore
