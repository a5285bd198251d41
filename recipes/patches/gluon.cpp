// `colour`, `to-tensor`, `slice` and `flip`: the operators behind Gluon's transforms, on colour
// images of bytes. They need AVX2.

#include <immintrin.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "blobs.h"
#include "pixels.h"

#define IMAGE(name) "_ZN5mxnet2op5image" name
#define OF_FACTOR \
  "ERKfRKNS_9OpContextERKSt6vectorINS_5TBlobESaIS8_EERKS7_INS_9OpReqTypeESaISD_EESC_"
#define OPERANDS \
  const void *context, const Blobs &inputs, const Requests &requests, const Blobs &outputs

void original_brightness(const float&, OPERANDS)
    IMPORTED(IMAGE("20AdjustBrightnessImpl") OF_FACTOR);
void original_contrast(const float&, OPERANDS) IMPORTED(IMAGE("18AdjustContrastImpl") OF_FACTOR);
void original_saturation(const float&, OPERANDS)
    IMPORTED(IMAGE("20AdjustSaturationImpl") OF_FACTOR);
void original_lighting(const Tuple<float>&, OPERANDS) IMPORTED(IMAGE(
    "18AdjustLightingImpl") "ERKNS_5TupleIfEERKNS_9OpContextERKSt6vectorINS_5TBlobE"
                            "SaISA_EERKS9_INS_9OpReqTypeESaISF_EESE_");
void original_to_tensor(const Blobs&, const Blobs&, const Requests&, int, int, float, int) IMPORTED(
    IMAGE("12ToTensorImpl") "ERKSt6vectorINS_5TBlobESaIS3_EES7_RKS2_INS_9OpReqTypeESaIS8_EEiifi");
void original_flip(const Shape&, uint8_t*, uint8_t*)
    IMPORTED(IMAGE("8FlipImpl") "IhLi1EEEvRKNS_6TShapeEPT_S7_");
// It takes the sides of the source and the result, and each axis's start and step, by address.
bool original_slice(void*, size_t, uint8_t*, uint8_t*, const int*, const int*, const int*,
                    const int*)
    IMPORTED(
        "_ZN5mxnet2op8mxnet_op6KernelINS0_13slice_forwardILi3ELi1EN7mshadow3cpuEEES5_E6Launch"
        "IIPhS9_NS4_5ShapeILi3EEESB_NS_6common11StaticArrayIiLi3EEESE_EEEbPNS4_6StreamIS5_EEmDpT_");

namespace {

// The parts of red, green and blue in grey.
constexpr float kGrey[3] = {0.299f, 0.587f, 0.114f};
// Up to here a result fits an int, so converting and then clamping is clamping and then converting.
constexpr float kLargestFactor = 1e4f;

// Each pixel is read before it is written, so the two may be the same, but may not overlap in part.
bool are_apart_or_same(const uint8_t* from, const uint8_t* to, size_t size) {
  return from == to || from + size <= to || to + size <= from;
}

// The image of a colour operator. `bytes` is zero if the call is not covered.
struct Colouring {
  const uint8_t* from;
  uint8_t* to;
  int bytes = 0;

  Colouring(float factor, const Blobs& inputs, const Blobs& outputs)
      : from(values<uint8_t>(inputs, outputs)), to(values<uint8_t>(outputs, outputs)) {
    const Shape shape = shape_of(inputs);
    if (!is_on(kColour) || !use_avx2() || !(std::abs(factor) <= kLargestFactor)) return;
    if (!from || !to || !is_colour(shape)) return;
    const size_t size = 3 * shape.items[0] * shape.items[1];
    if (are_apart_or_same(from, to, size)) bytes = size;
  }

  void scale_and_shift(float factor, const float (&shifts)[3]) const {
    scale_and_shift_bytes(from, to, bytes, factor, Shifts(shifts));
    count(kColour);
  }
};

// The bands' weighted sum, rounded as if each were added to one float in turn.
//
// While the sum stays between two powers of two, a term adds the same amount whenever it comes,
// unless it ends exactly between two floats. So a stretch without such a tie is added in any order.
AVX2 float sum_of_greys(const uint8_t* pixels, int bytes) {
  constexpr int kStretch = 96;
  const Shifts weights(kGrey);
  float sum = 0;
  for (int at = 0; at < bytes; at += kStretch) {
    if (at + kStretch <= bytes) {
      uint32_t bits;
      std::memcpy(&bits, &sum, sizeof bits);
      // The power of two below the sum, and the float after that. A tie rounds them opposite ways.
      const __m256i power = _mm256_set1_epi32(bits & 0x7F800000);
      const __m256 even = __m256(power), odd = __m256(power | _mm256_set1_epi32(1));
      __m256 added = {};
      __v8si ties = {};
      for (int part = 0; part < kStretch; part += 8) {
        const __m256 terms = eight_floats(pixels + at + part) * weights.from(part % 3);
        const __m256 rounded = (even + terms) - even;
        ties |= rounded != (odd + terms) - odd;
        added += rounded;
      }
      added += _mm256_permute2f128_ps(added, added, 1);
      const float next = sum + ((added[0] + added[1]) + (added[2] + added[3]));
      if (next < 2 * even[0] && _mm256_testz_si256(__m256i(ties), __m256i(ties))) {
        sum = next;
        continue;
      }
    }
    for (int n = at; n < std::min(at + kStretch, bytes); n += 3) {
      for (int band = 0; band < 3; ++band) sum += pixels[n + band] * kGrey[band];
    }
  }
  return sum;
}

// MXNet takes the last band alone as a pixel's grey.
AVX2 void saturate(const uint8_t* from, uint8_t* to, int bytes, float factor) {
  const float rest = 1 - factor;
  const __m256i spread[] = {_mm256_setr_epi32(0, 0, 0, 1, 1, 1, 2, 2),
                            _mm256_setr_epi32(2, 3, 3, 3, 4, 4, 4, 5),
                            _mm256_setr_epi32(5, 5, 6, 6, 6, 7, 7, 7)};
  int at = 0;
  for (; at + 24 <= bytes; at += 24) {
    const __m256 greys = EightPixels(from + at, false).band(2) * kGrey[2] * rest;
    __m256 sums[4] = {};
    for (int part = 0; part < 3; ++part) {
      sums[part] = _mm256_permutevar8x32_ps(greys, spread[part]) +
                   eight_floats(from + at + 8 * part) * factor;
    }
    const __m256i packed = to_bytes(sums);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + at), _mm256_castsi256_si128(packed));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to + at + 16), _mm256_extracti128_si256(packed, 1));
  }
  for (; at < bytes; at += 3) {
    const float grey = from[at + 2] * kGrey[2] * rest;
    for (int n = at; n < at + 3; ++n) to[n] = to_byte(grey + from[n] * factor);
  }
}

AVX2 void to_planes(const uint8_t* from, float* to, size_t length, float divisor) {
  size_t at = 0;
  for (; at + 8 <= length; at += 8) {
    const EightPixels pixels(from + 3 * at, false);
    for (int band = 0; band < 3; ++band) {
      _mm256_storeu_ps(to + band * length + at, pixels.band(band) / divisor);
    }
  }
  for (; at < length; ++at) {
    for (int band = 0; band < 3; ++band) to[band * length + at] = from[3 * at + band] / divisor;
  }
}

// The rows may not overlap.
AVX2 void reverse_row(const uint8_t* from, uint8_t* to, int width) {
  // Five pixels, from the last 15 bytes of a vector to its first 15.
  const __m128i turn = _mm_setr_epi8(13, 14, 15, 10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3, 0);
  int x = 0;
  for (; x + 5 < width; x += 5) {
    const auto* const five = reinterpret_cast<const __m128i*>(from + 3 * (width - x - 5) - 1);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + 3 * x),
                     _mm_shuffle_epi8(_mm_loadu_si128(five), turn));
  }
  for (; x < width; ++x) std::memcpy(to + 3 * x, from + 3 * (width - 1 - x), 3);
}

thread_local Buffer flipped_row;

}  // namespace

extern "C" {

void wheelgap_patch_brightness(const float& factor, OPERANDS) {
  const Colouring image(factor, inputs, outputs);
  if (!image.bytes) return original_brightness(factor, context, inputs, requests, outputs);
  image.scale_and_shift(factor, {});
}

void wheelgap_patch_contrast(const float& factor, OPERANDS) {
  const Colouring image(factor, inputs, outputs);
  if (!image.bytes) return original_contrast(factor, context, inputs, requests, outputs);
  const float shift = (1 - factor) * (sum_of_greys(image.from, image.bytes) / (image.bytes / 3));
  image.scale_and_shift(factor, {shift, shift, shift});
}

void wheelgap_patch_saturation(const float& factor, OPERANDS) {
  const Colouring image(factor, inputs, outputs);
  if (!image.bytes) return original_saturation(factor, context, inputs, requests, outputs);
  saturate(image.from, image.to, image.bytes, factor);
  count(kColour);
}

void wheelgap_patch_lighting(const Tuple<float>& weights, OPERANDS) {
  const float* const each = weights.items;
  const float size =
      weights.count == 3 ? std::abs(each[0]) + std::abs(each[1]) + std::abs(each[2]) : NAN;
  const Colouring image(size, inputs, outputs);
  if (!image.bytes) return original_lighting(weights, context, inputs, requests, outputs);
  float shifts[3];
  for (int band = 0; band < 3; ++band) shifts[band] = lighting<double>(band, each);
  image.scale_and_shift(1, shifts);
}

// MXNet calls once for each image of a batch, which starts at `offset`.
void wheelgap_patch_to_tensor(const Blobs& inputs, const Blobs& outputs, const Requests& requests,
                              int length, int channels, float divisor, int offset) {
  const uint8_t* const from = values<uint8_t>(inputs, outputs);
  float* const to = values<float>(outputs, outputs);
  if (!is_on(kToTensor) || !use_avx2() || !from || !to || channels != 3 || length < 0 ||
      offset < 0 || *requests.first != kWriteTo) {
    return original_to_tensor(inputs, outputs, requests, length, channels, divisor, offset);
  }
  to_planes(from + offset, to + offset, length, divisor);
  count(kToTensor);
}

void wheelgap_patch_flip_image(const Shape& shape, uint8_t* from, uint8_t* to) {
  const size_t width = shape.items[1], bytes = 3 * width;
  // Some releases leave the middle column of an odd width unwritten.
  if (!is_on(kFlip) || !use_avx2() || !is_colour(shape) || width % 2 ||
      !are_apart_or_same(from, to, shape.items[0] * bytes)) {
    return original_flip(shape, from, to);
  }
  uint8_t* const copy = flipped_row.reserve(bytes);
  for (int y = 0; y < shape.items[0]; ++y) {
    std::memcpy(copy, from + y * bytes, bytes);
    reverse_row(copy, to + y * bytes, width);
  }
  count(kFlip);
}

// The original copies one pixel at a time, and divides twice to find each.
bool wheelgap_patch_slice(void* stream, size_t pixels, uint8_t* to, uint8_t* from, const int* whole,
                          const int* part, const int* start, const int* step) {
  const size_t bytes = size_t(part[1]) * part[2];
  const uint8_t* const end = from + size_t(whole[0]) * whole[1] * whole[2];
  const bool is_crop = step[0] == 1 && step[1] == 1 && step[2] == 1 && part[2] == whole[2] &&
                       pixels == size_t(part[0]) * part[1];
  if (!is_on(kSlice) || !is_crop || (to < end && from < to + part[0] * bytes)) {
    return original_slice(stream, pixels, to, from, whole, part, start, step);
  }
  for (size_t y = 0; y < size_t(part[0]); ++y) {
    std::memcpy(to + y * bytes, from + ((start[0] + y) * whole[1] + start[1]) * whole[2], bytes);
  }
  count(kSlice);
  return true;
}

}  // extern "C"
