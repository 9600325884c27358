// mecore._core. Python converts input and explains mistakes; this file converts nothing, checks
// again what memory safety needs, and releases the GIL.
#include <omp.h>
#include <pthread.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <string>

#include "targets.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace mecore {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;
using Triple = std::array<Index, 3>;
using Tap = std::array<Index, 4>;  // t, y, x, weight

const Kernels* kernels = nullptr;
bool threads_lost = false;

void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

void set_target(const std::string& name) {
  std::string names;
  for (const Kernels* target : supported_targets()) {
    if (name == target->name) {
      kernels = target;
      return;
    }
    names += (names.empty() ? "" : ", ") + std::string(target->name);
  }
  throw py::value_error("MECORE_TARGET is '" + name + "', but this machine runs: " + names);
}

int threads(int n_threads) {
  if (threads_lost) return 1;
  return n_threads > 0 ? std::min(n_threads, 4 * omp_get_num_procs()) : omp_get_max_threads();
}

template <class Kernel, class... Arguments>
void run(Kernel kernel, Arguments... arguments) {
  const py::gil_scoped_release release;
  kernel(arguments...);
}

Axes axes(Triple a) { return {a[0], a[1], a[2]}; }
Index volume(Axes a) { return a.t * a.y * a.x; }
bool within(Axes a, Axes most) {
  return std::min({a.t, a.y, a.x}) > 0 && a.t <= most.t && a.y <= most.y && a.x <= most.x;
}

Axes shape_of(const py::array& array) {
  require(array.ndim() == 3 && array.size() > 0 && array.size() <= INT32_MAX,
          "expected a 3-D array of 1 to 2^31 - 1 values");
  return {array.shape(0), array.shape(1), array.shape(2)};
}

Clip clip_of(const Array<uint8_t>& array) { return {array.data(), shape_of(array)}; }

Cells cells_of(Axes shape, Triple margin, Triple grid) {
  require(within({margin[0] + 1, margin[1] + 1, margin[2] + 1}, shape) &&
              within(axes(grid),
                     {shape.t - 2 * margin[0], shape.y - 2 * margin[1], shape.x - 2 * margin[2]}),
          "the grid does not fit the clip");
  return {axes(margin), axes(grid)};
}

Index offset(Triple step, Axes shape) { return (step[0] * shape.y + step[1]) * shape.x + step[2]; }

Element element_of(const py::array& array) {
  if (py::isinstance<Array<uint8_t>>(array)) return Element::kUint8;
  if (py::isinstance<Array<uint16_t>>(array)) return Element::kUint16;
  if (py::isinstance<Array<float>>(array)) return Element::kFloat32;
  require(py::isinstance<Array<double>>(array), "unsupported element type or memory order");
  return Element::kFloat64;
}

// A Code before the clip's size is known.
struct Stencil {
  Stencil(CodeKind code_kind, std::vector<std::vector<Tap>> taps, Triple centre_step)
      : kind(code_kind), neighbours(std::move(taps)), centre(centre_step) {
    const bool compares = kind == CodeKind::kCompare || kind == CodeKind::kUniform;
    const size_t n = neighbours.size();
    require(n == 8 || (compares && (n == 2 || n == 4)), "wrong number of neighbours");
    for (const auto& neighbour : neighbours) {
      require(neighbour.size() == 1 || neighbour.size() == 4, "a neighbour has 1 or 4 taps");
      for (const Tap& tap : neighbour) {
        for (int i = 0; i < 3; ++i) {
          const Index own = std::abs(tap[i]), shift = std::abs(centre[i]);
          reach[i] = std::max({reach[i], shift, compares ? own : own + shift});
        }
      }
    }
    if (kind == CodeKind::kTimeGradient) {
      require(
          neighbours[2][0][2] == 0 && neighbours[6][0][2] == 0 && reach[2] > std::abs(centre[2]),
          "the time gradient needs the ring of the frame");
    }
  }

  Code code(Axes shape) const {
    Code result{kind, offset(centre, shape), static_cast<int>(neighbours.size()), {}};
    for (size_t i = 0; i < neighbours.size(); ++i) {
      Neighbour& to = result.neighbours[i];
      for (const Tap& tap : neighbours[i]) {
        to.offsets[to.n_taps] = offset({tap[0], tap[1], tap[2]}, shape);
        to.weights[to.n_taps++] = static_cast<int32_t>(tap[3]);
      }
    }
    return result;
  }

  CodeKind kind;
  std::vector<std::vector<Tap>> neighbours;
  Triple centre, reach{};
};

py::array code_histograms(const Array<uint8_t>& array, const std::vector<const Stencil*>& stencils,
                          Triple margin, Triple grid, bool normalize, int n_threads) {
  const Clip clip = clip_of(array);
  const Cells cells = cells_of(clip.shape, margin, grid);
  std::vector<Code> codes;
  Index size = 0;
  for (const Stencil* stencil : stencils) {
    for (int i = 0; i < 3; ++i) {
      require(stencil && stencil->reach[i] <= margin[i], "a stencil reaches past the margin");
    }
    codes.push_back(stencil->code(clip.shape));
    size += kernels->code_bins(codes.back()) * volume(cells.grid);
  }
  py::array out = normalize ? py::array(Array<float>(size)) : Array<uint32_t>(size);
  void* data = out.mutable_data();
  run(kernels->code_histograms, clip, cells, codes.data(), static_cast<int>(codes.size()),
      static_cast<uint32_t*>(normalize ? nullptr : data),
      static_cast<float*>(normalize ? data : nullptr), threads(n_threads));
  return out;
}

Array<double> gradient_histograms(const Array<uint8_t>& array,
                                  const std::vector<std::array<int, 2>>& down_right, Triple margin,
                                  Triple grid, int n_bins, bool full_circle, bool sobel,
                                  bool by_magnitude, int n_threads) {
  const Clip clip = clip_of(array);
  const Cells cells = cells_of(clip.shape, margin, grid);
  require(n_bins > 0, "n_bins must be positive");
  const Triple strides{clip.shape.y * clip.shape.x, clip.shape.x, 1};
  std::vector<Plane> planes;
  for (const auto& [down, right] : down_right) {
    require(down != right && margin.at(down) > 0 && margin.at(right) > 0, "a plane needs a margin");
    planes.push_back({strides[right], strides[down]});
  }
  const Index n_planes = planes.size();
  Array<double> out({grid[0], grid[1], grid[2], n_planes, Index{n_bins}});
  run(kernels->gradient_histograms, clip, cells, planes.data(), static_cast<int>(n_planes),
      Voting{n_bins, full_circle, sobel, by_magnitude}, out.mutable_data(), threads(n_threads));
  return out;
}

Array<double> gabor_sums(const Array<uint8_t>& padded, const Array<float>& taps, Triple grid,
                         int n_threads) {
  const Clip clip = clip_of(padded);
  const Axes size = shape_of(taps);
  require(size.y == 4 && size.x % 2, "taps must be (filters, 4, odd)");
  const Cells cells = cells_of(clip.shape, {0, size.x / 2, size.x / 2}, grid);
  Array<double> out({volume(cells.grid), size.t, Index{2}});
  run(kernels->gabor_sums, clip, cells.grid, taps.data(), size.t, size.x, out.mutable_data(),
      threads(n_threads));
  return out;
}

// Separable filters come as (count, t + y + x), others as (count, y, x).
Filters filters_of(const Array<float>& weights, Triple patch) {
  const bool separable = weights.ndim() == 2;
  require(within(axes(patch), {1024, 1024, 1024}) && weights.size() > 0 &&
              (separable ? weights.shape(1) == patch[0] + patch[1] + patch[2]
                         : weights.ndim() == 3 && weights.shape(1) == patch[1] &&
                               weights.shape(2) == patch[2]),
          "the filters do not have the size of the patch");
  return {weights.data(), weights.shape(0), axes(patch), separable};
}

Array<float> convolve(const Array<uint8_t>& array, const Array<float>& weights, Triple patch,
                      int n_threads) {
  const Clip clip = clip_of(array);
  const Filters filters = filters_of(weights, patch);
  Array<float> out({filters.count, clip.shape.t, clip.shape.y, clip.shape.x});
  run(kernels->convolve, clip, filters, out.mutable_data(), threads(n_threads));
  return out;
}

Array<uint8_t> binary_codes(const Array<uint8_t>& array, const Array<float>& first_weights,
                            const Array<float>& second_weights, Triple patch, int n_threads) {
  const Clip clip = clip_of(array);
  const Filters first = filters_of(first_weights, patch),
                second = filters_of(second_weights, patch);
  require(second.count <= 8, "a code has at most 8 bits");
  Array<uint8_t> out({first.count, clip.shape.t, clip.shape.y, clip.shape.x});
  run(kernels->binary_codes, clip, first, second, out.mutable_data(), threads(n_threads));
  return out;
}

std::vector<Array<double>> mode_covariances(const Array<float>& map, Triple patch) {
  require(within(axes(patch), shape_of(map)), "the patch does not fit the map");
  std::vector<Array<double>> out;
  double* data[3];
  for (int axis = 0; axis < 3; ++axis) {
    out.push_back(Array<double>({patch[axis], patch[axis]}));
    data[axis] = out.back().mutable_data();
    std::fill_n(data[axis], out.back().size(), 0.0);
  }
  run(kernels->mode_covariances, map.data(), shape_of(map), axes(patch), data);
  return out;
}

Array<float> squeeze(const Array<uint8_t>& array, int n_bits) {
  const Clip codes = clip_of(array);
  require(n_bits >= 1 && n_bits <= 8, "a code has 1 to 8 bits");
  Array<float> out({Index{n_bits}, codes.shape.t + codes.shape.y + codes.shape.x});
  run(kernels->squeeze, codes, n_bits, out.mutable_data());
  return out;
}

void block_histograms(const Array<uint8_t>& array, int n_bits,
                      const std::optional<Array<float>>& gates, Triple block, Triple stride,
                      Array<uint16_t>& out) {
  const Clip codes = clip_of(array);
  const Axes shape = codes.shape;
  require(n_bits >= 1 && n_bits <= 8, "a code has 1 to 8 bits");
  require(within(axes(block), shape) && within(axes(stride), shape), "the block does not fit");
  require(!gates || gates->size() == n_bits * (shape.t + shape.y + shape.x), "wrong size of gates");
  Index size = 1 << n_bits;
  for (int i = 0; i < 3; ++i) size *= (array.shape(i) - block[i]) / stride[i] + 1;
  require(out.size() == size, "wrong size of output");
  run(kernels->block_histograms, codes, n_bits, gates ? gates->data() : nullptr, axes(block),
      axes(stride), out.mutable_data());
}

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

template <class T>
Array<T> scatter_product(const Array<T>& features, const Array<T>& weights) {
  const Axes shape = shape_of(features), size = shape_of(weights);
  require(size.t == shape.t && size.x == shape.x, "expected weights (cells, classes, bins)");
  Array<T> out({size.t, size.y, size.x});
  run(kernels->scatter_product, features.data(), shape, weights.data(), size.y,
      element_of(features), out.mutable_data());
  return out;
}

Array<uint8_t> to_grey(const py::array& pixels, double low, double scale) {
  require(
      pixels.ndim() == 4 && (pixels.shape(3) == 1 || pixels.shape(3) == 3 || pixels.shape(3) == 4),
      "expected (frames, rows, columns, 1, 3 or 4)");
  Array<uint8_t> out({pixels.shape(0), pixels.shape(1), pixels.shape(2)});
  run(kernels->to_grey, pixels.data(), element_of(pixels), out.size(),
      static_cast<int>(pixels.shape(3)), low, scale, out.mutable_data());
  return out;
}

Array<uint8_t> mix_frames(const Array<uint8_t>& array, const Array<float>& weights, int n_threads) {
  const Clip clip = clip_of(array);
  require(weights.ndim() == 2 && weights.shape(1) == clip.shape.t, "expected a weight a frame");
  Array<uint8_t> out({weights.shape(0), clip.shape.y, clip.shape.x});
  run(kernels->mix_frames, clip, weights.data(), weights.shape(0), out.mutable_data(),
      threads(n_threads));
  return out;
}

Array<uint8_t> magnify(const Array<uint8_t>& array, const std::vector<float>& gains,
                       float fast_rate, float slow_rate, Array<float>& means, bool first) {
  const Clip clip = clip_of(array);
  const Axes shape = clip.shape;
  Index side = std::min(shape.y, shape.x);
  for (size_t level = 1; level < gains.size(); ++level) side = (side + 1) / 2;
  require(gains.size() >= 3 && side >= 4, "the pyramid does not fit the frame");
  require(means.size() == 2 * ((shape.y + 1) / 2) * ((shape.x + 1) / 2), "wrong size of means");
  Array<uint8_t> out({shape.t, shape.y, shape.x});
  run(kernels->magnify, clip, gains.data(), static_cast<int>(gains.size()), fast_rate, slow_rate,
      means.mutable_data(), first, out.mutable_data());
  return out;
}

// Aligns the pictures in turn, each starting from the pose of the one before.
py::tuple align(const Array<float>& reference, const Array<float>& basis,
                const Array<float>& hessians, const Array<float>& texture,
                const Array<float>& prior, const Array<float>& damping,
                const Array<float>& pictures, double tolerance, const Array<double>& pose,
                Array<double>& lighting) {
  constexpr Index side = Template::kSide, cells = Template::kCells, terms = Template::kTerms;
  require(reference.size() == side * side && basis.size() == terms * side * side &&
              hessians.size() == cells * terms * terms && texture.size() == cells &&
              prior.size() == cells && damping.size() == terms && pose.size() == 6 &&
              lighting.size() == 4,
          "wrong size of template");
  const Axes shape = shape_of(pictures);
  require(shape.y == shape.x && shape.x >= 2 && shape.x <= 1024, "expected square pictures");
  const Template to{reference.data(), basis.data(), hessians.data(),
                    texture.data(),   prior.data(), damping.data()};
  Array<double> poses({shape.t, Index{2}, Index{3}});
  Array<float> rests({shape.t, side, side});
  const auto each = [&](const double* last, double* next, double* light, float* rest) {
    for (Index t = 0; t < shape.t; ++t, last = next, next += 6) {
      std::copy_n(last, 6, next);
      kernels->align(to, pictures.data() + t * shape.y * shape.x, static_cast<int>(shape.x),
                     tolerance, next, light, rest + t * side * side);
    }
  };
  run(each, pose.data(), poses.mutable_data(), lighting.mutable_data(), rests.mutable_data());
  return py::make_tuple(poses, rests);
}

py::arg exact(const char* name) { return py::arg(name).noconvert(); }

void bind_runtime(py::module_& m) {
  const char* forced = std::getenv("MECORE_TARGET");
  set_target(forced && *forced ? forced : supported_targets().front()->name);
  // OpenMP's threads do not survive a fork, and the child would wait for them for ever. GNU's
  // runtime can let them go beforehand; with LLVM's, the child does without.
#if defined(KMP_VERSION_MAJOR)
  pthread_atfork(nullptr, nullptr, [] { threads_lost = true; });
#else
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif

  m.def("targets", [] {
    std::vector<std::string> names;
    for (const Kernels* target : supported_targets()) names.push_back(target->name);
    return names;
  });
  m.def("target", [] { return kernels->name; });
  m.def("set_target", set_target, "name"_a);
  m.def("max_threads", omp_get_max_threads);
  m.def("set_max_threads", [](int count) { omp_set_num_threads(std::max(1, count)); }, "count"_a);
}

void bind_descriptors(py::module_& m) {
  py::enum_<CodeKind>(m, "CodeKind")
      .value("compare", CodeKind::kCompare)
      .value("uniform", CodeKind::kUniform)
      .value("direction", CodeKind::kDirection)
      .value("late_fusion", CodeKind::kLateFusion)
      .value("early_fusion", CodeKind::kEarlyFusion)
      .value("time_gradient", CodeKind::kTimeGradient);
  py::class_<Stencil>(m, "Stencil")
      .def(py::init<CodeKind, std::vector<std::vector<Tap>>, Triple>(), "kind"_a, "neighbours"_a,
           "centre"_a = Triple{});
  m.def("code_histograms", code_histograms, exact("clip"), "stencils"_a, "margin"_a, "grid"_a,
        "normalize"_a, "n_threads"_a);
  m.def("gradient_histograms", gradient_histograms, exact("clip"), "planes"_a, "margin"_a, "grid"_a,
        "n_bins"_a, "full_circle"_a, "sobel"_a, "by_magnitude"_a, "n_threads"_a);
  m.def("gabor_sums", gabor_sums, exact("padded"), exact("taps"), "grid"_a, "n_threads"_a);
}

void bind_network(py::module_& m) {
  m.def("convolve", convolve, exact("clip"), exact("filters"), "patch"_a, "n_threads"_a);
  m.def("binary_codes", binary_codes, exact("clip"), exact("first"), exact("second"), "patch"_a,
        "n_threads"_a);
  m.def("mode_covariances", mode_covariances, exact("volume"), "patch"_a);
  m.def("squeeze", squeeze, exact("codes"), "n_bits"_a);
  m.def("block_histograms", block_histograms, exact("codes"), "n_bits"_a, exact("gates"), "block"_a,
        "stride"_a, exact("out"));
}

void bind_learning(py::module_& m) {
  py::enum_<Measure>(m, "Measure")
      .value("dot", Measure::kDot)
      .value("squared_distance", Measure::kSquaredDistance)
      .value("chi_squared", Measure::kChiSquared)
      .value("intersection", Measure::kIntersection);
  m.def("scatter_product", scatter_product<float>, exact("features"), exact("weights"));
  m.def("scatter_product", scatter_product<double>, exact("features"), exact("weights"));
  m.def("pairwise", pairwise, exact("a"), exact("b"), "measure"_a, "n_threads"_a);
}

void bind_video(py::module_& m) {
  m.def("align", align, exact("reference"), exact("basis"), exact("hessians"), exact("texture"),
        exact("prior"), exact("damping"), exact("pictures"), "tolerance"_a, exact("pose"),
        exact("lighting"));
  m.def("to_grey", to_grey, exact("pixels"), "low"_a, "scale"_a);
  m.def("mix_frames", mix_frames, exact("clip"), exact("weights"), "n_threads"_a);
  m.def("magnify", magnify, exact("clip"), "gains"_a, "fast_rate"_a, "slow_rate"_a, exact("means"),
        "first"_a);
}

}  // namespace
}  // namespace mecore

PYBIND11_MODULE(_core, m) {
  mecore::bind_runtime(m);
  mecore::bind_descriptors(m);
  mecore::bind_network(m);
  mecore::bind_learning(m);
  mecore::bind_video(m);
}
