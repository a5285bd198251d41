// Turns rows of Y, Cb and Cr into BGR, 32 pixels at a time, with libjpeg's interpolation of chroma
// and its rounding. Only scan.cpp includes it.
#pragma once

namespace ycbcr {

constexpr int kStep = 32;

// JFIF's factors in 32768ths, less one for red and blue, such that they round as libjpeg's do.
constexpr int16_t kRed = 13173, kBlue = 25297, kGreenOfCb = -11277, kGreenOfCr = -23401;

// A band's even and odd pixels, as 16-bit numbers.
struct Band {
  __v16hi halves[2];
};

inline Band full(const uint8_t* row) {
  const __v16hu both = __v16hu(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(row)));
  return {{__v16hi(both & 0xFF), __v16hi(both >> 8)}};
}

// From samples of half the width. Each pixel takes three quarters of the nearer row and column.
template <bool kHalfHeight>
inline Band enlarged(const uint8_t* near, const uint8_t* far) {
  const auto column = [&](int at) {
    const auto load = [at](const uint8_t* row) {
      return __v16hi(
          _mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(row + at))));
    };
    return kHalfHeight ? 3 * load(near) + load(far) : load(near);
  };
  const __v16hi own = 3 * column(0);
  if (kHalfHeight) return {{(own + column(-1) + 8) >> 4, (own + column(1) + 7) >> 4}};
  return {{(own + column(-1) + 1) >> 2, (own + column(1) + 2) >> 2}};
}

// For each third of 16 pixels and each band, the shuffle that puts the band's bytes in place.
alignas(32) constexpr auto kInterleave = [] {
  std::array<std::array<int8_t, 32>, 9> picks{};
  for (int at = 0; at < 48; ++at) {
    for (int band = 0; band < 3; ++band) {
      auto& pick = picks[at / 16 * 3 + band];
      pick[at % 16] = pick[at % 16 + 16] = at % 3 == band ? at / 3 / 2 + at / 3 % 2 * 8 : -1;
    }
  }
  return picks;
}();

inline void store(const Band (&bands)[3], uint8_t* to) {
  for (int third = 0; third < 3; ++third) {
    __m256i mixed = _mm256_setzero_si256();
    for (int band = 0; band < 3; ++band) {
      const auto& [even, odd] = bands[band].halves;
      const auto* pick = reinterpret_cast<const __m256i*>(kInterleave[3 * third + band].data());
      mixed |= _mm256_shuffle_epi8(_mm256_packus_epi16(__m256i(even), __m256i(odd)), *pick);
    }
    __m128i* const low = reinterpret_cast<__m128i*>(to) + third;
    _mm256_storeu2_m128i(low + 3, low, mixed);
  }
}

inline __attribute__((always_inline)) void convert(const Band& y, const Band& cb, const Band& cr,
                                                   uint8_t* to) {
  Band bands[3];
  for (int half = 0; half < 2; ++half) {
    const auto blue = __m256i(cb.halves[half] - CENTERJSAMPLE);
    const auto red = __m256i(cr.halves[half] - CENTERJSAMPLE);
    const auto scaled = [](__m256i value, int16_t factor) {
      return __v16hi(value) + __v16hi(_mm256_mulhrs_epi16(value, _mm256_set1_epi16(factor)));
    };
    const auto green = [](__m256i pairs) {
      return __m256i((idct::times(pairs, kGreenOfCb, kGreenOfCr) + (1 << 14)) >> 15);
    };
    const __m256i greens = _mm256_packs_epi32(green(_mm256_unpacklo_epi16(blue, red)),
                                              green(_mm256_unpackhi_epi16(blue, red)));
    bands[0].halves[half] = y.halves[half] + scaled(blue, kBlue);
    bands[1].halves[half] = y.halves[half] + __v16hi(greens);
    bands[2].halves[half] = y.halves[half] + scaled(red, kRed);
  }
  store(bands, to);
}

}  // namespace ycbcr
