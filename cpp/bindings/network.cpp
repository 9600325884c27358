// The stages of SE-3DPCANet.
#include "bindings.hpp"

namespace mecore {
namespace {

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
                            const Array<float>& second_weights, const Array<float>& thresholds,
                            Triple patch, int n_threads) {
  const Clip clip = clip_of(array);
  const Filters first = filters_of(first_weights, patch),
                second = filters_of(second_weights, patch);
  require(second.count <= 8, "a code has at most 8 bits");
  require(thresholds.size() == first.count * second.count,
          "expected a threshold for each pair of filters");
  Array<uint8_t> out({first.count, clip.shape.t, clip.shape.y, clip.shape.x});
  run(kernels->binary_codes, clip, first, second, thresholds.data(), out.mutable_data(),
      threads(n_threads));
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

void gate_bits(Array<uint8_t>& codes, const Array<float>& gates) {
  const Axes shape = shape_of(codes);
  require(gates.ndim() == 2 && gates.shape(0) <= 8 && gates.shape(1) == shape.t + shape.y + shape.x,
          "expected gates (bits, frames + rows + columns)");
  run(kernels->gate_bits, codes.mutable_data(), shape, static_cast<int>(gates.shape(0)),
      gates.data());
}

BlockGrid block_grid(Axes shape, Axes block, Axes stride) {
  require(within(block, shape) && within(stride, shape), "the block does not fit");
  const Axes counts{(shape.t - block.t) / stride.t + 1, (shape.y - block.y) / stride.y + 1,
                    (shape.x - block.x) / stride.x + 1};
  return {shape, block, stride, counts};
}

Array<uint16_t> block_counts(const Array<uint8_t>& codes, const Array<float>& openness,
                             const Array<Index>& rows, Index first, Index end, int n_bits,
                             Triple block, Triple stride, float root_scale) {
  require(codes.ndim() == 5, "expected codes (clips, maps, frames, rows, columns)");
  require(n_bits >= 1 && n_bits <= 8, "a code has 1 to 8 bits");
  const BlockGrid grid =
      block_grid({codes.shape(2), codes.shape(3), codes.shape(4)}, axes(block), axes(stride));
  const Index n_maps = codes.shape(1), n_blocks = n_maps * volume(grid.counts);
  require(openness.size() == codes.shape(0) * n_blocks, "expected an openness for each block");
  require(0 <= first && first <= end && end <= n_blocks, "there are no such blocks");
  require_below(rows, codes.shape(0));

  const Index n_rows = rows.size(), width = (end - first) << n_bits;
  Array<uint16_t> out({n_rows, width});
  const auto count_rows = [&](const uint8_t* maps, const float* shares, const Index* row,
                              uint16_t* counts) {
    for (Index i = 0; i < n_rows; ++i) {
      kernels->block_counts(maps + row[i] * n_maps * volume(grid.shape), grid,
                            shares + row[i] * n_blocks, first, end, n_bits, root_scale,
                            counts + i * width);
    }
  };
  run(count_rows, codes.data(), openness.data(), rows.data(), out.mutable_data());
  return out;
}

}  // namespace

void bind_network(py::module_& m) {
  m.def("convolve", convolve, exact("clip"), exact("filters"), "patch"_a, "n_threads"_a);
  m.def("binary_codes", binary_codes, exact("clip"), exact("first"), exact("second"),
        exact("thresholds"), "patch"_a, "n_threads"_a);
  m.def("mode_covariances", mode_covariances, exact("volume"), "patch"_a);
  m.def("squeeze", squeeze, exact("codes"), "n_bits"_a);
  m.def("gate_bits", gate_bits, exact("codes"), exact("gates"));
  m.def("block_counts", block_counts, exact("codes"), exact("openness"), exact("rows"), "first"_a,
        "end"_a, "n_bits"_a, "block"_a, "stride"_a, "root_scale"_a);
}

}  // namespace mecore
