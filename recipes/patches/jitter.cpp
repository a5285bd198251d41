// `jitter`: the three OpenCV calls that make the default augmenter's brightness, contrast and
// saturation, on whole colour images.
//
// How OpenCV rounds depends on its release and on the instructions that it chose. So each loop is
// first tried against it, on values that lie next to a half, and is not used unless they agree.

#include <atomic>
#include <cmath>
#include <cstring>

#include "crop_decode.h"
#include "pixels.h"

#define FMA __attribute__((target("avx2,fma")))

// The adapter's.
void original_addWeighted(const Array&, double, const Array&, double, double, const Array&, int)
    IMPORTED("wheelgap_addWeighted");

namespace {

// OpenCV does the pixels that do not fill a vector in another way.
constexpr int kStep = 32;
constexpr int kSameType = -1, kBgrToGrey = 6, kRgbToGrey = 7;
// Up to here a result fits an int.
constexpr double kLargestFactor = 1e4;

// One of the four bytes in each 32-bit lane.
FMA inline __m256 quarter(__m256i bytes, int part) {
  const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3);
  const __m256i pick = _mm256_add_epi32(lanes, _mm256_set1_epi32(int(0x80808000) + 4 * part));
  return _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, pick));
}

// Sets `to` to to × factor + (other × other_factor + shift), rounded.
template <bool kHasOther>
FMA void mix(uint8_t* to, float factor, const uint8_t* other, float other_factor, float shift,
             size_t bytes) {
  for (size_t at = 0; at < bytes; at += sizeof(__m256i)) {
    const __m256i own = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(to + at));
    __m256i sums[4];
    for (int part = 0; part < 4; ++part) {
      __m256 rest = _mm256_set1_ps(shift);
      if (kHasOther) {
        const __m256i others = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(other + at));
        rest = _mm256_fmadd_ps(quarter(others, part), _mm256_set1_ps(other_factor), rest);
      }
      sums[part] =
          _mm256_cvtps_epi32(_mm256_fmadd_ps(quarter(own, part), _mm256_set1_ps(factor), rest));
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + at),
                        _mm256_packus_epi16(_mm256_packs_epi32(sums[0], sums[1]),
                                            _mm256_packs_epi32(sums[2], sums[3])));
  }
}

AVX2 void to_grey(const uint8_t* from, uint8_t* to, size_t pixels, int conversion) {
  // In 32768ths.
  constexpr int kRed = 9798, kGreen = 19235, kBlue = 3735, kBits = 15;
  const __m256i outer =
      _mm256_set1_epi32(conversion == kRgbToGrey ? kRed | kBlue << 16 : kBlue | kRed << 16);
  for (size_t at = 0; at < pixels; at += kStep) {
    __m256i greys[4];
    for (int part = 0; part < 4; ++part) {
      const EightPixels eight(from + 3 * (at + 8 * part), false);
      const __m256i sums =
          _mm256_add_epi32(_mm256_madd_epi16(eight.outer_bands(), outer),
                           _mm256_madd_epi16(eight.whole_band(1), _mm256_set1_epi32(kGreen)));
      greys[part] =
          _mm256_srli_epi32(_mm256_add_epi32(sums, _mm256_set1_epi32(1 << (kBits - 1))), kBits);
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + at), to_bytes(greys));
  }
}

size_t pixels_of(const Mat& image) { return size_t(image.rows) * image.cols; }

bool agrees_with_opencv() {
  constexpr int kPixels = 2048;
  uint8_t ours[3 * kPixels], theirs[3 * kPixels], other[3 * kPixels];
  uint32_t state = 1;
  for (uint8_t& value : other) value = (state = state * 1664525 + 1013904223) >> 24;
  const Mat image(1, kPixels, theirs), second(1, kPixels, other), grey(1, kPixels, theirs, 1);
  const Array in{Array::kInput, &image}, out{Array::kOutput, &image};
  const auto start = [&] {
    for (int at = 0; at < 3 * kPixels; ++at) ours[at] = theirs[at] = at;
  };
  bool agrees = true;
  for (const double factor : {0.7, 0.9, 1.1, 1.3}) {
    start();
    mix<false>(ours, factor, nullptr, 0, -20.2, sizeof ours);
    original_convertTo(&image, out, kSameType, factor, -20.2);
    agrees &= !std::memcmp(ours, theirs, sizeof ours);
    start();
    mix<true>(ours, factor, other, 1 - factor, 0, sizeof ours);
    original_addWeighted(in, factor, {Array::kInput, &second}, 1 - factor, 0, out, kSameType);
    agrees &= !std::memcmp(ours, theirs, sizeof ours);
  }
  to_grey(other, ours, kPixels, kRgbToGrey);
  original_cvtColor({Array::kInput, &second}, {Array::kOutput, &grey}, kRgbToGrey, 0);
  return agrees && !std::memcmp(ours, theirs, kPixels);
}

// Not a function's static: a child that is forked while one is being set up would wait for ever.
enum Agreement { kNotTried, kAgrees, kDiffers };
std::atomic<Agreement> agreement;

bool covers(const Mat* image, double factors = 0) {
  if (!is_on(kJitter) || !use_avx2() || !__builtin_cpu_supports("fma")) return false;
  if (!image || !image->is_colour() || image->step[0] != size_t(3) * image->cols) return false;
  if (!pixels_of(*image) || pixels_of(*image) % kStep || !(factors <= kLargestFactor)) return false;
  if (agreement == kNotTried) {
    agreement = agrees_with_opencv() ? kAgrees : kDiffers;
    count(kJitter);  // standing down for another OpenCV is no fault of the build
  }
  return agreement == kAgrees;
}

}  // namespace

extern "C" {

void wheelgap_patch_scale(const Mat* from, const Array& to, int type, double factor, double shift) {
  need_pixels(from);
  if (to.mat() != from || type != kSameType || !covers(from, std::abs(factor) + std::abs(shift))) {
    return original_convertTo(from, to, type, factor, shift);
  }
  mix<false>(from->data, factor, nullptr, 0, shift, 3 * pixels_of(*from));
  count(kJitter);
}

void wheelgap_patch_blend(const Array& first, double factor, const Array& second,
                          double other_factor, double shift, const Array& to, int type) {
  const Mat *const own = first.mat(), *const other = second.mat();
  if (to.mat() != own || type != kSameType || shift || !covers(own, std::abs(factor)) ||
      !covers(other, std::abs(other_factor)) || own->rows != other->rows ||
      own->cols != other->cols || overlap(*own, *other)) {
    return original_addWeighted(first, factor, second, other_factor, shift, to, type);
  }
  mix<true>(own->data, factor, other->data, other_factor, 0, 3 * pixels_of(*own));
  count(kJitter);
}

void wheelgap_patch_grey(const Array& from, const Array& to, int conversion, int channels) {
  const Mat *const image = from.mat(), *const grey = to.mat();
  need_pixels(image);
  if ((conversion == kBgrToGrey || conversion == kRgbToGrey) && !channels && grey &&
      grey != image && covers(image)) {
    create(to, image->rows, image->cols, 1);
    if (grey->step[0] == size_t(grey->cols) && !overlap(*image, *grey)) {
      to_grey(image->data, grey->data, pixels_of(*image), conversion);
      return count(kJitter);
    }
  }
  original_cvtColor(from, to, conversion, channels);
}

}  // extern "C"
