// Histograms of local codes (codes.hpp), cell by cell: Enhanced LCBP, ILDNP, LBP-TOP, LBP-SIP and
// the default HIGO-TOP.
//
// Cells come in C order, and each holds the histograms of `codes` end to end.
#include "code_writer.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// All codes are made for this many positions at a time, while their voxels are in the first cache.
constexpr int kStretchLength = 128;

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

// Counts the codes of one group of blocks.
class GroupCounter {
 public:
  GroupCounter(const Code* codes, int n_codes, Histogram* histograms, BatchMasks& masks,
               SpanNotes notes)
      : codes_(codes), n_codes_(n_codes), histograms_(histograms), masks_(masks), notes_(notes) {
    for_each_histogram([](auto bins, Histogram& histogram) {
      using B = decltype(bins);
      histogram.counters<B>().template clear<B>();
      histogram.by_table = !B::kSliced;
      histogram.n_tabled = 0;
    });
  }

  void add(Stretch stretch) {
    while (stretch.count > 0) {
      const Stretch fitting = stretch.take_up_to(kBatchLength - n_waiting_);
      const CodeWriter writer(fitting, histograms_, n_waiting_, notes_);
      Histogram* next = histograms_;
      for (int i = 0; i < n_codes_; ++i) {
        writer.write(codes_[i], next);
        with_bins(codes_[i], [&](auto) { ++next; });
      }
      n_waiting_ += 8 * fitting.n_octets();
      if (n_waiting_ == kBatchLength) count_waiting();
    }
  }

  void count_waiting() {
    for_each_histogram([&](auto bins, Histogram& histogram) {
      using B = decltype(bins);
      if constexpr (B::kSliced) {
        histogram.slice_counters.count<B>(histogram.batch, n_waiting_, masks_);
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

  const Code* codes_;
  int n_codes_;
  Histogram* histograms_;
  BatchMasks& masks_;
  SpanNotes notes_;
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
    GroupCounter counter(codes, n_codes, histograms, *masks, {notes, plan.span_octets()});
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
    for (int i = 0; i < n_histograms; at += sizes.part()[i++]) {
      make_shares(totals + at, sizes.part()[i]);
    }
  }
}

}  // namespace mecore::MECORE_TARGET
