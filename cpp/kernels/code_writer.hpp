// Writes the codes (codes.hpp) of a stretch into the batches of their histograms.
//
// A code that comes of comparisons is written as slices, unless a table is to count it. A code that
// comes of arithmetic is written as it is.
#pragma once

#include "codes.hpp"
#include "counting.hpp"
#include "tables.hpp"

namespace mecore::MECORE_TARGET {
namespace {

using DirectionBins = Bins<6, Binning::kDirection>;

// Where a code finds its voxels in the present frame of the window.
struct Offsets {
  Offsets(const Code& code, const Stretch& stretch) : centre(stretch.offset(code.centre)) {
    for (int i = 0; i < code.n_neighbours; ++i) {
      ring[i] = stretch.offset(code.neighbours[i].steps[0]);
      is_interpolated |= code.neighbours[i].n_taps > 1;
    }
  }

  Index ring[8] = {}, centre;
  bool is_interpolated = false;
};

// The codes that wait to be counted, and the counts so far.
struct Histogram {
  template <class B>
  auto& counters() {
    if constexpr (B::kSliced) {
      return slice_counters;
    } else {
      return tables;
    }
  }

  Batch batch;
  union {
    SliceCounters slice_counters;
    LaneTables tables;
  };
  Offsets offsets;  // in a code's first histogram
  bool by_table;
  int n_tabled;  // how much of the batch the tables hold already
};

// A time gradient's notes for each octet of a span, in each frame of its step.
struct SpanNotes {
  LaplacianNotes* notes;
  Index n_octets;
};

// Writes the code make(voxels, i) of each position i. Lanes that lack a position get code 0, and so
// do the positions that fill up the last octet.
template <class Make>
MECORE_APART void write_each(const Stretch stretch, const Make make, U8* __restrict codes) {
  MECORE_UNROLL
  for (int i = 1; i < 8; ++i) codes[8 * stretch.n_octets() - i] = U8{};
  for (int i = 0; i < stretch.count; ++i) codes[i] = make(stretch.voxels(i), i) & stretch.inside(i);
}

// Calls make(octet, i, slices) for each octet i.
template <class Make>
MECORE_APART void write_octets(const Stretch stretch, const Make make, U8* __restrict slices) {
  for (int i = 0; i < stretch.n_octets(); ++i) make(Octet(stretch, i), i, slices + 8 * i);
}

class CodeWriter {
 public:
  // The batches of all the histograms have room for the stretch from `start` on.
  CodeWriter(const Stretch& stretch, Histogram* histograms, int start, SpanNotes notes)
      : stretch_(stretch), histograms_(histograms), start_(start), notes_(notes) {}

  // `own` are the code's histograms.
  void write(const Code& code, Histogram* own) const {
    if (stretch_.first_octet == 0) own->offsets = Offsets(code, stretch_);
    switch (code.kind) {
      case CodeKind::kCompare:
      case CodeKind::kUniform:
        if (own->offsets.is_interpolated) return write_interpolated(code, *own);
        return write_comparisons(code.n_neighbours, *own);
      case CodeKind::kDirection:
        return write_directions(*own);
      case CodeKind::kLateFusion:
        return write_late_fusion(own[0], own[1]);
      case CodeKind::kEarlyFusion:
        return write_early_fusion(*own);
      case CodeKind::kTimeGradient:
        return write_time_gradients(code.centre.t, *own);
      case CodeKind::kOctant:
        return write_octants(*own);
    }
  }

 private:
  U8* place_in(Histogram& histogram) const { return histogram.batch.vectors + start_; }

  template <class Make>
  void as_codes(Histogram& histogram, Make make) const {
    histogram.batch.is_sliced = false;
    write_each(stretch_, make, place_in(histogram));
  }

  template <class Make>
  void as_slices(Histogram& histogram, Make make) const {
    histogram.batch.is_sliced = true;
    write_octets(stretch_, make, place_in(histogram));
  }

  void write_comparisons(int n_neighbours, Histogram& histogram) const {
    const Index* ring = histogram.offsets.ring;
    const Index centre = histogram.offsets.centre;
    if (histogram.by_table) {
      return as_codes(histogram, [=](Voxels at, int) { return compare_code(at, ring, centre); });
    }
    if (n_neighbours == 8) return write_compared_slices<8>(histogram);
    if (n_neighbours == 4) return write_compared_slices<4>(histogram);
    write_compared_slices<2>(histogram);
  }

  template <int kNeighbours>
  void write_compared_slices(Histogram& histogram) const {
    const Offsets& offsets = histogram.offsets;
    as_slices(histogram, [&](const Octet& octet, int, U8* slices) {
      compare_slices<Comparison::kAtLeast, kNeighbours>(octet, offsets.ring, offsets.centre,
                                                        slices);
    });
  }

  void write_interpolated(const Code& code, Histogram& histogram) const {
    Index taps[8][4];
    for (int i = 0; i < code.n_neighbours; ++i) {
      for (int tap = 0; tap < 4; ++tap) {
        taps[i][tap] = stretch_.offset(code.neighbours[i].steps[tap]);
      }
    }
    const Index centre = histogram.offsets.centre;
    as_codes(histogram,
             [&](Voxels at, int) { return interpolated_code(at, code, taps, at.level(centre)); });
  }

  // Tables keep the scalar units busy, and direction codes the vector units. So while a stretch's
  // directions are found, an earlier histogram's codes of the same stretch go into its tables.
  void write_directions(Histogram& histogram) const {
    const Index* ring = histogram.offsets.ring;
    for (Histogram* earlier = histograms_; earlier < &histogram; ++earlier) {
      if (!earlier->by_table || earlier->n_tabled != start_) continue;
      const U8* codes = place_in(*earlier);
      as_codes(histogram, [=](Voxels at, int i) {
        earlier->tables.count(codes + i);
        return direction_code(at, ring);
      });
      const int length = 8 * stretch_.n_octets();
      for (int i = stretch_.count; i < length; ++i) earlier->tables.count(codes + i);
      earlier->n_tabled += length;
      return;
    }
    as_codes(histogram, [=](Voxels at, int) { return direction_code(at, ring); });
  }

  // The intensities need the directions as slices, which are kept unless a table is to count them.
  void write_late_fusion(Histogram& directions, Histogram& intensities) const {
    write_directions(directions);
    directions.batch.is_sliced = DirectionBins::kSliced;
    const Index* ring = directions.offsets.ring;
    U8* codes = place_in(directions);
    as_slices(intensities, [=](const Octet& octet, int i, U8* slices) {
      U8 not_kept[6];
      U8* direction_slices = DirectionBins::kSliced ? codes + 8 * i : not_kept;
      transpose_bits<6>(codes + 8 * i, direction_slices);
      intensity_slices(octet, ring, direction_slices, slices);
    });
  }

  // 4 * direction + intensity.
  void write_early_fusion(Histogram& histogram) const {
    write_directions(histogram);
    const Index* ring = histogram.offsets.ring;
    as_slices(histogram, [=](const Octet& octet, int, U8* slices) {
      transpose_bits<6>(slices, slices + 2);
      intensity_slices(octet, ring, slices + 2, slices);
      if constexpr (!Bins<8>::kSliced) transpose_bits<8>(slices, slices);  // tables take codes
    });
  }

  // The notes of the present frame are left from `step` frames ago, except in a span's first ones.
  void write_time_gradients(Index step, Histogram& histogram) const {
    const Index* ring = histogram.offsets.ring;
    const Index future = histogram.offsets.centre;
    LaplacianNotes* notes =
        notes_.notes + stretch_.n_earlier_frames % step * notes_.n_octets + stretch_.first_octet;
    if (stretch_.n_earlier_frames < step) {
      const Index past = stretch_.offset({-step, 0, 0});
      for (int i = 0; i < stretch_.n_octets(); ++i) {
        notes[i] = LaplacianNotes();
        note_laplacians(Octet(stretch_, i), ring, past, notes[i]);
        note_laplacians(Octet(stretch_, i), ring, 0, notes[i]);
      }
    }
    as_slices(histogram, [=](const Octet& octet, int i, U8* slices) {
      gradient_slices(octet, ring, future, notes[i], slices);
    });
  }

  void write_octants(Histogram& histogram) const {
    const Index* ring = histogram.offsets.ring;
    as_slices(histogram,
              [=](const Octet& octet, int, U8* slices) { octant_slices(octet, ring, slices); });
  }

  const Stretch& stretch_;
  Histogram* histograms_;
  int start_;
  SpanNotes notes_;
};

}  // namespace
}  // namespace mecore::MECORE_TARGET
