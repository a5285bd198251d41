// What the patches share: their switches, and the few types of MXNet and OpenCV that they see.
//
// libmxnet.so calls each `wheelgap_patch_*` hook in place of one function. The function itself is
// unchanged, and the hook passes it every call that the patch does not cover. A wheel has a patch
// if it calls that patch's first hook; the hooks that patches share change nothing by themselves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>

// Declares a function of libmxnet.so, or of a library that it loads. It is weak because this
// library is linked without them, and because a release need not have the functions of every patch.
#define IMPORTED(symbol) __asm__(symbol) __attribute__((weak))
#define AVX2 __attribute__((target("avx2")))

enum Patch {
  kPcaNoise,
  kOutputLoop,
  kNormalize,
  kDecodeThreads,
  kImdecode,
  kResize,
  kJitter,
  kCropDecode,
  kColour,
  kToTensor,
  kSlice,
  kFlip,
  // These two are only counted: who read each JPEG that a patch took.
  kOwnReader,
  kLibjpegReader,
  kPatchCount
};

// Whether a name is in a list, which may be null, of names between commas or spaces.
bool lists(const char* list, const char* name);
// False if WHEELGAP_PATCHES_OFF names the patch, or `all`.
bool is_on(Patch patch);
// Whether the CPU has AVX2 and WHEELGAP_PATCHES_OFF does not name `avx2`.
bool use_avx2();
// Records that a patch did a call's work, so that a build can prove that it ran.
void count(Patch patch);

// A std::vector that MXNet owns, or one to lend to it.
template <typename Item>
struct Vector {
  Item *first, *last, *capacity;
  Item* begin() const { return first; }
  Item* end() const { return last; }
  size_t size() const { return last - first; }
};

using Argument = std::pair<std::string, std::string>;
using Arguments = Vector<const Argument>;

// Memory that only grows, and starts as zeros.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  ~Buffer() { std::free(bytes_); }

  // Growing loses what it held. Throws std::bad_alloc.
  uint8_t* reserve(size_t size) {
    if (size > size_) {
      std::free(bytes_);
      bytes_ = static_cast<uint8_t*>(std::calloc(size, 1));
      size_ = bytes_ ? size : 0;
      if (!bytes_) std::__throw_bad_alloc();
    }
    return bytes_;
  }

 private:
  uint8_t* bytes_ = nullptr;
  size_t size_ = 0;
};

// `right` and `bottom` are one past the last.
struct Rect {
  int left, top, right, bottom;
  int width() const { return right - left; }
  int height() const { return bottom - top; }
};

// A colour image, on pixels that someone else keeps alive.
struct Image {
  uint8_t* pixels;
  size_t step;
  int width, height;
  uint8_t* row(int y) const { return pixels + y * step; }
};

// A two-dimensional cv::Mat, whose layout is the same from OpenCV 3.4 through 4.x.
struct Mat {
  static constexpr int kThreeBytes = 16, kTypeMask = 0xFFF, kContinuous = 0x42FF4000;

  int flags, dims, rows, cols;
  uint8_t *data, *start, *end, *limit;
  void *allocator, *owner;
  int* size;
  size_t* step;
  size_t own_step[2];

  // An image of bytes, on pixels that the caller keeps alive.
  Mat(int height, int width, uint8_t* pixels, size_t bands = 3)
      : flags(kContinuous | (bands - 1) << 3),
        dims(2),
        rows(height),
        cols(width),
        data(pixels),
        start(pixels),
        end(pixels + bands * width * height),
        limit(end),
        allocator(),
        owner(),
        size(&rows),
        step(own_step),
        own_step{bands * width, bands} {}
  Mat(const Mat&) = delete;

  bool is_colour() const { return dims == 2 && (flags & kTypeMask) == kThreeBytes; }
  bool is_bytes() const { return dims == 2 && rows == 1 && !(flags & kTypeMask); }
  uint8_t* row(int y) const { return data + y * step[0]; }
  Image image() const { return {data, step[0], cols, rows}; }
};
static_assert(sizeof(Mat) == 96, "not OpenCV's layout");

// cv::InputArray and cv::OutputArray.
struct Array {
  // The flags of those that wrap a Mat.
  static constexpr int kInput = 0x1010000, kOutput = 0x2010000;

  int flags;
  const void* object;
  int unused[2] = {};

  // Null if it wraps anything else.
  const Mat* mat() const {
    return (flags >> 16 & 31) == 1 ? static_cast<const Mat*>(object) : nullptr;
  }
};

inline bool overlap(const Mat& one, const Mat& other) {
  return one.data < other.row(other.rows) && other.data < one.row(one.rows);
}

// The adapter's functions that several patches call. The first makes an image of bytes.
void create(const Array&, int rows, int columns, int bands) IMPORTED("wheelgap_create");
void original_cvtColor(const Array&, const Array&, int, int) IMPORTED("wheelgap_cvtColor");
void original_convertTo(const Mat*, const Array&, int, double, double)
    IMPORTED("wheelgap_convertTo");
