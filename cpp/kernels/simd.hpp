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

template <class T>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};
template <class T>
using Vector = typename VectorOf<T>::Type;
using U8 = Vector<uint8_t>;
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

MECORE_INLINE F32 to_float(I32 v) { return __builtin_convertvector(v, F32); }

template <class Sum>
MECORE_INLINE double sum_lanes(Sum lanes) {
  constexpr int kCount = kBytes / sizeof lanes[0];
  if constexpr (static_cast<decltype(+lanes[0])>(0.5) == 0) {
    int64_t total = 0;
    for (int i = 0; i < kCount; ++i) total += lanes[i];
    return static_cast<double>(total);
  } else {
    typedef decltype(+lanes[0]) Quarter __attribute__((vector_size(16)));
    Quarter parts[kBytes / 16], sum{};
    std::memcpy(parts, &lanes, kBytes);
    for (const Quarter& part : parts) sum += part;
    double total = 0;
    for (size_t i = 0; i < 16 / sizeof lanes[0]; ++i) total += sum[i];
    return total;
  }
}

// The nearest grey level, halves upwards.
template <class T>
MECORE_INLINE uint8_t to_level(T value) {
  return static_cast<uint8_t>(static_cast<int32_t>(lesser(greater(value + T(0.5), T(0)), T(255))));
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

// sum + step in the lanes where a >= b.
template <class V, class Key>
MECORE_INLINE V add_where_at_least(V sum, V step, Key a, Key b) {
#if defined(__AVX512BW__)
  return a >= b ? sum + step : sum;
#else
  return sum + (V)((decltype(a >= b))step & (a >= b));
#endif
}

// The even (kOdd = 0) or odd bytes as 16-bit lanes.
template <int kOdd>
MECORE_INLINE I16 alternate_bytes(U8 v) {
  return (I16)(kOdd ? (U16)v >> 8 : (U16)v & 255);
}

// kEven times each even byte plus kOdd times the byte after it, as 16-bit lanes.
template <int8_t kEven, int8_t kOdd>
MECORE_INLINE I16 weigh_pairs(U8 v) {
#if defined(__AVX2__)
  constexpr uint16_t kFactors = uint8_t(kEven) | uint8_t(kOdd) << 8;
  return (I16)MECORE_X86(maddubs_epi16)((MECORE_INTEGERS)v, (MECORE_INTEGERS)(U16{} + kFactors));
#else
  return alternate_bytes<0>(v) * kEven + alternate_bytes<1>(v) * kOdd;
#endif
}

// The inverse of alternate_bytes, for values below 256.
MECORE_INLINE U8 join_bytes(I16 even, I16 odd) { return (U8)((U16)even | (U16)odd << 8); }

// a[2i] * b[2i] + a[2i+1] * b[2i+1] in each 32-bit lane, for values below 2^15.
MECORE_INLINE I32 multiply_pairs(U16 a, U16 b) {
#if defined(__SSE2__)
  return (I32)MECORE_X86(madd_epi16)((MECORE_INTEGERS)a, (MECORE_INTEGERS)b);
#else
  return ((I32)a & 0xffff) * ((I32)b & 0xffff) + ((I32)a >> 16) * ((I32)b >> 16);
#endif
}

// Interleaves the low (kHigh = 0) or high halves of each 16 bytes of a and b.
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
