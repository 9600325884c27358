// Histograms of local codes (codes.hpp), cell by cell: Enhanced LCBP, ILDNP, LBP-TOP, LBP-SIP and
// the default HIGO-TOP.
//
// Cells come in C order, and each holds the histograms of `codes` end to end.
#include "codes.hpp"
#include "counting.hpp"
#include "tables.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// All codes are made for this many positions at a time, while their voxels are in the first cache.
constexpr int kStretchLength = 128;

using DirectionBins = Bins<6, Binning::kDirection>;

constexpr bool kHasTables = kMostSlicedBins < 256;

// The codes that wait to be counted, and the counts so far.
struct Histogram {
  template <class B>
  auto& counters() {
    if constexpr (B::kSliced) {
      return by_slices;
    } else {
      return tables;
    }
  }

  Batch batch;
  union {
    SliceCounters by_slices;
    LaneTables tables;
  };
  bool by_table;
  int n_tabled;  // how much of the batch the tables hold already
};

// Calls use(bins) with the Bins of each histogram that a code fills.
template <class Use>
void with_bins(const Code& code, Use use) {
  switch (code.kind) {
    case CodeKind::kUniform:
      if (code.n_neighbours == 8) return use(Bins<8, Binning::kUniform>{});
      if (code.n_neighbours == 4) return use(Bins<4, Binning::kUniform>{});
      return use(Bins<2>{});
    case CodeKind::kCompare:
      if (code.n_neighbours == 8) return use(Bins<8>{});
      if (code.n_neighbours == 4) return use(Bins<4>{});
      return use(Bins<2>{});
    case CodeKind::kDirection:
      return use(DirectionBins{});
    case CodeKind::kLateFusion:
      use(DirectionBins{});
      return use(Bins<2>{});
    case CodeKind::kEarlyFusion:
      return use(Bins<8>{});
    case CodeKind::kTimeGradient:
      return use(Bins<2>{});
    case CodeKind::kOctant:
      return use(Bins<4, Binning::kOctant>{});
  }
}

bool is_interpolated(const Code& code) {
  for (int i = 0; i < code.n_neighbours; ++i) {
    if (code.neighbours[i].n_taps > 1) return true;
  }
  return false;
}

// Writes the code make(voxels, i) of each position i. Lanes that lack a position get code 0.
template <class Make>
MECORE_APART void write_codes(const Stretch stretch, const Make make, U8* __restrict codes) {
  for (int i = 0; i < stretch.count; ++i) codes[i] = make(stretch.voxels(i), i) & stretch.inside(i);
}

// Calls make(octet, index, slices) for each octet.
template <class Make>
MECORE_APART void write_slices(const Stretch stretch, const Make make, U8* __restrict slices) {
  for (int i = 0; i < stretch.count / 8; ++i) make(Octet(stretch, i), i, slices + 8 * i);
}

// Counts the codes of one group of blocks.
class GroupCounter {
 public:
  // A time gradient needs notes for each octet of a span, in each frame of its step.
  GroupCounter(const Code* codes, int n_codes, Histogram* histograms, BatchMasks& masks,
               LaplacianNotes* notes, Index span_octets)
      : codes_(codes),
        n_codes_(n_codes),
        histograms_(histograms),
        masks_(masks),
        notes_(notes),
        span_octets_(span_octets) {
    for_each_histogram([](auto bins, Histogram& histogram) {
      using B = decltype(bins);
      histogram.counters<B>().template clear<B>();
      histogram.by_table = !B::kSliced;
      histogram.n_tabled = 0;
    });
  }

  void add(Stretch stretch) {
    stretch.count = round_up(stretch.count, 8);
    while (stretch.count > 0) {
      Stretch fitting = stretch;
      fitting.count = lesser(stretch.count, kBatchLength - n_waiting_);
      Histogram* next = histograms_;
      for (int i = 0; i < n_codes_; ++i) {
        make_codes(codes_[i], fitting, next);
        with_bins(codes_[i], [&](auto) { ++next; });
      }
      stretch.drop(fitting.count);
      n_waiting_ += fitting.count;
      if (n_waiting_ == kBatchLength) count_waiting();
    }
  }

  void count_waiting() {
    for_each_histogram([&](auto bins, Histogram& histogram) {
      using B = decltype(bins);
      if constexpr (B::kSliced) {
        histogram.by_slices.count<B>(histogram.batch, n_waiting_, masks_);
      } else {
        for (int i = histogram.n_tabled; i < n_waiting_; ++i) {
          histogram.tables.count(histogram.batch.vectors + i);
        }
        histogram.n_tabled = 0;
      }
    });
    n_counted_ += n_waiting_;
    n_waiting_ = 0;
  }

  // Adds each lane to its cell's histograms. n_voxels[lane] of its codes were those of voxels, and
  // the others zeros.
  void add_to(uint32_t* totals, Index cell_size, const BlockGroup& group, const Index* n_voxels) {
    uint32_t* of_lane[kBytes];
    for (int lane = 0; lane < group.n_blocks; ++lane) {
      of_lane[lane] = totals + group.blocks[lane].cell * cell_size;
    }
    for_each_histogram([&](auto bins, Histogram& histogram) {
      using B = decltype(bins);
      histogram.counters<B>().template add_to<B>(of_lane, group.n_blocks);
      for (int lane = 0; lane < group.n_blocks; ++lane) {
        if (B::kFirstCode == 0) of_lane[lane][0] -= n_counted_ - n_voxels[lane];
        of_lane[lane] += B::kCount;
      }
    });
  }

 private:
  template <class Use>
  void for_each_histogram(Use use) {
    Histogram* next = histograms_;
    for (int i = 0; i < n_codes_; ++i) with_bins(codes_[i], [&](auto bins) { use(bins, *next++); });
  }

  // Puts the stretch's codes in the batches of the code's histograms, which start at this one.
  void make_codes(const Code& code, const Stretch& stretch, Histogram* histogram) {
    Index ring[8] = {};
    for (int i = 0; i < code.n_neighbours; ++i)
      ring[i] = stretch.offset(code.neighbours[i].steps[0]);
    const Index centre = stretch.offset(code.centre);
    const auto as_codes = [&](Histogram* to, auto make) {
      to->batch.is_sliced = false;
      write_codes(stretch, make, to->batch.vectors + n_waiting_);
    };
    const auto as_slices = [&](Histogram* to, auto make) {
      to->batch.is_sliced = true;
      write_slices(stretch, make, to->batch.vectors + n_waiting_);
    };
    const auto direction = [=](Voxels at, int) { return direction_code(at, ring); };

    switch (code.kind) {
      case CodeKind::kDirection:
        if constexpr (kHasTables) {
          if (Histogram* earlier = claim_table(histogram, stretch.count)) {
            const U8* earlier_codes = earlier->batch.vectors + n_waiting_;
            return as_codes(histogram, [=](Voxels at, int i) {
              earlier->tables.count(earlier_codes + i);
              return direction_code(at, ring);
            });
          }
        }
        return as_codes(histogram, direction);
      case CodeKind::kLateFusion: {
        as_codes(histogram, direction);
        U8* codes = histogram->batch.vectors + n_waiting_;
        histogram->batch.is_sliced = DirectionBins::kSliced;
        return as_slices(histogram + 1, [=, &ring](const Octet& octet, int i, U8* slices) {
          U8 room[6];
          U8* directions = DirectionBins::kSliced ? codes + 8 * i : room;
          transpose_bits<6>(codes + 8 * i, directions);
          intensity_slices(octet, ring, directions, slices);
        });
      }
      case CodeKind::kEarlyFusion:
        as_codes(histogram, direction);
        return as_slices(histogram, [&ring](const Octet& octet, int, U8* slices) {
          transpose_bits<6>(slices, slices + 2);
          intensity_slices(octet, ring, slices + 2, slices);
          if constexpr (!Bins<8>::kSliced) transpose_bits<8>(slices, slices);  // tables take codes
        });
      case CodeKind::kTimeGradient: {
        LaplacianNotes* notes = notes_of_present(stretch, ring, code.centre.t);
        return as_slices(histogram, [=](const Octet& octet, int i, U8* slices) {
          gradient_slices(octet, ring, centre, notes[i], slices);
        });
      }
      case CodeKind::kOctant:
        return as_slices(histogram, [=](const Octet& octet, int, U8* slices) {
          octant_slices(octet, ring, slices);
        });
      case CodeKind::kCompare:
      case CodeKind::kUniform:
        break;
    }
    if (is_interpolated(code)) {
      Index taps[8][4];
      for (int i = 0; i < code.n_neighbours; ++i) {
        for (int tap = 0; tap < 4; ++tap) {
          taps[i][tap] = stretch.offset(code.neighbours[i].steps[tap]);
        }
      }
      return as_codes(histogram, [&](Voxels at, int) {
        return interpolated_code(at, code, taps, at.level(centre));
      });
    }
    if (histogram->by_table) {
      return as_codes(histogram, [=](Voxels at, int) { return compare_code(at, ring, centre); });
    }
    const int n_neighbours = code.n_neighbours;
    as_slices(histogram, [=, &ring](const Octet& octet, int, U8* slices) {
      compare_slices<Comparison::kAtLeast>(octet, ring, n_neighbours, centre, slices);
    });
  }

  // The notes of the stretch's octets. They are left over from `step` frames ago, except in a
  // span's first frames.
  LaplacianNotes* notes_of_present(const Stretch& stretch, const Index* ring, Index step) {
    LaplacianNotes* notes =
        notes_ + stretch.n_earlier_frames % step * span_octets_ + stretch.first_octet;
    if (stretch.n_earlier_frames >= step) return notes;
    const Index past_and_present[2] = {stretch.offset({-step, 0, 0}), 0};
    for (int i = 0; i < stretch.count / 8; ++i) {
      notes[i] = LaplacianNotes();
      for (const Index frame : past_and_present)
        note_laplacians(Octet(stretch, i), ring, frame, notes[i]);
    }
    return notes;
  }

  // Tables keep the scalar units busy, and direction codes the vector units. So while a stretch's
  // directions are found, an earlier histogram's codes of the same stretch go into its tables.
  Histogram* claim_table(Histogram* end, int count) {
    for (Histogram* earlier = histograms_; earlier < end; ++earlier) {
      if (!earlier->by_table || earlier->n_tabled != n_waiting_) continue;
      earlier->n_tabled += count;
      return earlier;
    }
    return nullptr;
  }

  const Code* codes_;
  int n_codes_;
  Histogram* histograms_;
  BatchMasks& masks_;
  LaplacianNotes* notes_;
  Index span_octets_;
  int n_waiting_ = 0;
  Index n_counted_ = 0;
};

// Replaces each count by the float count / divisor.
void divide_in_place(uint32_t* counts, Index size, float divisor) {
  for (Index i = 0; i < size; ++i) {
    const float quotient = static_cast<int32_t>(counts[i]) / divisor;
    std::memcpy(counts + i, &quotient, sizeof quotient);
  }
}

// A histogram without votes stays zero.
void make_shares(uint32_t* counts, int n_bins) {
  uint32_t total = 0;
  for (int bin = 0; bin < n_bins; ++bin) total += counts[bin];
  divide_in_place(counts, n_bins, greater(total, 1u));
}

}  // namespace

int code_bins(const Code& code) {
  int total = 0;
  with_bins(code, [&](auto bins) { total += decltype(bins)::kCount; });
  return total;
}

void code_histograms(Clip clip, Cells cells, const Code* codes, int n_codes, Tally tally, void* out,
                     int n_threads) {
  const Buffer<int> sizes(2 * n_codes);
  int n_histograms = 0, cell_size = 0;
  Index n_noted_frames = 0;
  for (int i = 0; i < n_codes; ++i) {
    with_bins(codes[i], [&](auto bins) { sizes.part()[n_histograms++] = decltype(bins)::kCount; });
    cell_size += code_bins(codes[i]);
    if (codes[i].kind == CodeKind::kTimeGradient) n_noted_frames = codes[i].centre.t;
  }
  const Index size = volume(cells.grid) * cell_size;

  const BlockPlan plan(clip.shape, cells, n_threads);
  const Index n_notes = n_noted_frames * plan.span_octets();
  const Index thread_bytes =
      sizeof(BatchMasks) + n_histograms * sizeof(Histogram) + n_notes * sizeof(LaplacianNotes);
  const Walk walk(clip, plan, Levels::kGreyLess128, kStretchLength,
                  plan.n_threads() * thread_bytes);
  // Every tally takes four bytes, so the counts gather in the output itself.
  auto* totals = static_cast<uint32_t*>(std::memset(out, 0, size * sizeof(uint32_t)));
  Lock totals_lock;
  plan.for_each_task([&](const BlockGroup& group, auto for_each_span, int thread) {
    auto* masks = reinterpret_cast<BatchMasks*>(walk.spare_room() + thread * thread_bytes);
    auto* histograms = reinterpret_cast<Histogram*>(masks + 1);
    auto* notes = reinterpret_cast<LaplacianNotes*>(histograms + n_histograms);
    GroupCounter counter(codes, n_codes, histograms, *masks, notes, plan.span_octets());
    Index n_voxels[kBytes] = {};
    for_each_span([&](Span span) {
      walk.over(group, span, thread, [&](const Stretch& stretch) { counter.add(stretch); });
      for (int lane = 0; lane < kBytes; ++lane) {
        n_voxels[lane] += span.voxels_of(group.blocks[lane]);
      }
    });
    counter.count_waiting();
    totals_lock.while_held([&] { counter.add_to(totals, cell_size, group, n_voxels); });
  });

  if (tally == Tally::kFloatCounts) divide_in_place(totals, size, 1);
  if (tally != Tally::kShares) return;
  for (Index at = 0; at < size;) {
    for (int i = 0; i < n_histograms; at += sizes.part()[i++])
      make_shares(totals + at, sizes.part()[i]);
  }
}

}  // namespace mecore::MECORE_TARGET
