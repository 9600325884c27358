// Cuts, turns and resizes a frame at once: out(x, y) = frame(pose * (x, y, 1)).
//
// One step in the result covers `reach` pixels of the frame, and each value is the mean of about
// that many each way, so that shrinking does not alias:
//   1. the frame, with its border repeated, is averaged in blocks of max(1, floor(reach / 2))
//      pixels a side, counted from its corner;
//   2. the blocks are blurred by a box of max(1, reach / side) blocks each way;
//   3. that picture is read bilinearly, with its own border repeated.
// Only the part of the frame under the result is touched. Sums run in one order on every target.
#include "bilinear.hpp"

namespace mecore::MECORE_TARGET {
namespace {

// The box is under four blocks wide, so it reaches two blocks to each side.
constexpr int kRadius = 2, kTaps = 2 * kRadius + 1;

// Along one axis of the frame: the blocks that the result is read from.
struct Span {
  // `row` is that axis's row of the pose.
  Span(const double* row, Axes shape, Index frame_size) : n_pixels(frame_size) {
    const double reach =
        lesser<double>(__builtin_sqrt(row[0] * row[0] + row[1] * row[1]), n_pixels);
    side = greater<Index>(1, static_cast<Index>(reach / 2));
    const double half_box = greater(1.0, reach / side) / 2;
    for (int i = 0; i < kTaps; ++i) {
      const double overlap = clamped(half_box + 0.5 - __builtin_abs(i - kRadius), 0.0, 1.0);
      taps[i] = overlap / (2 * half_box * side);
    }

    per_x = row[0] / side;
    per_y = row[1] / side;
    const double corner = (row[2] + 0.5) / side - 0.5;
    const double across = per_x * (shape.x - 1), down = per_y * (shape.y - 1);
    const double least = corner + lesser(across, 0.0) + lesser(down, 0.0);
    const double most = corner + greater(across, 0.0) + greater(down, 0.0);
    last_block = divide_up(n_pixels, side) - 1;
    first = static_cast<Index>(clamped<double>(least, 0, last_block));
    count = static_cast<Index>(clamped<double>(most, 0, last_block)) + 2 - first;
    origin = corner - first;
  }

  Index padded_count() const { return count + 2 * kRadius; }
  // The frame's pixel at a position that counts from the start of the padded blocks.
  Index pixel(Index position) const {
    return clamped<Index>((first - kRadius) * side + position, 0, n_pixels - 1);
  }
  // The last place that may be read, in blocks from the first.
  float limit() const { return lesser(count - 1, last_block - first); }

  Index n_pixels, side, first, count, last_block;
  double per_x, per_y, origin;  // the pose's row, in blocks from the first
  float taps[kTaps];            // they also turn a block's sum into its mean
};

// out[i] = the sum of `side` neighbours in `sums`. The usual sides are constants, which vectorise.
template <class Side>
MECORE_INLINE void sum_neighbours(const float* __restrict sums, Side side, Index count,
                                  float* __restrict out) {
  for (Index block = 0; block < count; ++block) {
    float sum = 0;
    for (Index i = 0; i < side; ++i) sum += sums[block * side + i];
    out[block] = sum;
  }
}

template <Index kValue>
struct Constant {
  constexpr operator Index() const { return kValue; }
};

// The sums of each pixel column in one row of padded blocks.
void sum_columns(Clip frame, const Span& rows, const Span& columns, Index block_row,
                 float* __restrict sums) {
  const Index width = columns.padded_count() * columns.side;
  const Index left = columns.pixel(0), n_inside = columns.pixel(width - 1) + 1 - left;
  const Index n_before = left - (columns.first - kRadius) * columns.side;
  float* inside = sums + n_before;
  for (Index i = 0; i < rows.side; ++i) {
    const uint8_t* line = frame.data + rows.pixel(block_row * rows.side + i) * frame.shape.x + left;
    const bool is_first = i == 0;
    Index x = 0;
    for (; x + kFloats <= n_inside; x += kFloats) {
      store(inside + x, (is_first ? F32{} : load(inside + x)) + to_float(load_widened(line + x)));
    }
    for (; x < n_inside; ++x) inside[x] = (is_first ? 0 : inside[x]) + line[x];
  }
  for (Index x = 0; x < n_before; ++x) sums[x] = inside[0];
  for (Index x = n_before + n_inside; x < width; ++x) sums[x] = inside[n_inside - 1];
}

// The sums of one row of padded blocks: `column_sums` itself, or else `out`.
const float* sum_blocks(const float* column_sums, const Span& columns, float* out) {
  const Index count = columns.padded_count();
  switch (columns.side) {
    case 1:
      return column_sums;
    case 2:
      sum_neighbours(column_sums, Constant<2>(), count, out);
      break;
    case 3:
      sum_neighbours(column_sums, Constant<3>(), count, out);
      break;
    case 4:
      sum_neighbours(column_sums, Constant<4>(), count, out);
      break;
    default:
      sum_neighbours(column_sums, columns.side, count, out);
  }
  return out;
}

// Works in whole vectors, so both arrays need that much slack. `out` may be `in`.
template <int kFirstTap>
void blur_from(const float* in, Index step, const Span& span, Index count, float* out) {
  float taps[kTaps];
  std::memcpy(taps, span.taps, sizeof taps);
  for (Index x = 0; x < count; x += kFloats) {
    F32 sum = taps[kFirstTap] * load(in + x + kFirstTap * step);
    for (int i = kFirstTap + 1; i < kTaps - kFirstTap; ++i)
      sum += taps[i] * load(in + x + i * step);
    store(out + x, sum);
  }
}

void blur(const float* in, Index step, const Span& span, Index count, float* out) {
  if (span.taps[0] > 0) return blur_from<0>(in, step, span, count, out);
  if (span.taps[1] > 0) return blur_from<1>(in, step, span, count, out);
  blur_from<2>(in, step, span, count, out);
}

template <class T>
void read_bilinearly(const float* picture, int stride, const Span& rows, const Span& columns,
                     Axes shape, T* out) {
  const Readable source{
      picture, stride, columns.limit(), rows.limit(), int(columns.count - 2), int(rows.count - 2)};
  const float x_step = columns.per_x, y_step = rows.per_x;
  for (Index row = 0; row < shape.y; ++row) {
    for (Index start = 0; start < shape.x; start += kRun) {
      const float x_start = columns.origin + columns.per_y * row + columns.per_x * start;
      const float y_start = rows.origin + rows.per_y * row + rows.per_x * start;
      read_run(
          source, [=](int i) { return x_start + x_step * i; },
          [=](int i) { return y_start + y_step * i; }, lesser<Index>(kRun, shape.x - start),
          out + row * shape.x + start);
    }
  }
}

}  // namespace

void resample(Clip frame, faces::Affine pose, Axes shape, Element element, void* out) {
  const Span columns(pose.rows[0], shape, frame.shape.x), rows(pose.rows[1], shape, frame.shape.y);
  const Index stride = round_up(columns.count, kFloats);
  if (stride * rows.padded_count() > INT32_MAX) throw std::bad_alloc();
  const Buffer<float> lines(columns.padded_count() * columns.side + kFloats, 2);
  const Buffer<float> blurred(stride * rows.padded_count(), 1, Contents::kAnything);
  float* picture = blurred.part();
  for (Index row = 0; row < rows.padded_count(); ++row) {
    sum_columns(frame, rows, columns, row, lines.part(0));
    const float* sums = sum_blocks(lines.part(0), columns, lines.part(1));
    blur(sums, 1, columns, columns.count, picture + row * stride);
  }
  blur(picture, stride, rows, rows.count * stride, picture);

  if (element == Element::kUint8) {
    read_bilinearly(picture, stride, rows, columns, shape, static_cast<uint8_t*>(out));
  } else {
    read_bilinearly(picture, stride, rows, columns, shape, static_cast<float*>(out));
  }
}

}  // namespace mecore::MECORE_TARGET
