// `output-loop`: ImageRecordIter's last step, which turns BGR bytes into normalised float32 planes.

#include <atomic>
#include <cmath>
#include <cstdlib>

#include "iterator.h"
#include "pixels.h"

// The start of an mshadow::Tensor. The iterator's are dense, and have the image's size.
struct Tensor {
  float* planes;
};

void original_output(const void* parser, const Mat&, Tensor*, bool mirrors, float contrast,
                     float light)
    IMPORTED(
        "_ZN5mxnet2io20ImageRecordIOParser2IfE12ProcessImageILi3EEEvRKN2cv3MatEPN7mshadow6"
        "TensorINS8_3cpuELi3EfEEbff");

namespace {

// Where a parser keeps the red mean and spread, counted in floats. Green and blue follow each.
struct alignas(4) Fields {
  uint8_t mean, spread;
  bool found, sought;
};

// Not a function's static: a child that is forked while one is being set up would wait for ever.
std::atomic<Fields> known_fields;

// The places differ between releases, so the original is asked: it converts one black pixel for a
// made-up parser in which the float at place n has the value n.
Fields find_fields(Tensor* scratch) {
  // The numbers cover the parser's arguments. The zeros after them say that it has no mean image.
  constexpr int kNumbered = 256, kFloats = 16384;
  float* const parser = static_cast<float*>(std::calloc(kFloats, sizeof(float)));
  if (!parser) return {};
  for (int place = 0; place < kNumbered; ++place) parser[place] = place;
  uint8_t black[3] = {};
  const auto red = [&](float contrast, float light) {
    original_output(parser, Mat(1, 1, black), scratch, false, contrast, light);
    return *scratch->planes;
  };
  const float spread = std::round(1 / red(0, 1)), mean = -red(spread, 0);
  std::free(parser);
  const auto is_place = [](float at) { return at > 0 && at < kNumbered - 2 && at == int(at); };
  if (!is_place(mean) || !is_place(spread)) return {0, 0, false, true};
  return {uint8_t(mean), uint8_t(spread), true, true};
}

// In the order red, green, blue.
struct Scaling {
  float mean[3], factor[3], shift[3];
};

void convert(const uint8_t* row, int first, int width, bool mirrors, Scaling by, float* to,
             size_t plane) {
  for (int band = 0; band < 3; ++band, to += plane) {
    for (int x = first; x < width; ++x) {
      to[mirrors ? width - 1 - x : x] =
          (row[3 * x + 2 - band] - by.mean[band]) * by.factor[band] + by.shift[band];
    }
  }
}

// Converts a row's pixels eight at a time, and returns how many it did.
AVX2 int convert_avx2(const uint8_t* row, int width, bool mirrors, Scaling by, float* to,
                      size_t plane) {
  int x = 0;
  for (; x + 8 <= width; x += 8) {
    const EightPixels pixels(row + 3 * x, mirrors);
    for (int band = 0; band < 3; ++band) {
      _mm256_storeu_ps(to + band * plane + (mirrors ? width - 8 - x : x),
                       (pixels.band(2 - band) - by.mean[band]) * by.factor[band] + by.shift[band]);
    }
  }
  return x;
}

bool write_planes(const void* parser, const Mat& image, Tensor* out, bool mirrors, float contrast,
                  float light) {
  if (!is_on(kOutputLoop) || !image.is_colour() || image.rows < 1 || image.cols < 1) return false;
  if (has_mean_image(parser)) return false;
  Fields fields = known_fields;
  if (!fields.sought) known_fields = fields = find_fields(out);
  if (!fields.found) return false;

  Scaling by;
  const float* const values = static_cast<const float*>(parser);
  for (int band = 0; band < 3; ++band) {
    by.mean[band] = values[fields.mean + band];
    by.factor[band] = contrast / values[fields.spread + band];
    by.shift[band] = light / values[fields.spread + band];
  }
  const int width = image.cols;
  const size_t plane = size_t(image.rows) * width;
  const bool avx2 = use_avx2();
  for (int y = 0; y < image.rows; ++y) {
    float* const to = out->planes + size_t(y) * width;
    const int done = avx2 ? convert_avx2(image.row(y), width, mirrors, by, to, plane) : 0;
    if (done < width) convert(image.row(y), done, width, mirrors, by, to, plane);
  }
  count(kOutputLoop);
  return true;
}

}  // namespace

extern "C" void wheelgap_patch_output(const void* parser, const Mat& image, Tensor* out,
                                      bool mirrors, float contrast, float light) {
  if (!write_planes(parser, image, out, mirrors, contrast, light)) {
    original_output(parser, image, out, mirrors, contrast, light);
  }
}
