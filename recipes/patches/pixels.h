// Arithmetic in floats on the bytes of colour images, which several patches share.
#pragma once

#include <immintrin.h>

#include <algorithm>

#include "patches.h"

// Rounded toward zero, and clamped. A value that fits no int gives 0.
inline uint8_t to_byte(float value) {
  return std::clamp(_mm_cvttss_si32(_mm_set_ss(value)), 0, 255);
}

// 32 numbers, clamped.
AVX2 inline __m256i to_bytes(const __m256i (&whole)[4]) {
  // Packing clamps, and interleaves the vectors' halves.
  const __m256i packed = _mm256_packus_epi16(_mm256_packs_epi32(whole[0], whole[1]),
                                             _mm256_packs_epi32(whole[2], whole[3]));
  return _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

// As `to_byte` does it.
AVX2 inline __m256i to_bytes(const __m256 (&values)[4]) {
  __m256i whole[4];
  for (int part = 0; part < 4; ++part) whole[part] = _mm256_cvttps_epi32(values[part]);
  return to_bytes(whole);
}

AVX2 inline __m256 eight_floats(const uint8_t* bytes) {
  const __m128i eight = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes));
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(eight));
}

// Eight pixels, in their order or mirrored, from which to take one band at a time.
class EightPixels {
 public:
  // The halves of a vector hold bytes 0 to 15 and 8 to 23, so each has four whole pixels.
  AVX2 EightPixels(const uint8_t* bytes, bool mirrors)
      : pixels_(_mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(bytes + (mirrors ? 0 : 8)),
                                    reinterpret_cast<const __m128i*>(bytes + (mirrors ? 8 : 0)))),
        starts_(mirrors ? _mm256_setr_epi32(13, 10, 7, 4, 9, 6, 3, 0)
                        : _mm256_setr_epi32(0, 3, 6, 9, 4, 7, 10, 13)) {}

  // A shuffle puts one byte in each 32-bit lane; an index with its top bit set gives zero.
  AVX2 __m256i whole_band(int band) const {
    const __m256i pick = _mm256_add_epi32(starts_, _mm256_set1_epi32(int(0x80808000) + band));
    return _mm256_shuffle_epi8(pixels_, pick);
  }
  AVX2 __m256 band(int band) const { return _mm256_cvtepi32_ps(whole_band(band)); }
  // The first and the last band, as the two 16-bit halves of each lane.
  AVX2 __m256i outer_bands() const {
    const __m256i twice = starts_ | _mm256_slli_epi32(starts_, 16);
    return _mm256_shuffle_epi8(pixels_,
                               _mm256_add_epi32(twice, _mm256_set1_epi32(int(0x80028000))));
  }

 private:
  __m256i pixels_, starts_;
};

// A number for each band, repeated so that a vector can start at any band.
struct Shifts {
  float repeated[8 + 2];

  explicit Shifts(const float (&bands)[3]) {
    for (int at = 0; at < 8 + 2; ++at) repeated[at] = bands[at % 3];
  }
  AVX2 __m256 from(int band) const { return _mm256_loadu_ps(repeated + band); }
};

// Returns how many bytes it did, which is a whole number of pixels.
AVX2 inline int scale_and_shift_avx2(const uint8_t* from, uint8_t* to, int bytes, float factor,
                                     const Shifts& shifts) {
  const __m256 by[] = {shifts.from(0), shifts.from(1), shifts.from(2)};
  int at = 0;
  while (at + 96 <= bytes) {
    for (int third = 0; third < 3; ++third, at += 32) {
      __m256 sums[4];
      for (int part = 0; part < 4; ++part) {
        sums[part] = eight_floats(from + at + 8 * part) * factor + by[(32 * third + 8 * part) % 3];
      }
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + at), to_bytes(sums));
    }
  }
  return at;
}

// Adding a number to a byte and rounding down adds the whole number below it, unless the sum's own
// rounding carries it up. That takes a number this close to the next whole one.
constexpr float kMayCarry = 1.f / (1 << 14);

// The same for a factor of one, with no floats. It does nothing if a shift may carry.
AVX2 inline int shift_avx2(const uint8_t* from, uint8_t* to, int bytes, const Shifts& shifts) {
  alignas(32) uint8_t up[96], down[96];
  for (int band = 0; band < 3; ++band) {
    const float shift = shifts.repeated[band], whole = __builtin_floorf(shift);
    if (!(__builtin_fabsf(shift) < 255 && shift - whole < 1 - kMayCarry)) return 0;
    for (int at = band; at < 96; at += 3) up[at] = to_byte(whole), down[at] = to_byte(-whole);
  }
  int at = 0;
  while (at + 96 <= bytes) {
    for (int third = 0; third < 3; ++third, at += 32) {
      const __m256i values = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + at));
      const __m256i raised = _mm256_adds_epu8(values, reinterpret_cast<__m256i*>(up)[third]);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + at),
                          _mm256_subs_epu8(raised, reinterpret_cast<__m256i*>(down)[third]));
    }
  }
  return at;
}

// `from` and `to` are apart or the same.
inline void scale_and_shift_bytes(const uint8_t* from, uint8_t* to, int bytes, float factor,
                                  const Shifts& shifts) {
  int at = use_avx2() && factor == 1 ? shift_avx2(from, to, bytes, shifts) : 0;
  if (use_avx2() && !at) at = scale_and_shift_avx2(from, to, bytes, factor, shifts);
  for (; at < bytes; ++at) to[at] = to_byte(from[at] * factor + shifts.repeated[at % 3]);
}

// What PCA noise with these three weights adds to red, green or blue. MXNet multiplies a component
// by its size in floats in one place, and in doubles in another.
template <typename Number>
float lighting(int band, const float* weights) {
  // The principal components of ImageNet's colours, by band, and their sizes.
  constexpr Number kComponents[3][3] = {
      {-0.5675, 0.7192, 0.4009}, {-0.5808, -0.0045, -0.8140}, {-0.5836, -0.6948, 0.4203}};
  constexpr Number kSizes[3] = {55.46, 4.794, 1.148};
  const auto term = [&](int at) { return float(kSizes[at] * kComponents[band][at]) * weights[at]; };
  return term(0) + term(1) + term(2);
}
