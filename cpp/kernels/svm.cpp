// Support vector machines on a precomputed kernel K, by sequential minimal optimisation with the
// second-order choice of pairs (Fan, Chen and Lin, JMLR 6, 2005). The rule for ties, the tolerance
// and the rounding of K to floats are LIBSVM's, and so are the solutions.
//
// With y = 1 on a machine's first side and -1 on its second, it maximises
//
//     y . b - b K b / 2     where sum(b) = 0, and y[i] b[i] lies in [0, C * the side's weight].
//
// The residual y - K b is the gradient. A step raises the coefficient with the largest residual and
// lowers another by as much. A clip's margin is its row of K times b, less the threshold.
#include "simd.hpp"

namespace mecore::MECORE_TARGET {
namespace {

using F64 = Vector<double>;
using I64 = Vector<int64_t>;
constexpr Index kDoubles = kBytes / sizeof(double);
constexpr double kInfinity = __builtin_inf();
constexpr double kTolerance = 1e-3;  // of the gap between the residuals, at which it stops
constexpr double kLeastCurvature = 1e-12;
constexpr Index kMostSteps = 10'000'000, kStepsBetweenPolls = 4096;

MECORE_INLINE F64 load_doubled(const float* from) {
  typedef float Half __attribute__((vector_size(kBytes / 2)));
  Half half;
  std::memcpy(&half, from, sizeof half);
  return __builtin_convertvector(half, F64);
}

// Every lane becomes the largest of all lanes.
template <class V>
MECORE_INLINE V largest_lane(V v) {
  MECORE_UNROLL
  for (int distance = kFloats / 2; distance >= 2; distance /= 2) {
    v = greater(v, (V)shuffle((F32)v, (F32)v, [=](int i) { return i ^ distance; }));
  }
  return v;
}

// The largest of the values that it is shown, a vector at a time, and the last position of it.
class Largest {
 public:
  MECORE_INLINE void show(F64 values, Index first_position) {
    I64 lanes{};
    for (Index i = 0; i < kDoubles; ++i) lanes[i] = i;
    positions_ = values >= values_ ? lanes + first_position : positions_;
    values_ = greater(values, values_);
  }
  MECORE_INLINE double value() const { return largest_lane(values_)[0]; }
  MECORE_INLINE Index position() const {
    return largest_lane<I64>(values_ == largest_lane(values_) ? positions_ : I64{})[0];
  }

 private:
  F64 values_ = F64{} - kInfinity;
  I64 positions_{};
};

// Trains one machine after another, of at most `most_clips`.
class Solver {
 public:
  Solver(Matrix kernel, Index most_clips, Poll* poll)
      : kernel_(kernel),
        poll_(poll),
        rows_(most_clips * round_up(most_clips, kDoubles)),
        has_row_(most_clips),
        arrays_(round_up(most_clips, kDoubles), 5) {}

  void begin_machine(const Index* clips, Index n_first, Index n_clips) {
    clips_ = clips;
    n_first_ = n_first;
    n_clips_ = n_clips;
    pitch_ = round_up(n_clips, kDoubles);
    std::memset(has_row_.part(), 0, n_clips);
    for (Index i = 0; i < n_clips; ++i) diagonal_[i] = kernel_row(i)[clips[i]];
  }

  // Returns whether a bound ever held a coefficient back. If not, higher bounds change nothing.
  bool solve(double first_bound, double second_bound) {
    start(first_bound, second_bound);
    bool was_bounded = false;
    Largest rising;
    for (Index at = 0; at < pitch_; at += kDoubles) {
      rising.show(load(residuals_ + at) - load(bars_to_rising_ + at), at);
    }
    for (Index step = 1; step <= kMostSteps; ++step) {
      const Index i = rising.position();
      const Index j = best_partner(i, rising.value());
      if (j == kSolved) break;

      const double curvature = diagonal_[i] + diagonal_[j] - 2.0 * row(i)[j];
      const double wish = (residuals_[i] - residuals_[j]) / greater(curvature, kLeastCurvature);
      const double room_above = highest(i) - coefficients_[i];
      const double room_below = coefficients_[j] - lowest(j);
      const double amount = lesser(wish, lesser(room_above, room_below));
      set(i, amount == room_above ? highest(i) : coefficients_[i] + amount);
      set(j, amount == room_below ? lowest(j) : coefficients_[j] - amount);
      was_bounded |= coefficients_[i] == first_bound || coefficients_[j] == -second_bound;
      rising = update_residuals(row(i), row(j), amount);
      if (step % kStepsBetweenPolls == 0) poll_();
    }
    return was_bounded;
  }

  const double* coefficients() const { return coefficients_; }

  // The free coefficients' clips lie on the margin. Without any, the others leave a range.
  double threshold() const {
    double sum = 0, least = -kInfinity, most = kInfinity;
    Index n_free = 0;
    for (Index i = 0; i < n_clips_; ++i) {
      if (coefficients_[i] == highest(i)) {
        most = lesser(most, residuals_[i]);
      } else if (coefficients_[i] == lowest(i)) {
        least = greater(least, residuals_[i]);
      } else {
        sum += residuals_[i];
        ++n_free;
      }
    }
    return n_free ? -sum / n_free : -(least + most) / 2;
  }

 private:
  static constexpr Index kSolved = -1;

  double highest(Index i) const { return i < n_first_ ? first_bound_ : 0; }
  double lowest(Index i) const { return i < n_first_ ? 0 : -second_bound_; }

  const double* kernel_row(Index i) const {
    return static_cast<const double*>(kernel_.data) + clips_[i] * kernel_.columns;
  }

  // Among the machine's own clips. It is gathered when first needed, and serves every C.
  MECORE_INLINE const float* row(Index i) const {
    float* own = rows_.part() + i * pitch_;
    if (!has_row_.part()[i]) {
      const double* whole = kernel_row(i);
      for (Index j = 0; j < n_clips_; ++j) own[j] = static_cast<float>(whole[clips_[j]]);
      has_row_.part()[i] = true;
    }
    return own;
  }

  void start(double first_bound, double second_bound) {
    first_bound_ = first_bound;
    second_bound_ = second_bound;
    for (Index i = 0; i < pitch_; ++i) {
      residuals_[i] = i < n_first_ ? 1 : -1;
      bars_to_rising_[i] = bars_to_falling_[i] = kInfinity;
    }
    for (Index i = 0; i < n_clips_; ++i) set(i, 0);
  }

  MECORE_INLINE void set(Index i, double coefficient) {
    coefficients_[i] = coefficient;
    bars_to_rising_[i] = coefficient < highest(i) ? 0 : kInfinity;
    bars_to_falling_[i] = coefficient > lowest(i) ? 0 : kInfinity;
  }

  // The coefficient whose fall gains most beside the rise of coefficient i, or kSolved.
  MECORE_INLINE Index best_partner(Index i, double residual) const {
    const float* row_i = row(i);
    Largest gains;
    F64 widest_gap{};
    for (Index at = 0; at < pitch_; at += kDoubles) {
      const F64 gap =
          greater(residual - load(residuals_ + at) - load(bars_to_falling_ + at), F64{});
      const F64 curvature = diagonal_[i] + load(diagonal_ + at) - 2 * load_doubled(row_i + at);
      gains.show(gap * gap / greater(curvature, F64{} + kLeastCurvature), at);
      widest_gap = greater(widest_gap, gap);
    }
    const bool can_gain = largest_lane(widest_gap)[0] >= kTolerance && gains.value() > 0;
    return can_gain ? gains.position() : kSolved;
  }

  // Also finds the largest residual whose coefficient may rise.
  MECORE_INLINE Largest update_residuals(const float* row_i, const float* row_j, double amount) {
    Largest rising;
    for (Index at = 0; at < pitch_; at += kDoubles) {
      const F64 change = amount * (load_doubled(row_i + at) - load_doubled(row_j + at));
      const F64 residuals = load(residuals_ + at) - change;
      store(residuals_ + at, residuals);
      rising.show(residuals - load(bars_to_rising_ + at), at);
    }
    return rising;
  }

  const Matrix kernel_;
  Poll* const poll_;
  const Buffer<float> rows_;
  const Buffer<bool> has_row_;
  const Buffer<double> arrays_;
  double* const coefficients_ = arrays_.part(0);
  double* const residuals_ = arrays_.part(1);
  double* const diagonal_ = arrays_.part(2);
  // 0 where a coefficient may move that way. Infinite at its bound, and past the last clip.
  double* const bars_to_rising_ = arrays_.part(3);
  double* const bars_to_falling_ = arrays_.part(4);

  const Index* clips_ = nullptr;
  Index n_first_ = 0, n_clips_ = 0, pitch_ = 0;
  double first_bound_ = 0, second_bound_ = 0;
};

}  // namespace

// `penalties` are the rising values of C, one for each solution.
void train_svms(Matrix kernel, Machines machines, const double* side_weights,
                const double* penalties, Solutions out, Poll* poll) {
  const Index n_members = machines.starts[2 * machines.count];
  Index most_clips = 0;
  for (Index m = 0; m < machines.count; ++m) {
    most_clips = greater(most_clips, machines.starts[2 * m + 2] - machines.starts[2 * m]);
  }
  Solver solver(kernel, most_clips, poll);
  for (Index m = 0; m < machines.count; ++m) {
    const Index* starts = machines.starts + 2 * m;
    const Index n_clips = starts[2] - starts[0];
    solver.begin_machine(machines.members + starts[0], starts[1] - starts[0], n_clips);
    bool may_change = true;
    for (Index p = 0; p < out.count; ++p) {
      if (may_change) {
        may_change = solver.solve(penalties[p] * side_weights[2 * m],
                                  penalties[p] * side_weights[2 * m + 1]);
      }
      std::memcpy(out.coefficients + p * n_members + starts[0], solver.coefficients(),
                  n_clips * sizeof(double));
      out.thresholds[p * machines.count + m] = solver.threshold();
    }
    poll();
  }
}

// `kernel` is (training clips, new clips), and the margins are (solutions, machines, new clips).
void svm_margins(Matrix kernel, Machines machines, Solutions solutions, double* out) {
  const Index n_members = machines.starts[2 * machines.count], n_new = kernel.columns;
  for (Index p = 0; p < solutions.count; ++p) {
    for (Index m = 0; m < machines.count; ++m, out += n_new) {
      for (Index i = 0; i < n_new; ++i) out[i] = 0;
      for (Index at = machines.starts[2 * m]; at < machines.starts[2 * m + 2]; ++at) {
        const double coefficient = solutions.coefficients[p * n_members + at];
        if (coefficient == 0) continue;
        const double* row = static_cast<const double*>(kernel.data) + machines.members[at] * n_new;
#pragma omp simd
        for (Index i = 0; i < n_new; ++i) out[i] += coefficient * row[i];
      }
      for (Index i = 0; i < n_new; ++i) out[i] -= solutions.thresholds[p * machines.count + m];
    }
  }
}

}  // namespace mecore::MECORE_TARGET
