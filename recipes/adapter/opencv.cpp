// Takes calls made for the OpenCV 3.4 inside libmxnet.so, and forwards them to the cell's OpenCV.
//
// Mat, UMatData, MatAllocator and the array proxies have one layout from 3.4 through 4.x. A buffer
// remembers its allocator, so either copy of OpenCV can release what the other allocated.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <vector>

#include "entry.h"

static_assert(CV_VERSION_MAJOR == 3 || CV_VERSION_MAJOR == 4, "Mat differs in other OpenCVs");
static_assert(sizeof(cv::Mat) == 96 && sizeof(cv::_InputArray) == 24, "not OpenCV 3.4's layout");

namespace {

// From the JPEG standard.
constexpr uchar kMarker = 0xFF, kStartOfImage = 0xD8, kEndOfImage = 0xD9;

// This library has a C++ runtime of its own, so errors are thrown again by the one that MXNet uses.
[[noreturn]] void throw_in_mxnet(const char* message) {
  using Thrower = void (*)(const char*);
  if (void* runtime = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD)) {
    void* throw_runtime_error = dlsym(runtime, "_ZSt21__throw_runtime_errorPKc");
    if (throw_runtime_error) reinterpret_cast<Thrower>(throw_runtime_error)(message);
  }
  std::fprintf(stderr, "%s\n", message);
  std::abort();
}

template <typename Call>
auto forward(Call call) -> decltype(call()) {
  char message[1024];
  try {
    return call();
  } catch (const std::exception& error) {
    std::snprintf(message, sizeof message, "%s", error.what());
  }
  throw_in_mxnet(message);
}

// Decodes as the published wheels do in two cases where later OpenCV releases differ.
cv::Mat decode(cv::InputArray data, int flags, cv::Mat* into) {
  const cv::Mat bytes = data.getMat();
  const size_t size = bytes.isContinuous() ? bytes.total() * bytes.elemSize() : 0;
  const uchar* const start = bytes.data;
  if (size < 2 || start[0] != kMarker || start[1] != kStartOfImage) {
    // Only a JPEG is turned by its EXIF orientation.
    return cv::imdecode(data, flags | cv::IMREAD_IGNORE_ORIENTATION, into);
  }
  if (start[size - 2] == kMarker && start[size - 1] == kEndOfImage) {
    return cv::imdecode(data, flags, into);
  }
  // Without an end marker, the missing rows would be left as uninitialised memory.
  std::vector<uchar> ended(start, start + size);
  ended.insert(ended.end(), {kMarker, kEndOfImage});
  return cv::imdecode(ended, flags, into);
}

}  // namespace

// 3.4's Size has a copy constructor, so callers pass it by hidden reference; 4.x's has none.
using SizeArgument = const cv::Size&;

extern "C" {

const char* wheelgap_opencv_build() { return cv::getBuildInformation().c_str(); }

// For the patches, which have no OpenCV of their own.
void wheelgap_create(cv::OutputArray image, int rows, int columns, int bands) {
  forward([&] { image.create(rows, columns, CV_8UC(bands)); });
}

COUNTER(imdecode);
cv::Mat wheelgap_imdecode(cv::InputArray data, int flags) {
  COUNT(imdecode);
  return forward([&] { return decode(data, flags, nullptr); });
}

COUNTER(imdecode_into);
cv::Mat wheelgap_imdecode_into(cv::InputArray data, int flags, cv::Mat* into) {
  COUNT(imdecode_into);
  cv::Mat image = forward([&] { return decode(data, flags, into); });
  // MXNet detects a failure by an empty `into`, as 3.4.2 leaves it; later releases leave it filled.
  if (image.empty() && into) into->release();
  return image;
}

COUNTER(resize);
void wheelgap_resize(cv::InputArray from, cv::OutputArray to, SizeArgument size, double scale_x,
                     double scale_y, int method) {
  COUNT(resize);
  forward([&] { cv::resize(from, to, size, scale_x, scale_y, method); });
}

COUNTER(warpAffine);
void wheelgap_warpAffine(cv::InputArray from, cv::OutputArray to, cv::InputArray matrix,
                         SizeArgument size, int flags, int border, const cv::Scalar& fill) {
  COUNT(warpAffine);
  forward([&] { cv::warpAffine(from, to, matrix, size, flags, border, fill); });
}

COUNTER(cvtColor);
void wheelgap_cvtColor(cv::InputArray from, cv::OutputArray to, int conversion, int channels) {
  COUNT(cvtColor);
  forward([&] { cv::cvtColor(from, to, conversion, channels); });
}

COUNTER(copyMakeBorder);
void wheelgap_copyMakeBorder(cv::InputArray from, cv::OutputArray to, int top, int bottom, int left,
                             int right, int border, const cv::Scalar& fill) {
  COUNT(copyMakeBorder);
  forward([&] { cv::copyMakeBorder(from, to, top, bottom, left, right, border, fill); });
}

COUNTER(flip);
void wheelgap_flip(cv::InputArray from, cv::OutputArray to, int axis) {
  COUNT(flip);
  forward([&] { cv::flip(from, to, axis); });
}

COUNTER(convertTo);
void wheelgap_convertTo(const cv::Mat* self, cv::OutputArray to, int type, double scale,
                        double shift) {
  COUNT(convertTo);
  forward([&] { self->convertTo(to, type, scale, shift); });
}

COUNTER(mean);
cv::Scalar wheelgap_mean(cv::InputArray from, cv::InputArray mask) {
  COUNT(mean);
  return forward([&] { return cv::mean(from, mask); });
}

COUNTER(addWeighted);
void wheelgap_addWeighted(cv::InputArray first, double first_weight, cv::InputArray second,
                          double second_weight, double shift, cv::OutputArray to, int type) {
  COUNT(addWeighted);
  forward([&] { cv::addWeighted(first, first_weight, second, second_weight, shift, to, type); });
}

}  // extern "C"
