// What the bindings share. Python converts input and explains mistakes; a binding converts nothing,
// checks again what memory safety needs, and releases the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <vector>

#include "../kernels.hpp"

namespace mecore {

namespace py = pybind11;
using namespace py::literals;

template <class T>
using Array = py::array_t<T, py::array::c_style>;
using Triple = std::array<Index, 3>;

void bind_runtime(py::module_& m);
void bind_descriptors(py::module_& m);
void bind_network(py::module_& m);
void bind_learning(py::module_& m);
void bind_video(py::module_& m);
void bind_faces(py::module_& m);

// Those of the instruction set in use.
extern const Kernels* kernels;

// The threads to run on, where 0 asks for OpenMP's default.
int threads(int n_threads);

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

inline void require_below(const Array<Index>& positions, Index end) {
  const auto is_inside = [=](Index position) { return position >= 0 && position < end; };
  require(std::all_of(positions.data(), positions.data() + positions.size(), is_inside),
          "a position is out of range");
}

template <class Kernel, class... Arguments>
void run(Kernel kernel, Arguments... arguments) {
  const py::gil_scoped_release release;
  kernel(arguments...);
}

inline Axes axes(Triple a) { return {a[0], a[1], a[2]}; }
inline Index volume(Axes a) { return a.t * a.y * a.x; }
inline bool within(Axes a, Axes most) {
  return std::min({a.t, a.y, a.x}) > 0 && a.t <= most.t && a.y <= most.y && a.x <= most.x;
}

inline Axes shape_of(const py::array& array) {
  require(array.ndim() == 3 && array.size() > 0 && array.size() <= INT32_MAX,
          "expected a 3-D array of 1 to 2^31 - 1 values");
  return {array.shape(0), array.shape(1), array.shape(2)};
}

inline Clip clip_of(const Array<uint8_t>& array) { return {array.data(), shape_of(array)}; }

inline Element element_of(const py::array& array) {
  if (py::isinstance<Array<uint8_t>>(array)) return Element::kUint8;
  if (py::isinstance<Array<uint16_t>>(array)) return Element::kUint16;
  if (py::isinstance<Array<float>>(array)) return Element::kFloat32;
  require(py::isinstance<Array<double>>(array), "unsupported element type or memory order");
  return Element::kFloat64;
}

inline py::arg exact(const char* name) { return py::arg(name).noconvert(); }

}  // namespace mecore
