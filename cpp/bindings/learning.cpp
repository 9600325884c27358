// Kernel matrices, the inner loops of feature selection, and the outputs of trained SVMs.
#include <chrono>
#include <optional>

#include "bindings.hpp"

namespace mecore {
namespace {

Array<double> pairwise(const py::array& a, const py::array& b, Measure measure, int n_threads) {
  const Element element = element_of(a);
  require(a.ndim() == 2 && b.ndim() == 2 && a.shape(1) == b.shape(1) && element == element_of(b),
          "expected two matrices of one type and width");
  require(element != Element::kUint8 && (element != Element::kUint16 || measure == Measure::kDot),
          "this measure needs floats");
  Array<double> out({a.shape(0), b.shape(0)});
  run(kernels->pairwise, Matrix{a.data(), a.shape(0), a.shape(1)},
      Matrix{b.data(), b.shape(0), b.shape(1)}, element, measure, out.mutable_data(),
      threads(n_threads));
  return out;
}

// Lets Ctrl-C through. It takes the GIL so seldom that other threads are not held up.
void poll_signals() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval{100};
  thread_local Clock::time_point last_poll;
  if (Clock::now() - last_poll < kInterval) return;
  last_poll = Clock::now();
  const py::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals()) throw py::error_already_set();
}

Matrix matrix_of(const py::array& array) {
  require(array.ndim() == 2, "expected a matrix");
  return {array.data(), array.shape(0), array.shape(1)};
}

template <class T>
TableRows rows_of(const Array<T>& table, const Array<Index>& rows) {
  const Matrix matrix = matrix_of(table);
  require_below(rows, matrix.rows);
  return {matrix, element_of(table), rows.data(), rows.size()};
}

template <class T>
std::pair<Array<T>, Array<double>> cell_sums(const Array<T>& table, const Array<Index>& rows,
                                             const Array<T>& factors) {
  const TableRows from = rows_of(table, rows);
  const Axes given = shape_of(factors);
  require(given.x == from.count && from.table.columns % given.t == 0,
          "expected factors (cells, sums, rows)");
  const Axes shape{given.t, given.y, from.table.columns / given.t};
  Array<T> sums({shape.t, shape.y, shape.x});
  Array<double> squares(shape.t);
  run(kernels->cell_sums, from, shape, factors.data(), sums.mutable_data(), squares.mutable_data());
  return {sums, squares};
}

template <class T>
Array<T> take_columns(const Array<T>& table, const Array<Index>& rows, const Array<Index>& columns,
                      const Array<T>& origins, const Array<T>& factors) {
  const TableRows from = rows_of(table, rows);
  const Matrix blocks = matrix_of(columns);
  require_below(columns, from.table.columns);
  require(origins.size() == columns.size() && factors.size() == columns.size(),
          "expected an origin and a factor for each column");
  Array<T> out({blocks.rows, from.count, blocks.columns});
  run(kernels->take_columns, from, columns.data(), blocks.rows, blocks.columns, origins.data(),
      factors.data(), out.mutable_data());
  return out;
}

template <class T>
std::pair<Index, Array<double>> solve_group_lasso(Array<T>& weights, const Array<T>& features,
                                                  const std::optional<Array<T>>& scatter,
                                                  const Array<T>& correlation,
                                                  const Array<T>& class_means, bool groups_are_bins,
                                                  double theta1, double delta, double strength,
                                                  double tolerance, Index max_steps) {
  const Axes shape = shape_of(weights), of_features = shape_of(features);
  require(of_features.t == shape.t && of_features.x == shape.x &&
              correlation.size() == weights.size() && class_means.size() == weights.size() &&
              (!scatter || scatter->size() == shape.t * shape.x * shape.x),
          "the arrays do not suit weights (cells, classes, bins)");
  const GroupLasso problem{element_of(weights),
                           shape,
                           of_features.y,
                           features.data(),
                           scatter ? scatter->data() : nullptr,
                           correlation.data(),
                           class_means.data(),
                           groups_are_bins,
                           theta1,
                           delta,
                           strength,
                           tolerance,
                           max_steps};
  Array<double> separation_gradient({shape.t, shape.y, shape.y});
  Index n_steps = 0;
  run(
      [&](T* solution, double* out) {
        n_steps = kernels->solve_group_lasso(problem, solution, out, poll_signals);
      },
      weights.mutable_data(), separation_gradient.mutable_data());
  return {n_steps, separation_gradient};
}

Machines machines_of(const Array<Index>& members, const Array<Index>& starts, Index n_clips) {
  require_below(members, n_clips);
  const Index* start = starts.data();
  require(starts.size() % 2 == 1 && start[0] == 0 && start[starts.size() - 1] == members.size(),
          "expected two sides for each machine");
  const Index count = starts.size() / 2;
  for (Index m = 0; m < count; ++m, start += 2) {
    require(start[0] < start[1] && start[1] < start[2] && start[2] - start[0] <= n_clips,
            "a side is empty, or a machine has too many clips");
  }
  return {members.data(), starts.data(), count};
}

Solutions solutions_of(Array<double>& coefficients, Array<double>& thresholds, Machines machines) {
  const Matrix each = matrix_of(coefficients);
  require(each.columns == machines.starts[2 * machines.count] &&
              thresholds.size() == each.rows * machines.count,
          "the solutions are not those of these machines");
  return {coefficients.mutable_data(), thresholds.mutable_data(), each.rows};
}

Matrix square_matrix_of(const Array<double>& array) {
  const Matrix matrix = matrix_of(array);
  require(matrix.rows == matrix.columns, "expected a square matrix");
  return matrix;
}

void recentre_svms(const Array<double>& kernel, const Array<Index>& subjects, Index n_subjects,
                   const Array<Index>& members, const Array<Index>& starts,
                   Array<double>& coefficients, Array<double>& thresholds) {
  const Matrix matrix = square_matrix_of(kernel);
  require(subjects.size() == matrix.rows && n_subjects >= 2, "expected each clip's subject");
  require_below(subjects, n_subjects);
  const Machines machines = machines_of(members, starts, matrix.rows);
  run(kernels->recentre_svms, matrix, subjects.data(), n_subjects, machines,
      solutions_of(coefficients, thresholds, machines));
}

Array<double> svm_margins(const Array<double>& kernel, const Array<Index>& members,
                          const Array<Index>& starts, Array<double>& coefficients,
                          Array<double>& thresholds) {
  const Matrix matrix = matrix_of(kernel);
  const Machines machines = machines_of(members, starts, matrix.rows);
  const Solutions solutions = solutions_of(coefficients, thresholds, machines);
  Array<double> out({solutions.count, machines.count, matrix.columns});
  run(kernels->svm_margins, matrix, machines, solutions, out.mutable_data());
  return out;
}

template <class T>
void bind_selection(py::module_& m) {
  m.def("cell_sums", cell_sums<T>, exact("table"), exact("rows"), exact("factors"));
  m.def("take_columns", take_columns<T>, exact("table"), exact("rows"), exact("columns"),
        exact("origins"), exact("factors"));
  m.def("solve_group_lasso", solve_group_lasso<T>, exact("weights"), exact("features"),
        exact("scatter"), exact("correlation"), exact("class_means"), "groups_are_bins"_a,
        "theta1"_a, "delta"_a, "strength"_a, "tolerance"_a, "max_steps"_a);
}

}  // namespace

void bind_learning(py::module_& m) {
  py::enum_<Measure>(m, "Measure")
      .value("dot", Measure::kDot)
      .value("squared_distance", Measure::kSquaredDistance)
      .value("chi_squared", Measure::kChiSquared)
      .value("intersection", Measure::kIntersection);
  bind_selection<float>(m);
  bind_selection<double>(m);
  m.def("recentre_svms", recentre_svms, exact("kernel"), exact("subjects"), "n_subjects"_a,
        exact("members"), exact("starts"), exact("coefficients"), exact("thresholds"));
  m.def("svm_margins", svm_margins, exact("kernel"), exact("members"), exact("starts"),
        exact("coefficients"), exact("thresholds"));
  m.def("pairwise", pairwise, exact("a"), exact("b"), "measure"_a, "n_threads"_a);
}

}  // namespace mecore
