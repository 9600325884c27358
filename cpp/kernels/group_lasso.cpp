// The solver of joint sparse selection. learning/selection.py states the objective and its symbols.
//
// It is accelerated proximal gradient, with a backtracking line search and adaptive restart. Each
// step starts from a point `ahead`, to which momentum has carried the weights, and its length is
// 1 / `curvature`. Weights are (cells, classes, bins).
#include "products.hpp"

namespace mecore::MECORE_TARGET {
namespace {

constexpr double kLeastSquaredDistance = 1e-12;  // between the mean outputs of two classes
constexpr double kLeastCurvature = 1e-12;
constexpr double kCurvatureDecay = 0.97;       // so that steps lengthen again after backtracking
constexpr double kSeparationRounding = 1e-13;  // relative
constexpr int kMostBacktracks = 80;

// The objective's third term, which keeps the classes' mean outputs apart. Those are a matrix with
// a row for each output of each cell, and a column for each class. Columns of zeros fill it up to
// whole vectors.
template <class T>
class Separation {
 public:
  explicit Separation(const GroupLasso& problem)
      : shape_(problem.shape),
        delta_(problem.delta),
        class_means_(static_cast<const T*>(problem.class_means)),
        n_classes_(shape_.y),
        n_rows_(shape_.t * n_classes_),
        width_(round_up(n_classes_, kLanesOf<T>)),
        transposed_means_(shape_.x * width_, shape_.t),
        of_cell_(n_classes_ * width_),
        inner_products_(n_classes_ * width_),
        coupling_(n_classes_ * width_) {
    for (Index row = 0; row < n_rows_; ++row) {
      T* column = transposed_means_.part(row / n_classes_) + row % n_classes_;
      for (Index bin = 0; bin < shape_.x; ++bin) {
        column[bin * width_] = class_means_[row * shape_.x + bin];
      }
    }
  }

  Index width() const { return width_; }
  Index size() const { return n_rows_ * width_; }

  void mean_outputs(const T* weights, double* out) const {
    const Index per_cell = n_classes_ * width_;
    for (Index cell = 0; cell < shape_.t; ++cell, out += per_cell) {
      multiply(dense(weights + cell * n_classes_ * shape_.x, n_classes_, shape_.x),
               transposed_means_.part(cell), width_, of_cell_.part());
      for (Index i = 0; i < per_cell; ++i) out[i] = of_cell_.part()[i];
    }
  }

  // The term's value at these mean outputs.
  double value(const double* outputs) {
    const double* products = inner_products_.part();
    multiply(Strided<double>{outputs, n_classes_, n_rows_, 1, width_}, outputs, width_,
             inner_products_.part());
    double total = 0;
    for (Index u = 0; u < n_classes_; ++u) {
      double* coupling = coupling_.part() + u * width_;
      coupling[u] = 0;
      for (Index v = 0; v < n_classes_; ++v) {
        if (v == u) continue;
        const double squared_distance =
            products[u * width_ + u] + products[v * width_ + v] - 2 * products[u * width_ + v];
        const double closeness = 1 / greater(squared_distance, kLeastSquaredDistance);
        total += closeness;
        coupling[v] = 2 * delta_ * closeness * closeness;
        coupling[u] -= coupling[v];
      }
    }
    return delta_ * total / 2;  // each pair came twice
  }

  // The same, and the gradient with respect to them.
  double value(const double* outputs, double* gradient) {
    const double result = value(outputs);
    multiply(Strided<double>{outputs, n_rows_, n_classes_, width_, 1}, coupling_.part(), width_,
             gradient);
    return result;
  }

  // From that gradient to the one with respect to the weights.
  void weight_gradient(const double* gradient, T* out) const {
    const Index per_cell = n_classes_ * width_, n_weights = n_classes_ * shape_.x;
    for (Index cell = 0; cell < shape_.t; ++cell, gradient += per_cell) {
      for (Index i = 0; i < per_cell; ++i) of_cell_.part()[i] = static_cast<T>(gradient[i]);
      multiply(Strided<T>{of_cell_.part(), n_classes_, n_classes_, width_, 1},
               class_means_ + cell * n_weights, shape_.x, out + cell * n_weights);
    }
  }

 private:
  const Axes shape_;
  const double delta_;
  const T* const class_means_;
  const Index n_classes_, n_rows_, width_;
  const Buffer<T> transposed_means_, of_cell_;
  const Buffer<double> inner_products_, coupling_;
};

// Weights W, with their product W (Z^T Z + theta1). That is linear, so it is extrapolated with W.
template <class T>
struct Point {
  T* weights;
  T* product;
};

template <class T>
class Solver {
 public:
  explicit Solver(const GroupLasso& problem)
      : problem_(problem),
        shape_(problem.shape),
        size_(volume(shape_)),
        separation_(problem),
        arrays_(size_, 8),
        output_arrays_(separation_.size(), 3),
        per_bin_(shape_.x) {}

  // Returns the steps taken.
  Index minimize(T* weights, Poll* poll) {
    copy(weights, current_.weights);
    find_product(current_);
    copy(current_.weights, ahead_.weights);
    copy(current_.product, ahead_.product);
    const double squared_norm = dot(weights, weights, size_);
    const double rayleigh_quotient =
        squared_norm > 0 ? dot(weights, current_.product, size_) / squared_norm : 0;
    curvature_ = 2 * rayleigh_quotient + kLeastCurvature;

    Index n_steps = 0;
    while (n_steps < problem_.max_steps) {
      ++n_steps;
      const double squared_move = find_candidate();
      const double squared_size = dot(candidate_.weights, candidate_.weights, size_);
      accept_candidate();
      if (squared_move <= problem_.tolerance * problem_.tolerance * squared_size) break;
      curvature_ *= kCurvatureDecay;
      poll();
    }
    copy(current_.weights, weights);
    return n_steps;
  }

  // With respect to the mean outputs: (cells, outputs, classes).
  void separation_gradient(const T* weights, double* out) {
    separation_.mean_outputs(weights, outputs_);
    separation_.value(outputs_, output_gradient_);
    for (Index row = 0; row < shape_.t * shape_.y; ++row) {
      std::memcpy(out + row * shape_.y, output_gradient_ + row * separation_.width(),
                  shape_.y * sizeof(double));
    }
  }

 private:
  void copy(const T* from, T* to) const { std::memcpy(to, from, size_ * sizeof(T)); }

  void find_product(Point<T> point) const {
    const Index n_bins = shape_.x, per_cell = shape_.y * n_bins;
    if (const T* scatter = static_cast<const T*>(problem_.scatter)) {
      for (Index cell = 0; cell < shape_.t; ++cell) {
        multiply(dense(point.weights + cell * per_cell, shape_.y, n_bins),
                 scatter + cell * n_bins * n_bins, n_bins, point.product + cell * per_cell);
      }
    } else {
      scatter_product(problem_.features, {shape_.t, problem_.n_clips, n_bins}, point.weights,
                      shape_.y, problem_.element, point.product);
    }
    const T theta1 = problem_.theta1;
    for (Index i = 0; i < size_; ++i) point.product[i] += theta1 * point.weights[i];
  }

  // Lowers each group's norm by `amount`, or to zero.
  void shrink_groups(T* weights, T amount) const {
    const auto factor = [=](T squared_norm) {
      const T norm = static_cast<T>(__builtin_sqrt(squared_norm));
      return norm > amount ? (norm - amount) / norm : 0;
    };
    if (!problem_.groups_are_bins) {
      const Index per_cell = shape_.y * shape_.x;
      for (T* cell = weights; cell < weights + size_; cell += per_cell) {
        const T own = factor(dot(cell, cell, per_cell));
        for (Index i = 0; i < per_cell; ++i) cell[i] *= own;
      }
      return;
    }
    const Index n_bins = shape_.x;
    T* __restrict per_bin = per_bin_.part();
    std::memset(per_bin, 0, n_bins * sizeof(T));
    for (const T* row = weights; row < weights + size_; row += n_bins) {
      for (Index bin = 0; bin < n_bins; ++bin) per_bin[bin] += row[bin] * row[bin];
    }
    for (Index bin = 0; bin < n_bins; ++bin) per_bin[bin] = factor(per_bin[bin]);
    for (T* row = weights; row < weights + size_; row += n_bins) {
      for (Index bin = 0; bin < n_bins; ++bin) row[bin] *= per_bin[bin];
    }
  }

  // Sum of a[i] * (b[i] - c[i]).
  double dot_with_difference(const T* a, const T* b, const T* c) const {
    T sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < size_; ++i) sum += a[i] * (b[i] - c[i]);
    return sum;
  }

  // Steps from `ahead`, shorter and shorter until a parabola of the curvature lies above the smooth
  // terms. Returns the squared length of the move.
  double find_candidate() {
    separation_.mean_outputs(ahead_.weights, outputs_);
    const double separation = separation_.value(outputs_, output_gradient_);
    separation_.weight_gradient(output_gradient_, gradient_);
    const T* correlation = static_cast<const T*>(problem_.correlation);
    for (Index i = 0; i < size_; ++i) gradient_[i] += 2 * (ahead_.product[i] - correlation[i]);

    double squared_move = 0;
    for (int attempt = 0; attempt < kMostBacktracks; ++attempt, curvature_ *= 2) {
      const T length = 1 / curvature_;
      T* weights = candidate_.weights;
      for (Index i = 0; i < size_; ++i) weights[i] = ahead_.weights[i] - length * gradient_[i];
      shrink_groups(weights, problem_.strength / curvature_);
      find_product(candidate_);
      for (Index i = 0; i < size_; ++i) move_[i] = weights[i] - ahead_.weights[i];
      squared_move = dot(move_, move_, size_);

      const double allowed = curvature_ / 2 * squared_move + kSeparationRounding * separation;
      if (squared_move == 0 || height_above_tangent(separation) <= allowed) break;
    }
    return squared_move;
  }

  // Of the smooth terms at the candidate, without subtracting large values.
  double height_above_tangent(double separation_ahead) {
    separation_.mean_outputs(move_, moved_outputs_);
    const double along_tangent = dot(output_gradient_, moved_outputs_, separation_.size());
    for (Index i = 0; i < separation_.size(); ++i) moved_outputs_[i] += outputs_[i];
    const double of_separation = separation_.value(moved_outputs_) - separation_ahead;
    const double of_squares = dot_with_difference(move_, candidate_.product, ahead_.product);
    return of_squares + (of_separation - along_tangent);
  }

  void accept_candidate() {
    const bool has_overshot = dot_with_difference(move_, candidate_.weights, current_.weights) < 0;
    steps_since_restart_ = has_overshot ? 0 : steps_since_restart_ + 1;
    const T momentum = greater(0.0, (steps_since_restart_ - 1.0) / (steps_since_restart_ + 2.0));
    const auto extrapolate = [&](const T* from, const T* to, T* beyond) {
      for (Index i = 0; i < size_; ++i) beyond[i] = to[i] + momentum * (to[i] - from[i]);
    };
    extrapolate(current_.weights, candidate_.weights, ahead_.weights);
    extrapolate(current_.product, candidate_.product, ahead_.product);
    const Point<T> spare = current_;
    current_ = candidate_;
    candidate_ = spare;
  }

  const GroupLasso problem_;
  const Axes shape_;
  const Index size_;
  Separation<T> separation_;
  const Buffer<T> arrays_;
  const Buffer<double> output_arrays_;
  const Buffer<T> per_bin_;

  Point<T> current_{arrays_.part(0), arrays_.part(1)};
  Point<T> candidate_{arrays_.part(2), arrays_.part(3)};
  const Point<T> ahead_{arrays_.part(4), arrays_.part(5)};
  T* const gradient_ = arrays_.part(6);
  T* const move_ = arrays_.part(7);  // from `ahead` to the candidate
  double* const outputs_ = output_arrays_.part(0);
  double* const output_gradient_ = output_arrays_.part(1);
  double* const moved_outputs_ = output_arrays_.part(2);
  double curvature_ = 0;
  Index steps_since_restart_ = 0;
};

template <class T>
Index solve(const GroupLasso& problem, void* weights, double* separation_gradient, Poll* poll) {
  Solver<T> solver(problem);
  const Index n_steps = solver.minimize(static_cast<T*>(weights), poll);
  solver.separation_gradient(static_cast<T*>(weights), separation_gradient);
  return n_steps;
}

}  // namespace

// Takes the weights from a start to the solution, and returns the number of steps.
Index solve_group_lasso(GroupLasso problem, void* weights, double* separation_gradient,
                        Poll* poll) {
  const auto of_type = problem.element == Element::kFloat32 ? solve<float> : solve<double>;
  return of_type(problem, weights, separation_gradient, poll);
}

}  // namespace mecore::MECORE_TARGET
