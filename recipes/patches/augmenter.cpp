// `pca-noise`: the default augmenter's last step, which adds one random colour to every pixel.
// The augmenter runs with that step switched off, and the same colour is then added here.

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <climits>

#include "crop_decode.h"
#include "pixels.h"

#define GENERATOR                                                                                  \
  "St23mersenne_twister_engineImLm32ELm624ELm397ELm31ELm2567483615ELm11ELm4294967295ELm7ELm263692" \
  "8640ELm15ELm4022730752ELm18ELm1812433253EE"

// std::normal_distribution<float>.
struct Normal {
  float mean, spread, spare;
  bool has_spare;
};

void original_init(void* augmenter, const Arguments&)
    IMPORTED("_ZN5mxnet2io21DefaultImageAugmenter4InitERKSt6vectorISt4pairISsSsESaIS4_EE");
// A function that returns a cv::Mat takes the place for it first, and returns that place.
Mat* original_process(Mat* result, void* augmenter, const Mat&, void* labels, void* generator)
    IMPORTED(
        "_ZN5mxnet2io21DefaultImageAugmenter7ProcessERKN2cv3MatEPSt6vectorIfSaIfEEP" GENERATOR);
// MXNet's own copy, because compilers' libraries draw differently.
float draw(Normal*, void* generator, const Normal* parameters)
    IMPORTED("_ZNSt19normal_distributionIfEclI" GENERATOR "EEfRT_RKNS0_10param_typeE");

namespace {

// Where an augmenter keeps `pca_noise`, counted in floats.
constexpr int kNotSought = -1, kNotFound = -2;
std::atomic<int> noise_place{kNotSought};

// Sets a new augmenter up with a telltale value, and looks for it. Its real set-up resets it.
int find_noise(void* augmenter) {
  constexpr float kTelltale = 7919.25f;
  const Argument made_up[] = {{"data_shape", "(3,1,1)"}, {"pca_noise", "7919.25"}};
  original_init(augmenter, {made_up, made_up + 2, made_up + 2});
  const float* const first = static_cast<float*>(augmenter);
  const float* const last = first + malloc_usable_size(augmenter) / sizeof(float);
  return std::count(first, last, kTelltale) == 1 ? std::find(first, last, kTelltale) - first
                                                 : kNotFound;
}

float* noise_of(void* augmenter) {
  return noise_place < 0 ? nullptr : static_cast<float*>(augmenter) + noise_place;
}

// Each decode thread has augmenters of its own, so no other thread sees the zero.
class Zeroed {
 public:
  explicit Zeroed(float& field) : field_(field), value_(std::exchange(field, 0)) {}
  ~Zeroed() { field_ = value_; }

 private:
  float& field_;
  const float value_;
};

void add_noise(const Mat& image, float strength, void* generator) {
  Normal normal{0, strength, 0, false};
  float weights[3];
  for (float& weight : weights) weight = draw(&normal, generator, &normal);
  const Shifts colour(
      {lighting<float>(2, weights), lighting<float>(1, weights), lighting<float>(0, weights)});
  // Rows that follow each other are one long row.
  const int joined =
      image.step[0] == size_t(3) * image.cols && image.rows * image.step[0] < INT_MAX / 2
          ? image.rows
          : 1;
  for (int y = 0; y < image.rows; y += joined) {
    scale_and_shift_bytes(image.row(y), image.row(y), 3 * image.cols * joined, 1, colour);
  }
  count(kPcaNoise);
}

}  // namespace

extern "C" {

void wheelgap_patch_augmenter_init(void* augmenter, const Arguments& arguments) {
  if (noise_place == kNotSought) noise_place = find_noise(augmenter);
  original_init(augmenter, arguments);
}

// For a wheel that has `crop-decode` without `pca-noise`, and for what `pca-noise` does not cover.
Mat* wheelgap_patch_augment(Mat* result, void* augmenter, const Mat& image, void* labels,
                            void* generator) {
  const Augmenting augmenting(image);
  const float* const noise = noise_of(augmenter);
  // MXNet's own noise loop reads the pixels without a call that would show it.
  if (!noise || *noise > 0) need_pixels(nullptr);
  need_pixels(original_process(result, augmenter, image, labels, generator));
  return result;
}

Mat* wheelgap_patch_augment_with_noise(Mat* result, void* augmenter, const Mat& image, void* labels,
                                       void* generator) {
  float* const noise = noise_of(augmenter);
  if (!is_on(kPcaNoise) || !noise || !(*noise > 0) || !image.is_colour()) {
    return wheelgap_patch_augment(result, augmenter, image, labels, generator);
  }
  {
    const Zeroed without_noise(*noise);
    wheelgap_patch_augment(result, augmenter, image, labels, generator);
  }
  add_noise(*result, *noise, generator);
  return result;
}

}  // extern "C"
