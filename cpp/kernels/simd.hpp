// Vectors as wide as the target, through the GCC and Clang vector extensions. Every intrinsic of
// the project is here, each for an operation that the compilers do not find by themselves.
#pragma once

#include "target.hpp"

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define MECORE_INLINE inline __attribute__((always_inline))
// For a hot loop that needs all the registers, which it would not get inside its caller.
#define MECORE_APART __attribute__((noinline, flatten))
#define MECORE_UNROLL _Pragma("GCC unroll 64")

#if defined(__AVX512BW__)
#define MECORE_BYTES 64
#define MECORE_X86(operation) _mm512_##operation
#define MECORE_INTEGERS __m512i
#elif defined(__AVX2__)
#define MECORE_BYTES 32
#define MECORE_X86(operation) _mm256_##operation
#define MECORE_INTEGERS __m256i
#elif defined(__SSE2__)
#define MECORE_BYTES 16
#define MECORE_X86(operation) _mm_##operation
#define MECORE_INTEGERS __m128i
#else
#define MECORE_BYTES 16
#endif

namespace mecore::MECORE_TARGET {
namespace {

constexpr int kBytes = MECORE_BYTES;
constexpr int kFloats = kBytes / 4;
// A comparison gives a mask register, under which the next operation runs at no extra cost.
constexpr bool kHasMaskRegisters = kBytes == 64;
// Most shuffles stay within each segment of this many bytes.
constexpr int kSegmentBytes = 16;
constexpr int kSegments = kBytes / kSegmentBytes;

template <class T>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};
template <class T>
using Vector = typename VectorOf<T>::Type;
using U8 = Vector<uint8_t>;
using I8 = Vector<int8_t>;
using U16 = Vector<uint16_t>;
using I16 = Vector<int16_t>;
using I32 = Vector<int32_t>;
using F32 = Vector<float>;

template <class T>
MECORE_INLINE Vector<T> load(const T* from) {
  Vector<T> v;
  std::memcpy(&v, from, kBytes);
  return v;
}

template <class T>
MECORE_INLINE void store(T* to, Vector<T> v) {
  std::memcpy(to, &v, kBytes);
}

MECORE_INLINE U8 all_bytes(uint8_t value) { return U8{} + value; }

// kFloats bytes, one to a lane.
MECORE_INLINE I32 load_widened(const uint8_t* from) {
#if defined(__AVX512BW__)
  return (I32)_mm512_maskz_cvtepu8_epi32(0xffff, _mm_loadu_si128((const __m128i*)from));
#elif defined(__AVX2__)
  return (I32)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i*)from));
#else
  typedef uint8_t Bytes __attribute__((vector_size(kFloats)));
  Bytes v;
  std::memcpy(&v, from, kFloats);
  return __builtin_convertvector(v, I32);
#endif
}

MECORE_INLINE I32 load_widened(const uint16_t* from) {
#if defined(__AVX512BW__)
  return (I32)_mm512_maskz_cvtepu16_epi32(0xffff, _mm256_loadu_si256((const __m256i*)from));
#elif defined(__AVX2__)
  return (I32)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i*)from));
#else
  return I32{from[0], from[1], from[2], from[3]};
#endif
}

// Stores each lane in 16 bits, which it must fit.
MECORE_INLINE void store_narrowed(void* to, I32 v) {
#if defined(__AVX2__) && !defined(__AVX512BW__)
  const __m128i narrow =
      _mm_packus_epi32(_mm256_castsi256_si128((__m256i)v), _mm256_extracti128_si256((__m256i)v, 1));
#else
  typedef uint16_t Narrow __attribute__((vector_size(kBytes / 2)));
  const Narrow narrow = __builtin_convertvector(v, Narrow);
#endif
  std::memcpy(to, &narrow, sizeof narrow);
}

// Makes a loaded vector stay in a register. GCC would load it again for each use.
template <class V>
MECORE_INLINE V in_register(V v) {
#if defined(__SSE2__)
  __asm__("" : "+v"(v));
#endif
  return v;
}

// Hides how an address was made, or GCC would rearrange its sums and run out of registers.
template <class T>
MECORE_INLINE T* opaque(T* address) {
  __asm__("" : "+r"(address));
  return address;
}

// Makes the compiler finish `done` before it reads from the address. GCC would start on all parts
// of a long formula at once, and run out of registers.
template <class V, class T>
MECORE_INLINE T* after([[maybe_unused]] V& done, T* address) {
#if defined(__SSE2__)
  __asm__("" : "+v"(done), "+r"(address));
#endif
  return address;
}

// Lane i is lane source(i) of a and b laid end to end.
template <class Source>
MECORE_INLINE F32 shuffle(F32 a, F32 b, Source source) {
  I32 sources{};
  MECORE_UNROLL
  for (int i = 0; i < kFloats; ++i) sources[i] = source(i);
#if defined(__clang__)
  F32 result{};
  MECORE_UNROLL
  for (int i = 0; i < kFloats; ++i)
    result[i] = (sources[i] < kFloats ? a : b)[sources[i] % kFloats];
  return result;
#else
  return __builtin_shuffle(a, b, sources);
#endif
}

// The even (kOdd = 0) or odd lanes of a, and then of b.
template <int kOdd>
MECORE_INLINE F32 alternate_floats(F32 a, F32 b) {
  return shuffle(a, b, [](int i) { return 2 * i + kOdd; });
}

// The inverse of alternate_floats: it gives a (kSecond = 0) or b.
template <int kSecond>
MECORE_INLINE F32 merge_floats(F32 even, F32 odd) {
  return shuffle(even, odd, [](int i) { return i % 2 * kFloats + (kSecond * kFloats + i) / 2; });
}

MECORE_INLINE F32 to_float(I32 v) { return __builtin_convertvector(v, F32); }

template <class Sum>
MECORE_INLINE double sum_lanes(Sum lanes) {
  typedef decltype(+lanes[0]) Quarter __attribute__((vector_size(16)));
  Quarter parts[kBytes / 16], sum{};
  std::memcpy(parts, &lanes, kBytes);
  for (const Quarter& part : parts) sum += part;
  double total = 0;
  for (size_t i = 0; i < 16 / sizeof lanes[0]; ++i) total += sum[i];
  return total;
}

// Integers are added as doubles, which hold their total exactly.
MECORE_INLINE double sum_lanes(I32 lanes) {
  typedef double Doubles __attribute__((vector_size(2 * kBytes)));
  const Doubles all = __builtin_convertvector(lanes, Doubles);
  Vector<double> halves[2];
  std::memcpy(halves, &all, sizeof all);
  return sum_lanes(halves[0] + halves[1]);
}

// The nearest grey level, halves upwards.
template <class T>
MECORE_INLINE uint8_t to_level(T value) {
  return static_cast<uint8_t>(static_cast<int32_t>(lesser(greater(value + T(0.5), T(0)), T(255))));
}

// to_level in each lane.
MECORE_INLINE I32 to_levels(F32 v) {
#if defined(__AVX512BW__)
  const F32 capped = _mm512_maskz_min_ps(0xffff, v + 0.5f, F32{} + 255);
#elif defined(__SSE2__)
  const F32 capped = MECORE_X86(min_ps)(v + 0.5f, F32{} + 255);
#else
  const F32 capped = lesser<F32>(v + 0.5f, F32{} + 255);
#endif
  return greater(__builtin_convertvector(capped, I32), I32{});
}

MECORE_INLINE F32 square_root(F32 v) {
#if defined(__AVX512BW__)
  return _mm512_maskz_sqrt_ps(0xffff, v);
#elif defined(__SSE2__)
  return MECORE_X86(sqrt_ps)(v);
#else
  for (int i = 0; i < kFloats; ++i) v[i] = __builtin_sqrtf(v[i]);
  return v;
#endif
}

// Each segment from its own address: base + offsets[segment * stride].
MECORE_INLINE U8 load_segments(const uint8_t* base, const Index* offsets, int stride) {
  [[maybe_unused]] const auto segment = [=](int i) { return base + offsets[i * stride]; };
#if defined(__AVX512BW__)
  __m512i v = _mm512_maskz_broadcast_i32x4(0xffff, _mm_loadu_si128((const __m128i*)segment(0)));
  MECORE_UNROLL
  for (int i = 1; i < kSegments; ++i) {
    v = _mm512_mask_broadcast_i32x4(v, 0xf << 4 * i, _mm_loadu_si128((const __m128i*)segment(i)));
  }
  return (U8)v;
#elif defined(__AVX2__)
  return (U8)_mm256_loadu2_m128i((const __m128i*)segment(1), (const __m128i*)segment(0));
#else
  return load(segment(0));
#endif
}

// (a + b + 1) / 2 in each byte.
MECORE_INLINE U8 average(U8 a, U8 b) {
#if defined(__SSE2__)
  return (U8)MECORE_X86(avg_epu8)((MECORE_INTEGERS)a, (MECORE_INTEGERS)b);
#else
  return (a | b) - ((a ^ b) >> 1);
#endif
}

// The bits of `if_set` where `mask` has its bits set, and elsewhere those of `if_clear`.
MECORE_INLINE U8 choose_bits(U8 mask, U8 if_set, U8 if_clear) {
#if defined(__AVX512BW__)
  constexpr int kTruthTable = 0xe4;
  return (U8)_mm512_ternarylogic_epi32((__m512i)if_set, (__m512i)if_clear, (__m512i)mask,
                                       kTruthTable);
#else
  return if_clear ^ ((if_set ^ if_clear) & mask);
#endif
}

// Sets bit i of the bytes where a > b. It is called for i = 0 to 7, in this order.
MECORE_INLINE void set_bit_if_greater(U8& bits, [[maybe_unused]] int i, I8 a, I8 b) {
#if defined(__AVX512BW__)
  const __mmask64 is_greater = _mm512_cmpgt_epi8_mask((__m512i)a, (__m512i)b);
  bits = (U8)_mm512_mask_add_epi8((__m512i)bits, is_greater, (__m512i)bits,
                                  (__m512i)all_bytes(1 << i));
#else
  bits = in_register(average(bits, (U8)(a > b)));  // shifts the answer in from the top
#endif
}

// 1 in the lanes whose index % 4 is `value`, and else 0.
MECORE_INLINE F32 one_where(I32 index, int value) {
#if defined(__AVX2__)
  F32 table{};
  MECORE_UNROLL
  for (int i = 0; i < kFloats; ++i) table[i] = i % 4 == value ? 1 : 0;
#if defined(__AVX512BW__)
  return _mm512_maskz_permutevar_ps(0xffff, table, (__m512i)index);
#else
  return _mm256_permutevar_ps(table, (__m256i)index);
#endif
#else
  return (index & 3) == value ? F32{} + 1 : F32{};
#endif
}

// a * b + c. The product must be exact, because only some targets round it before they add.
MECORE_INLINE F32 add_exact_product(F32 a, F32 b, F32 c) {
#if defined(__AVX512BW__) || (defined(__AVX2__) && defined(__FMA__))
  return MECORE_X86(fmadd_ps)(a, b, c);
#else
  return a * b + c;
#endif
}

// kScale times the even (odd = 0) or the odd bytes, as 16-bit lanes.
template <uint8_t kScale = 1>
MECORE_INLINE I16 alternate_bytes(I8 v, int odd) {
#if defined(__AVX2__)
  const U16 factors = (U16{} + kScale) << 8 * odd;
  return (I16)MECORE_X86(maddubs_epi16)((MECORE_INTEGERS)factors, (MECORE_INTEGERS)v);
#else
  return ((odd ? (I16)v : (I16)((U16)v << 8)) >> 8) * kScale;
#endif
}

// a[2i] * b[2i] + a[2i+1] * b[2i+1] in each 16-bit lane, which it must fit.
MECORE_INLINE I16 multiply_pairs(U8 a, I8 b) {
#if defined(__AVX2__)
  return (I16)MECORE_X86(maddubs_epi16)((MECORE_INTEGERS)a, (MECORE_INTEGERS)b);
#else
  return ((I16)a & 255) * alternate_bytes(b, 0) + (I16)((U16)a >> 8) * alternate_bytes(b, 1);
#endif
}

// The inverse of alternate_bytes, for values from 0 to 255.
MECORE_INLINE U8 join_bytes(I16 even, I16 odd) { return (U8)((U16)even | (U16)odd << 8); }

// a[2i] * b[2i] + a[2i+1] * b[2i+1] in each 32-bit lane.
MECORE_INLINE I32 multiply_pairs(I16 a, I16 b) {
#if defined(__SSE2__)
  return (I32)MECORE_X86(madd_epi16)((MECORE_INTEGERS)a, (MECORE_INTEGERS)b);
#else
  const auto even = [](I16 v) { return (I32)((Vector<uint32_t>)v << 16) >> 16; };
  return even(a) * even(b) + ((I32)a >> 16) * ((I32)b >> 16);
#endif
}

// Interleaves the low (kHigh = 0) or high halves of each segment of a and b.
template <int kHigh>
MECORE_INLINE U8 interleave(U8 a, U8 b) {
#if defined(__SSE2__)
  const auto x = (MECORE_INTEGERS)a, y = (MECORE_INTEGERS)b;
  return (U8)(kHigh ? MECORE_X86(unpackhi_epi8)(x, y) : MECORE_X86(unpacklo_epi8)(x, y));
#else
  constexpr int k = 8 * kHigh;
  return U8{a[k],     b[k],     a[k + 1], b[k + 1], a[k + 2], b[k + 2], a[k + 3], b[k + 3],
            a[k + 4], b[k + 4], a[k + 5], b[k + 5], a[k + 6], b[k + 6], a[k + 7], b[k + 7]};
#endif
}

template <int kHigh>
MECORE_INLINE I16 interleave(I16 a, I16 b) {
#if defined(__SSE2__)
  const auto x = (MECORE_INTEGERS)a, y = (MECORE_INTEGERS)b;
  return (I16)(kHigh ? MECORE_X86(unpackhi_epi16)(x, y) : MECORE_X86(unpacklo_epi16)(x, y));
#else
  constexpr int k = 4 * kHigh;
  return I16{a[k], b[k], a[k + 1], b[k + 1], a[k + 2], b[k + 2], a[k + 3], b[k + 3]};
#endif
}

// The two as bytes, clipped to -128..127, in the lanes from which `interleave` made them.
MECORE_INLINE I8 join_clipped(I16 low, I16 high) {
#if defined(__SSE2__)
  return (I8)MECORE_X86(packs_epi16)((MECORE_INTEGERS)low, (MECORE_INTEGERS)high);
#else
  I8 result{};
  for (int i = 0; i < kBytes; ++i) {
    result[i] = lesser<int>(greater<int>((i < 8 ? low : high)[i % 8], -128), 127);
  }
  return result;
#endif
}

// -1 where a 32-bit lane is negative, else 0, in the lanes from which `interleave` made the two.
MECORE_INLINE I16 join_signs(I32 low, I32 high) {
#if defined(__SSE2__)
  return (I16)MECORE_X86(packs_epi32)((MECORE_INTEGERS)low, (MECORE_INTEGERS)high) >> 15;
#else
  const I16 a = (I16)low, b = (I16)high;
  return I16{a[1], a[3], a[5], a[7], b[1], b[3], b[5], b[7]} >> 15;
#endif
}

// Bytes 4 * kQuarter to 4 * kQuarter + 3 of each segment, one to a lane.
template <int kQuarter>
MECORE_INLINE I32 quarter_of(U8 v) {
  return (I32)interleave<kQuarter % 2>((I16)interleave<kQuarter / 2>(v, U8{}), I16{});
}

// The inverse of quarter_of. Values are clipped to 0..255.
MECORE_INLINE U8 join_quarters(const I32 quarters[4]) {
#if defined(__SSE2__)
  const auto half = [=](int i) {
    return MECORE_X86(packs_epi32)((MECORE_INTEGERS)quarters[i], (MECORE_INTEGERS)quarters[i + 1]);
  };
  return (U8)MECORE_X86(packus_epi16)(half(0), half(2));
#else
  typedef int32_t Joined __attribute__((vector_size(4 * kBytes)));
  Joined all;
  for (int i = 0; i < 4; ++i) {
    const I32 clipped = lesser(greater(quarters[i], I32{}), I32{} + 255);
    std::memcpy(reinterpret_cast<char*>(&all) + i * kBytes, &clipped, kBytes);
  }
  return __builtin_convertvector(all, U8);
#endif
}

// Transposes 16 x 16 bytes within each segment of the vectors.
MECORE_INLINE void transpose_bytes(U8 v[kSegmentBytes]) {
  MECORE_UNROLL
  for (int stage = 0; stage < 4; ++stage) {
    U8 mixed[16];
    MECORE_UNROLL
    for (int i = 0; i < 8; ++i) {
      mixed[2 * i] = interleave<0>(v[i], v[i + 8]);
      mixed[2 * i + 1] = interleave<1>(v[i], v[i + 8]);
    }
    MECORE_UNROLL
    for (int i = 0; i < 16; ++i) v[i] = mixed[i];
  }
}

// count_bits counts the set bits of each byte, of which only the low kCountedBits may be set.
// Counting by bit slices beats a table up to kMostSlicedBins bins.
#if defined(__AVX512BITALG__)
constexpr int kCountedBits = 8, kMostSlicedBins = 256;
MECORE_INLINE U8 count_bits(U8 v) { return (U8)_mm512_popcnt_epi8((__m512i)v); }
#elif defined(__AVX2__)
constexpr int kCountedBits = 4, kMostSlicedBins = 64;
MECORE_INLINE U8 count_bits(U8 v) {
  const U8 table = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4,
                    0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
  return (U8)_mm256_shuffle_epi8((__m256i)table, (__m256i)v);
}
#elif defined(__aarch64__)
constexpr int kCountedBits = 8, kMostSlicedBins = 64;
MECORE_INLINE U8 count_bits(U8 v) { return (U8)vcntq_u8((uint8x16_t)v); }
#else
constexpr int kCountedBits = 8, kMostSlicedBins = 16;
MECORE_INLINE U8 count_bits(U8 v) {
  v -= (U8)((U16)v >> 1) & 0x55;
  v = (v & 0x33) + ((U8)((U16)v >> 2) & 0x33);
  return (v + (U8)((U16)v >> 4)) & 0x0f;
}
#endif

}  // namespace
}  // namespace mecore::MECORE_TARGET
