// `resize`: cv::resize, for bilinear interpolation between colour images.
//
// OpenCV weighs in 2048ths: first along each row, of which it keeps 15 bits, and then between rows.

#include "resize.h"

#include <immintrin.h>

#include <algorithm>
#include <cstring>

#include "crop_decode.h"

namespace {

constexpr int kLinear = 1, kWhole = 2048;
// Pixels are done eight at a time. Between the passes, each is four 16-bit numbers.
constexpr int kStep = 8, kLanes = 4;

// The first of the two samples that make a pixel along one axis, and both their weights.
struct Tap {
  int first;
  int16_t weights[2];
};

// At the edges, `first` may be -1 or the last sample.
Tap tap(int at, int from, int to) {
  const float place = (at + 0.5) * (1 / (double(to) / from)) - 0.5;
  const int first = int(place) - (place < int(place));
  const float second = place - first;
  const auto weight = [](float part) { return int16_t(_mm_cvtss_si32(_mm_set_ss(part * kWhole))); };
  return {first, {weight(1 - second), weight(second)}};
}

thread_local Buffer scratch;

// A load takes a pixel and its neighbour, and two bytes more.
AVX2 void weigh_row(const uint8_t* row, const int* offsets, const __m256i* weights, int count,
                    __m256i* to) {
  const __m256i low = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, -1, -1, -1, -1));
  for (int x = 0; x < count; x += 4, weights += 2) {
    __m256i sums[2];
    for (int half = 0; half < 2; ++half) {
      int64_t first, second;
      std::memcpy(&first, row + offsets[x + half], sizeof first);
      std::memcpy(&second, row + offsets[x + half + 2], sizeof second);
      const __m256i pixels =
          _mm256_blend_epi32(_mm256_set1_epi64x(first), _mm256_set1_epi64x(second), 0xF0);
      sums[half] = _mm256_srai_epi32(
          _mm256_madd_epi16(_mm256_shuffle_epi8(pixels, low), _mm256_loadu_si256(weights + half)),
          4);
    }
    _mm256_storeu_si256(to++, _mm256_packs_epi32(sums[0], sums[1]));
  }
}

AVX2 void blend_rows(const __m256i* upper, const __m256i* lower, Tap by, int count, uint8_t* to) {
  const __m256i above = _mm256_set1_epi16(by.weights[0]), below = _mm256_set1_epi16(by.weights[1]);
  const __m256i squeeze = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
  for (int x = 0; x < count; x += kStep, to += 3 * kStep) {
    __m256i sums[2];
    for (__m256i& sum : sums) {
      sum = _mm256_add_epi16(_mm256_mulhi_epi16(_mm256_loadu_si256(upper++), above),
                             _mm256_mulhi_epi16(_mm256_loadu_si256(lower++), below));
      sum = _mm256_mulhrs_epi16(sum, _mm256_set1_epi16(1 << 13));  // a quarter, rounded
    }
    const __m256i ordered = _mm256_permute4x64_epi64(_mm256_packus_epi16(sums[0], sums[1]), 0xD8);
    const __m256i pixels = _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(ordered, squeeze),
                                                       _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 7, 7));
    if (3 * (count - x) >= int(sizeof pixels)) {
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), pixels);
    } else {
      const __m256i last = pixels;
      std::memcpy(to, &last, 3 * std::min(kStep, count - x));
    }
  }
}

}  // namespace

Rect source_of(const Image& from, const Image& to, Rect part) {
  return {std::max(tap(part.left, from.width, to.width).first, 0),
          std::max(tap(part.top, from.height, to.height).first, 0),
          std::min(tap(part.right - 1, from.width, to.width).first + 2, from.width),
          std::min(tap(part.bottom - 1, from.height, to.height).first + 2, from.height)};
}

void resize(const Image& from, const Image& to, Rect part) {
  const size_t columns = (part.width() + kStep - 1) / kStep * kStep,
               row_bytes = 3 * size_t(from.width);
  const size_t weight_bytes = columns * kLanes * sizeof(Tap::weights),
               line_bytes = weight_bytes / 2;
  uint8_t* const weights =
      scratch.reserve(2 * weight_bytes + columns * sizeof(int) + row_bytes + 8);
  uint8_t* const lines = weights + weight_bytes;
  int* const offsets = reinterpret_cast<int*>(lines + 2 * line_bytes);
  uint8_t* const padded_row = reinterpret_cast<uint8_t*>(offsets + columns);
  for (size_t x = 0; x < columns; ++x) {
    Tap by = tap(std::min<int>(part.left + x, part.right - 1), from.width, to.width);
    if (by.first < 0 || by.first >= from.width - 1)
      by = {std::clamp(by.first, 0, from.width - 1), {kWhole, 0}};
    offsets[x] = 3 * by.first;
    // In the order in which a vector holds four pixels: 0, 2, 1, 3.
    const size_t place = (x & ~size_t(3)) + x % 2 * 2 + x / 2 % 2;
    for (int lane = 0; lane < kLanes; ++lane) {
      std::memcpy(weights + (place * kLanes + lane) * sizeof by.weights, by.weights,
                  sizeof by.weights);
    }
  }
  int held[2] = {-1, -1};  // the latest even and odd rows
  const auto line = [&](int y) {
    y = std::clamp(y, 0, from.height - 1);
    __m256i* const weighed = reinterpret_cast<__m256i*>(lines + y % 2 * line_bytes);
    if (std::exchange(held[y % 2], y) != y) {
      const void* row = from.row(y);
      if (y == from.height - 1) row = std::memcpy(padded_row, row, row_bytes);
      weigh_row(static_cast<const uint8_t*>(row), offsets, reinterpret_cast<__m256i*>(weights),
                columns, weighed);
    }
    return weighed;
  };
  for (int y = part.top; y < part.bottom; ++y) {
    const Tap by = tap(y, from.height, to.height);
    blend_rows(line(by.first), line(by.first + 1), by, part.width(), to.row(y) + 3 * part.left);
  }
  count(kResize);
}

extern "C" void wheelgap_patch_bilinear(const Array& from, const Array& to, const int* size,
                                        double scale_x, double scale_y, int method) {
  const Mat *const source = from.mat(), *const result = to.mat();
  const int width = size[0], height = size[1];
  if (is_on(kResize) && use_avx2() && method == kLinear && source && result && source != result &&
      source->is_colour() && source->rows > 0 && source->cols > 1 && width > 0 && height > 0) {
    if (!is_waiting(*source)) need_pixels(source);
    create(to, height, width, 3);
    if (!overlap(*source, *result)) {
      if (is_waiting(*source)) return put_off_resize(*source, *result);
      return resize(source->image(), result->image(), {0, 0, width, height});
    }
  }
  wheelgap_patch_resize(from, to, size, scale_x, scale_y, method);
}
