// Histograms of gradient orientation, cell by cell: PHOG-WEE, HOG-TOP and HIGO-TOP.
//
// The gradient (right, down) comes from [-1 0 1] or the 3 x 3 Sobel masks. Its angle is
// atan2(down, right), modulo 360 or 180 degrees, and bin b covers [b, b + 1) / n_bins of that
// range. A voxel votes with its magnitude or with 1; a zero gradient casts no vote. The output is
// (cell, plane, bin).
//
// A stretch takes two passes: integers find each vote's bin, and then floats sum the weights.
#include "window.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// A lane adds this many votes as floats, which keeps their rounding near a millionth.
constexpr int kStretchLength = 128;
// With more bins, adding each vote to its bin beats trying every bin on a vector of votes.
constexpr int kMostMaskedBins = 3 * kFloats;

// The votes of a stretch in half of the lanes. Floats need two vectors, or parts, for those lanes.
struct Votes {
  I32 bins[2][kStretchLength];
  F32 weights[2][kStretchLength];
};

// Where interleaving twice takes the lanes of a group.
constexpr int group_lane(int half, int part, int float_lane) {
  return float_lane / 4 * kSegmentBytes + half * 8 + part * 4 + float_lane % 4;
}

// A direction in the first quarter of the circle.
struct Slope {
  int16_t run, rise;
};

// The flattest gradient at or past this angle. Integer gradients compare with it exactly as they
// would with the angle. It is found by halving in the Stern-Brocot tree of fractions.
Slope first_slope_from(double radians) {
  constexpr int kLargestComponent = 4 * 255;  // of a Sobel gradient
  const double tangent = __builtin_tan(radians);
  Slope flatter{1, 0}, steeper{0, 1};
  while (true) {
    const Slope between{int16_t(flatter.run + steeper.run), int16_t(flatter.rise + steeper.rise)};
    if (greater(between.run, between.rise) > kLargestComponent) return steeper;
    (between.rise >= tangent * between.run ? steeper : flatter) = between;
  }
}

// Each quarter of the circle is cut into equal sectors, so that a bin is 1, 2 or 4 sectors. A
// gradient is mirrored into the first quarter and compared with their borders, with no arctangent.
struct Sectors {
  explicit Sectors(Voting voting) : normals(voting.n_bins) {
    const int n_quarters = voting.full_circle ? 4 : 2;
    while ((voting.n_bins << bin_shift) % n_quarters) ++bin_shift;
    per_quarter = (voting.n_bins << bin_shift) / n_quarters;
    lower_start = voting.full_circle ? 2 * per_quarter : 0;
    for (int i = 1; i < per_quarter; ++i) {
      const Slope border = first_slope_from(kRightAngle * i / per_quarter);
      normals.part()[i] = interleave<0>(I16{} - border.rise, I16{} + border.run);
    }
  }

  static constexpr double kRightAngle = 1.5707963267948966;
  int bin_shift = 0;  // from a sector to its bin
  int16_t per_quarter, lower_start;
  // A gradient falls short of border i where its product with normal i is negative.
  Buffer<I16> normals;
};

struct Gradient {
  I16 right, up;
};

// In the lanes that interleave<kHalf> takes. `ring` is ordered as in codes.hpp.
template <bool kSobel, int kHalf>
MECORE_INLINE Gradient gradient_at(Voxels at, const Index* ring) {
  // factor * (neighbour i - the opposite neighbour)
  const auto across = [&](int i, int8_t factor) {
    const I16 factors = I16{} + int16_t(factor - 256 * factor);  // the bytes factor and -factor
    return multiply_pairs(interleave<kHalf>(at.grey(ring[i]), at.grey(ring[i ^ 4])), (I8)factors);
  };
  if constexpr (!kSobel) return {across(0, 1), across(2, 1)};
  const I16 falling = across(7, 1), rising = across(1, 1);
  return {across(0, 2) + falling + rising, across(2, 2) - falling + rising};
}

// A gradient, mirrored into the first quarter of the circle. The flags are -1 where they hold.
struct MirroredGradient {
  I16 run, rise;
  I16 in_lower_half, in_odd_quarter;
};

// It is zero in the lanes that are not `inside`.
MECORE_INLINE MirroredGradient mirror(Gradient gradient, I16 inside) {
  const auto [right, up] = gradient;
  // A gradient along an axis belongs to the quarter that starts there, so the other component's
  // sign breaks the ties. These are: up > (right < 0 ? -1 : 0), and right < (up < 0 ? 1 : 0).
  const I16 in_lower_half = up > (right >> 15);
  const I16 in_left_half = (I16)((U16)up >> 15) > right;
  const I16 run = (right < 0 ? -right : right) & inside;
  const I16 rise = (up < 0 ? -up : up) & inside;
  return {run, rise, in_lower_half, in_lower_half ^ in_left_half};
}

// Finds the bin and the weight of each vote in one half of the lanes. kPerQuarter is
// sectors.per_quarter where it is known in advance, and else 0.
template <bool kSobel, int kPerQuarter, int kHalf>
MECORE_APART void cast_votes(const Stretch stretch, Plane plane, const Sectors& sectors,
                             bool by_magnitude, Votes& __restrict votes) {
  constexpr int kRing[8][2] = {{0, 1},  {-1, 1}, {-1, 0}, {-1, -1},
                               {0, -1}, {1, -1}, {1, 0},  {1, 1}};  // (down, right)
  Index ring[8];
  for (int i = 0; i < 8; ++i) {
    const auto [down, right] = kRing[i];
    ring[i] = stretch.offset({down * plane.down.t + right * plane.right.t,
                              down * plane.down.y + right * plane.right.y,
                              down * plane.down.x + right * plane.right.x});
  }
  const int16_t per_quarter = kPerQuarter ? kPerQuarter : sectors.per_quarter;
  const int16_t lower_start = sectors.lower_start;
  const int bin_shift = kPerQuarter ? 0 : sectors.bin_shift;
  const I16* normals = sectors.normals.part();

  // Each gradient is taken a turn early, because the steps of a vote form one long chain of waits.
  Gradient next = gradient_at<kSobel, kHalf>(stretch.voxels(0), ring);
  for (int i = 0; i < stretch.count; ++i) {
    const I16 inside = (I16)interleave<kHalf>(stretch.inside(i), stretch.inside(i));
    const auto [run, rise, in_lower_half, in_odd_quarter] = mirror(next, inside);
    next = gradient_at<kSobel, kHalf>(stretch.voxels(lesser(i + 1, stretch.count - 1)), ring);
    const I16 pairs[2] = {interleave<0>(run, rise), interleave<1>(run, rise)};

    MECORE_UNROLL
    for (int part = 0; part < 2; ++part) {
      const F32 square = to_float(multiply_pairs(pairs[part], pairs[part]));
      votes.weights[part][i] = by_magnitude ? square_root(square) : lesser<F32>(square, F32{} + 1);
    }

    // Each border that the mirrored gradient falls short of adds -1. Only the diagonal can be met
    // exactly, and it belongs to the sector that starts there.
    I16 short_of{};
    for (int border = 1; border < per_quarter; ++border) {
      if (2 * border == per_quarter) {
        short_of += run > rise + in_odd_quarter;
      } else {
        short_of += join_signs(multiply_pairs(pairs[0], normals[border]),
                               multiply_pairs(pairs[1], normals[border]));
      }
    }
    // Sectors are counted from the middle of the half circle: backwards in an even quarter, and
    // forwards in an odd one, where the XOR gives -short_of.
    const I16 middle = (in_lower_half & lower_start) + per_quarter;
    const I16 sector = middle + ((short_of - 1) ^ in_odd_quarter);
    votes.bins[0][i] = (I32)interleave<0>(sector >> bin_shift, I16{});
    votes.bins[1][i] = (I32)interleave<1>(sector >> bin_shift, I16{});
  }
}

using VoteCaster = decltype(&cast_votes<false, 0, 0>);

// The default numbers of bins get loops of their own.
template <int kHalf>
VoteCaster vote_caster(Voting voting, const Sectors& sectors) {
  const int per_quarter = sectors.bin_shift == 0 ? sectors.per_quarter : 0;
  if (voting.sobel) {
    return per_quarter == 3 ? cast_votes<true, 3, kHalf> : cast_votes<true, 0, kHalf>;
  }
  return per_quarter == 2 ? cast_votes<false, 2, kHalf> : cast_votes<false, 0, kHalf>;
}

// Adds a vector of votes to 4 * kFours bins from first_bin on, which is a multiple of 4: to each of
// them, but times 0 in all except a vote's own. Only the votes for later bins keep their weight.
template <int kFours, bool kAreLast>
MECORE_INLINE void add_votes(I32 bins, F32& weights, int first_bin, F32 sums[4 * kFours]) {
  F32 rest = weights, in_four[kFours];
  MECORE_UNROLL
  for (int four = 0; four < kFours; ++four) {
    const bool is_last = kAreLast && four == kFours - 1;
    const I32 later = is_last ? I32{} : (I32)rest & (bins > first_bin + 4 * four + 3);
    in_four[four] = (F32)((I32)rest ^ later);
    rest = (F32)later;
  }
  if (!kAreLast) weights = rest;
  MECORE_UNROLL
  for (int place = 0; place < 4; ++place) {
    const F32 factor = one_where(bins, place);
    MECORE_UNROLL
    for (int four = 0; four < kFours; ++four) {
      sums[4 * four + place] = add_exact_product(in_four[four], factor, sums[4 * four + place]);
    }
  }
}

// add_votes for all the votes. `out` is (bin, part).
template <int kFours, bool kAreLast>
MECORE_APART void sum_some_bins(Votes& votes, int n_votes, int first_bin, F32 (*out)[2]) {
  // Fewer than eight sums would wait for their own last additions.
  constexpr int kPartsAtOnce = kFours == 1 ? 2 : 1;
  for (int first = 0; first < 2; first += kPartsAtOnce) {
    F32 sums[kPartsAtOnce][4 * kFours] = {};
    for (int i = 0; i < n_votes; ++i) {
      MECORE_UNROLL
      for (int j = 0; j < kPartsAtOnce; ++j) {
        add_votes<kFours, kAreLast>(in_register(votes.bins[first + j][i]),
                                    votes.weights[first + j][i], first_bin, sums[j]);
      }
    }
    MECORE_UNROLL
    for (int j = 0; j < kPartsAtOnce; ++j) {
      MECORE_UNROLL
      for (int own = 0; own < 4 * kFours; ++own) out[first_bin + own][first + j] = sums[j][own];
    }
  }
}

// Sums each lane's votes into sums[bin][part], in their order, so both routes give the same bits.
void sum_votes(Votes& votes, int n_votes, int n_bins, F32 (*sums)[2]) {
  if (n_bins <= kMostMaskedBins) {
    constexpr int kMostFours = kBytes == 64 ? 3 : 2;  // as many as there are registers for
    int bin = 0;
    for (; n_bins - bin > 4 * kMostFours; bin += 4 * kMostFours) {
      sum_some_bins<kMostFours, false>(votes, n_votes, bin, sums);
    }
    if (n_bins - bin > 8) return sum_some_bins<3, true>(votes, n_votes, bin, sums);
    if (n_bins - bin > 4) return sum_some_bins<2, true>(votes, n_votes, bin, sums);
    return sum_some_bins<1, true>(votes, n_votes, bin, sums);
  }
  std::memset(sums, 0, n_bins * sizeof *sums);
  for (int part = 0; part < 2; ++part) {
    const auto* bin = reinterpret_cast<const uint32_t*>(votes.bins[part]);
    const auto* weight = reinterpret_cast<const float*>(votes.weights[part]);
    auto* tables = reinterpret_cast<float*>(&sums[0][part]);
    for (int i = 0; i < n_votes * kFloats; i += kFloats) {
      MECORE_UNROLL
      for (int lane = 0; lane < kFloats; ++lane) {
        tables[Index{bin[i + lane]} * 2 * kFloats + lane] += weight[i + lane];
      }
    }
  }
}

// Moves each lane's totals, which are (plane, half, bin, part, float lane), to its cell.
void empty_lanes(double* total, const BlockGroup& group, int n_planes, int n_bins, double* out) {
  for (int plane = 0; plane < n_planes; ++plane) {
    for (int half = 0; half < 2; ++half) {
      for (int bin = 0; bin < n_bins; ++bin) {
        for (int i = 0; i < 2 * kFloats; ++i, ++total) {
          const Block& block = group.blocks[group_lane(half, i / kFloats, i % kFloats)];
          out[(block.cell * n_planes + plane) * n_bins + bin] += *total;
          *total = 0;
        }
      }
    }
  }
}

}  // namespace

void gradient_histograms(Clip clip, Cells cells, const Plane* planes, int n_planes, Voting voting,
                         double* out, int n_threads) {
  const int n_bins = voting.n_bins;
  const Index cell_size = Index{n_planes} * n_bins;
  std::memset(out, 0, volume(cells.grid) * cell_size * sizeof(double));
  const Sectors sectors(voting);
  const VoteCaster casters[2] = {vote_caster<0>(voting, sectors), vote_caster<1>(voting, sectors)};

  const BlockPlan plan(clip.shape, cells, n_threads);
  const Walk walk(clip, plan, Levels::kGrey, kStretchLength);
  const Buffer<Votes> all_votes(1, plan.n_threads(), Contents::kAnything);
  const Buffer<F32[2]> stretch_sums(round_up(n_bins, 4), plan.n_threads());
  // Adding floats in doubles is exact up to 2^30, so the order of the tasks does not matter.
  const Buffer<double> lane_sums(cell_size * kBytes, plan.n_threads());

  Lock out_lock;
  plan.for_each_task([&](const BlockGroup& group, auto for_each_span, int thread) {
    Votes& votes = *all_votes.part(thread);
    F32(*sums)[2] = stretch_sums.part(thread);
    const auto add_stretch = [&](const Stretch& stretch) {
      double* totals = lane_sums.part(thread);
      for (int plane = 0; plane < n_planes; ++plane) {
        for (const VoteCaster cast_half : casters) {
          cast_half(stretch, planes[plane], sectors, voting.by_magnitude, votes);
          sum_votes(votes, stretch.count, n_bins, sums);
          const auto* added = reinterpret_cast<const float*>(sums);
          for (int i = 0; i < n_bins * 2 * kFloats; ++i) totals[i] += added[i];
          totals += n_bins * 2 * kFloats;
        }
      }
    };
    for_each_span([&](Span span) { walk.over(group, span, thread, add_stretch); });

    out_lock.while_held([&] { empty_lanes(lane_sums.part(thread), group, n_planes, n_bins, out); });
  });
}

}  // namespace mecore::MECORE_TARGET
