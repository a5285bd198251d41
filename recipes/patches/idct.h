// The inverse DCT of two blocks at once, one in each half of a vector. Only scan.cpp includes it.
//
// libjpeg's accurate method is a linear map in integers, rounded once after the columns and once
// after the rows. So any order of its sums gives the same pixels, while nothing overflows.
#pragma once

namespace idct {

// Frequencies are stored in the pairs that are multiplied together: 0 4, 2 6, 1 3 and 5 7.
constexpr int kRank[DCTSIZE] = {0, 4, 2, 5, 1, 6, 3, 7};
// The second block's coefficients lie this far after the first's.
constexpr int kSecond = 8;

// Where the first block keeps a coefficient. A vector has a pair of rows in four columns.
constexpr int place(int row, int column) {
  const int y = kRank[row], x = kRank[column];
  return (y / 2 * 2 + x / 4) * 16 + x % 4 * 2 + y % 2;
}

// What each frequency adds to the first four samples, in 8192ths, as libjpeg's roundings come out.
// The last four mirror them, with the odd frequencies' signs turned.
constexpr int16_t kOne = 8192, kEven[2][2] = {{10703, 4433}, {4433, -10704}};
constexpr int16_t kOdd[4][4] = {{11363, 9633, 6437, 2260},
                                {9633, -2259, -11362, -6436},
                                {6437, -11362, 2261, 9633},
                                {2260, -6436, 9633, -11363}};
constexpr int kColumnShift = 11, kRowShift = 18;
// No sound image passes this after the columns. Below it, none of libjpeg's 16-bit sums overflows.
constexpr int16_t kLimit = 1 << 14;

inline __v8si times(__m256i pairs, int16_t first, int16_t second) {
  const uint32_t both = uint16_t(first) | uint32_t(uint16_t(second)) << 16;
  return __v8si(_mm256_madd_epi16(pairs, _mm256_set1_epi32(both)));
}

// Eight samples, in four lines of each block, from their four pairs of frequencies.
template <int kShift>
inline __attribute__((always_inline)) void pass(const __m256i* pairs, int bias, __m256i* samples) {
  bias += 1 << (kShift - 1);
  for (int at = 0; at < 2; ++at) {
    const __v8si level = times(pairs[0], kOne, at ? -kOne : kOne) + bias;
    const __v8si wave = times(pairs[1], kEven[at][0], kEven[at][1]);
    for (const int n : {at, 3 - at}) {
      const __v8su even = __v8su(n == at ? level + wave : level - wave);
      const __v8su odd =
          __v8su(times(pairs[2], kOdd[n][0], kOdd[n][1]) + times(pairs[3], kOdd[n][2], kOdd[n][3]));
      samples[n] = _mm256_srai_epi32(__m256i(even + odd), kShift);
      samples[7 - n] = _mm256_srai_epi32(__m256i(even - odd), kShift);
    }
  }
}

// Two blocks that wait for their transform.
struct alignas(32) Pair {
  int16_t coefficients[2 * DCTSIZE2];
  // For each: its quantisation steps, laid out as a first block's coefficients, and its pixels.
  const int16_t* steps[2];
  uint8_t* pixels[2];
};

// Writes the pixels and zeroes the coefficients. False if a value passed `kLimit`.
inline __attribute__((always_inline)) bool transform(Pair& pair, size_t stride) {
  __m256i* const stored = reinterpret_cast<__m256i*>(pair.coefficients);
  __m256i halves[2][DCTSIZE], rows[DCTSIZE], beyond = _mm256_setzero_si256();
  for (int half = 0; half < 2; ++half) {
    __m256i pairs[4];
    for (int at = 0; at < 4; ++at) {
      const int n = 2 * at + half;
      const auto steps = [&](int block) {
        return reinterpret_cast<const __m128i*>(pair.steps[block] + 16 * n);
      };
      pairs[at] = _mm256_mullo_epi16(stored[n], _mm256_loadu2_m128i(steps(1), steps(0)));
      stored[n] = _mm256_setzero_si256();
    }
    pass<kColumnShift>(pairs, 0, halves[half]);
  }
  for (int y = 0; y < DCTSIZE; ++y) {
    rows[y] = _mm256_packs_epi32(halves[0][y], halves[1][y]);
    beyond |= _mm256_add_epi16(rows[y], _mm256_set1_epi16(kLimit));
  }
  uint8_t *first = pair.pixels[0], *second = pair.pixels[1];
  for (int y = 0; y < DCTSIZE; y += 4) {
    const __m256i a = _mm256_unpacklo_epi32(rows[y], rows[y + 1]);
    const __m256i b = _mm256_unpacklo_epi32(rows[y + 2], rows[y + 3]);
    const __m256i c = _mm256_unpackhi_epi32(rows[y], rows[y + 1]);
    const __m256i d = _mm256_unpackhi_epi32(rows[y + 2], rows[y + 3]);
    const __m256i pairs[] = {_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b),
                             _mm256_unpacklo_epi64(c, d), _mm256_unpackhi_epi64(c, d)};
    __m256i columns[DCTSIZE];
    pass<kRowShift>(pairs, CENTERJSAMPLE << kRowShift, columns);
    // Four columns as bytes, turned into four rows.
    const auto square = [](const __m256i* four) {
      const __m128i turn = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
      return _mm256_shuffle_epi8(_mm256_packus_epi16(_mm256_packs_epi32(four[0], four[1]),
                                                     _mm256_packs_epi32(four[2], four[3])),
                                 _mm256_broadcastsi128_si256(turn));
    };
    const __m256i left = square(columns), right = square(columns + 4);
    const auto store = [stride](uint8_t*& to, __m128i two_rows) {
      _mm_storel_epi64(reinterpret_cast<__m128i*>(to), two_rows);
      _mm_storeh_pi(reinterpret_cast<__m64*>(to + stride), _mm_castsi128_ps(two_rows));
      to += 2 * stride;
    };
    for (const __m256i two :
         {_mm256_unpacklo_epi32(left, right), _mm256_unpackhi_epi32(left, right)}) {
      store(first, _mm256_castsi256_si128(two));
      store(second, _mm256_extracti128_si256(two, 1));
    }
  }
  return _mm256_testz_si256(beyond, _mm256_set1_epi16(INT16_MIN));
}

}  // namespace idct
