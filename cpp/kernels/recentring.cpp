// Thresholds of an SVM that suit new people.
//
// A training clip is most like itself and its own subject's clips, and an SVM's thresholds count on
// that likeness. A new person's clips lack it. Where features are nearly orthogonal between people,
// their outputs are then so small that the thresholds alone decide, and all get one class.
//
// So each threshold moves to the middle between its two sides' outputs as strangers. For those, the
// kernel of two clips of one subject is r[i] + r[j] - mean(r), where r[i] is clip i's mean over the
// other subjects' clips. The move shrinks as far as the subjects disagree on it.
#include "products.hpp"

namespace mecore::MECORE_TARGET {
namespace {

class Strangers {
 public:
  Strangers(Matrix kernel, const Index* subjects)
      : kernel_(static_cast<const double*>(kernel.data)),
        n_clips_(kernel.rows),
        subjects_(subjects),
        means_(n_clips_) {
    for (Index i = 0; i < n_clips_; ++i) {
      const double* row = kernel_ + i * n_clips_;
      double sum = 0;
      Index count = 0;
#pragma omp simd reduction(+ : sum, count)
      for (Index j = 0; j < n_clips_; ++j) {
        const double value = row[j];
        sum += subjects[j] != subjects[i] ? value : 0;
        count += subjects[j] != subjects[i] ? 1 : 0;
      }
      means_.part()[i] = sum / count;
      overall_mean_ += sum / count / n_clips_;
    }
  }

  // The kernel of one clip with some others, as if all were of different people.
  void row(Index clip, const Index* others, Index n_others, double* out) const {
    const double* means = means_.part();
    for (Index i = 0; i < n_others; ++i) {
      const Index other = others[i];
      const double usual = means[clip] + means[other] - overall_mean_;
      out[i] = subjects_[other] == subjects_[clip] ? usual : kernel_[clip * n_clips_ + other];
    }
  }

 private:
  const double* kernel_;
  Index n_clips_;
  const Index* subjects_;
  Buffer<double> means_;
  double overall_mean_ = 0;
};

// How far one threshold moves. `starts` are those of its sides among `members` and `outputs`.
double shift(double threshold, const Index* starts, const Index* members, const double* outputs,
             const Index* subjects, Index n_subjects, double* deviations) {
  std::memset(deviations, 0, n_subjects * sizeof(double));  // each subject's share in the error
  double middle = 0;
  for (int side = 0; side < 2; ++side) {
    const Index begin = starts[side], end = starts[side + 1];
    const double share = 1.0 / (end - begin);
    double mean = 0;
    for (Index at = begin; at < end; ++at) mean += share * outputs[at];
    for (Index at = begin; at < end; ++at) {
      deviations[subjects[members[at]]] += share * (outputs[at] - mean) / 2;
    }
    middle += mean / 2;
  }
  // James and Stein's shrinkage, with the variance taken over subjects and not over clips.
  const double squares = dot(deviations, deviations, n_subjects);
  const double variance = squares * n_subjects / (n_subjects - 1);
  const double move = middle - threshold;
  return move * move > variance ? move - variance / move : 0;
}

}  // namespace

// Changes the thresholds in place. The subjects are numbered from 0, and at least two have clips.
void recentre_svms(Matrix kernel, const Index* subjects, Index n_subjects, Machines machines,
                   Solutions solutions) {
  const Index n_members = machines.starts[2 * machines.count];
  const Strangers strangers(kernel, subjects);
  const Buffer<double> row(kernel.rows), outputs(n_members, solutions.count),
      deviations(n_subjects);
  for (Index m = 0; m < machines.count; ++m) {
    const Index* starts = machines.starts + 2 * m;
    const Index first = starts[0], n_clips = starts[2] - first;
    for (Index at = first; at < starts[2]; ++at) {
      strangers.row(machines.members[at], machines.members + first, n_clips, row.part());
      for (Index p = 0; p < solutions.count; ++p) {
        const double* coefficients = solutions.coefficients + p * n_members + first;
        outputs.part(p)[at] = dot(row.part(), coefficients, n_clips);
      }
    }
    for (Index p = 0; p < solutions.count; ++p) {
      double& threshold = solutions.thresholds[p * machines.count + m];
      threshold += shift(threshold, starts, machines.members, outputs.part(p), subjects, n_subjects,
                         deviations.part());
    }
  }
}

}  // namespace mecore::MECORE_TARGET
