// `crop-decode`: ImageRecordIter decodes only the part of a JPEG that the augmenter keeps.
//
// The decode call reads the header and returns an image of the right size with no pixels yet. The
// augmenter chooses its crop from the size alone. Its first call that reads pixels, or else its
// return, shows which part it kept, and that part is decoded then. With `resize`, the first resize
// waits too, so a crop after it also saves decoding.
//
// `imdecode`: every other call of cv::imdecode gets the same decoder, for the whole image.

#include "crop_decode.h"

#include <dlfcn.h>

#include <atomic>
#include <cstring>
#include <new>
#include <optional>

#include "decoder.h"
#include "iterator.h"
#include "resize.h"

void original_resize(const Array&, const Array&, const void*, double, double, int)
    IMPORTED("wheelgap_resize");

extern "C" void wheelgap_patch_resize(const Array& from, const Array& to, const void* size,
                                      double scale_x, double scale_y, int method) {
  need_pixels(from.mat());
  original_resize(from, to, size, scale_x, scale_y, method);
}

#if !HAS_DECODER

Augmenting::Augmenting(const Mat&) {}
Augmenting::~Augmenting() {}
bool is_waiting(const Mat&) { return false; }
void put_off_resize(const Mat&, const Mat&) {}
void need_pixels(const Mat*) {}

#else

void original_load(void* record, void* bytes, size_t size)
    IMPORTED("_ZN5mxnet2io13ImageRecordIO4LoadEPvm");
// The adapter's. It takes a cv::Size and a cv::Scalar by their addresses.
Mat* original_imdecode(Mat* result, const Array&, int) IMPORTED("wheelgap_imdecode");
Mat* original_imdecode_into(Mat* result, const Array&, int, Mat*)
    IMPORTED("wheelgap_imdecode_into");
int original_tjDecompress2(void*, const uint8_t*, unsigned long, uint8_t*, int, int, int, int, int)
    IMPORTED("wheelgap_tjDecompress2");
void original_warpAffine(const Array&, const Array&, const Array&, const void*, int, int,
                         const void*) IMPORTED("wheelgap_warpAffine");
void original_copyMakeBorder(const Array&, const Array&, int, int, int, int, int, const void*)
    IMPORTED("wheelgap_copyMakeBorder");

namespace {

constexpr int kImreadColour = 1, kIgnoreOrientation = 128, kTurboJpegBgr = 1;
// OpenCV's vector loops may read a little past the last pixel.
constexpr size_t kPadding = 64;

struct Resize {
  Rect source;  // in the decoded image
  Image result;
};

thread_local Decoder decoder;
thread_local Buffer buffer;
// The image whose decode waits, and the resize that waits for it.
thread_local Image waiting;
thread_local std::optional<Resize> waiting_resize;
// The end of the record that ImageRecordIter is about to decode on this thread.
thread_local const uint8_t* record_end;
// Whether the default augmenter is at work on an image whose decode waits.
thread_local bool augmenter_waits;

// dladdr reads every symbol, so its answers are kept. The lowest bit holds the answer.
std::atomic<uintptr_t> known_callers[16];

// Other iterators load records too, and read their images in other ways.
bool is_in_image_record_iter(const void* code) {
  const uintptr_t key = reinterpret_cast<uintptr_t>(code) << 1;
  for (auto& entry : known_callers) {
    if (!entry) {
      constexpr char kParser[] = "_ZZN5mxnet2io20ImageRecordIOParser2I";
      Dl_info found;
      const bool is = dladdr(code, &found) && found.dli_sname &&
                      !std::strncmp(found.dli_sname, kParser, sizeof kParser - 1);
      uintptr_t empty = 0;
      entry.compare_exchange_strong(empty, key | is);
    }
    if ((entry & ~uintptr_t(1)) == key) return entry & 1;
  }
  return false;
}

// Starts the decode of the iterator's record, if it is wanted in colour and can wait.
bool start(const uint8_t* bytes, size_t size, bool in_colour) {
  const uint8_t* const expected = std::exchange(record_end, nullptr);
  return expected && expected == bytes + size && in_colour && decoder.open(bytes, size);
}

void wait_in(uint8_t* pixels) {
  waiting = {pixels, size_t(3) * decoder.width(), decoder.width(), decoder.height()};
}

void stop_waiting() {
  decoder.close();
  waiting = {};
  waiting_resize.reset();
}

// The part of an image that a Mat shows; all of it if the Mat shows something else.
Rect part_of(const Image& image, const Mat* view) {
  if (!view || !view->is_colour() || view->start != image.pixels || !view->data || !view->rows ||
      !view->cols) {
    return {0, 0, image.width, image.height};
  }
  const size_t place = view->data - image.pixels;
  const int left = place % image.step / 3, top = place / image.step;
  return {left, top, left + view->cols, top + view->rows};
}

// Starts the decode of a whole image in colour.
bool start_whole(const Array& file, int flags) {
  const Mat* const bytes = file.mat();
  return is_on(kImdecode) && use_avx2() && (flags & ~kIgnoreOrientation) == kImreadColour &&
         bytes && bytes->is_bytes() && !waiting.pixels &&
         decoder.open(bytes->data, bytes->cols, flags & kIgnoreOrientation);
}

void read_whole(const Mat& image) {
  decoder.read({0, 0, image.cols, image.rows}, image.data);
  count(kImdecode);
}

}  // namespace

Augmenting::Augmenting(const Mat& image) {
  augmenter_waits = is_on(kCropDecode) && waiting.pixels && waiting.pixels == image.data;
}

Augmenting::~Augmenting() {
  if (std::exchange(augmenter_waits, false)) stop_waiting();
}

bool is_waiting(const Mat& view) {
  return augmenter_waits && !waiting_resize && view.start == waiting.pixels;
}

void put_off_resize(const Mat& view, const Mat& result) {
  waiting_resize = {part_of(waiting, &view), result.image()};
}

void need_pixels(const Mat* view) {
  if (!std::exchange(augmenter_waits, false)) return;
  const Image image = std::exchange(waiting, {});
  const auto decode = [&](Rect part) {
    decoder.read(part, image.pixels);
    if (part.width() < image.width || part.height() < image.height) count(kCropDecode);
  };
  if (!waiting_resize) return decode(part_of(image, view));
  const auto [crop, result] = *std::exchange(waiting_resize, {});
  const Image source{image.row(crop.top) + 3 * crop.left, image.step, crop.width(), crop.height()};
  const Rect wanted = part_of(result, view), needed = source_of(source, result, wanted);
  decode({crop.left + needed.left, crop.top + needed.top, crop.left + needed.right,
          crop.top + needed.bottom});
  resize(source, result, wanted);
}

extern "C" {

void wheelgap_patch_load_record(void* record, void* bytes, size_t size) {
  original_load(record, bytes, size);
  stop_waiting();
  if (!is_on(kCropDecode)) return;
  const bool can_wait =
      all_iterators_augment() && is_in_image_record_iter(__builtin_return_address(0));
  record_end = can_wait ? static_cast<uint8_t*>(bytes) + size : nullptr;
}

Mat* wheelgap_patch_imdecode(Mat* result, const Array& file, int flags) {
  const Mat* const bytes = file.mat();
  if (!bytes || !start(bytes->data, bytes->cols, flags == kImreadColour)) {
    return original_imdecode(result, file, flags);
  }
  wait_in(buffer.reserve(size_t(3) * decoder.width() * decoder.height() + kPadding));
  return new (result) Mat(waiting.height, waiting.width, waiting.pixels);
}

Mat* wheelgap_patch_decode(Mat* result, const Array& file, int flags) {
  if (record_end || !start_whole(file, flags)) return wheelgap_patch_imdecode(result, file, flags);
  create({Array::kOutput, new (result) Mat(0, 0, nullptr)}, decoder.height(), decoder.width(), 3);
  read_whole(*result);
  return result;
}

// MXNet passes an image of the right size, on an NDArray's memory.
Mat* wheelgap_patch_decode_into(Mat* result, const Array& file, int flags, Mat* into) {
  const bool is_plain = into && into->is_colour() && into->data && !into->owner &&
                        into->step[0] == size_t(3) * into->cols;
  if (!is_plain || !start_whole(file, flags) || into->cols != decoder.width() ||
      into->rows != decoder.height()) {
    return original_imdecode_into(result, file, flags, into);
  }
  read_whole(*into);
  return new (result) Mat(into->rows, into->cols, into->data);
}

int wheelgap_patch_tjDecompress2(void* handle, const uint8_t* bytes, unsigned long size,
                                 uint8_t* pixels, int width, int pitch, int height, int format,
                                 int flags) {
  if (start(bytes, size, format == kTurboJpegBgr && !pitch && !flags) && width == decoder.width() &&
      height == decoder.height()) {
    wait_in(pixels);
    return 0;
  }
  return original_tjDecompress2(handle, bytes, size, pixels, width, pitch, height, format, flags);
}

void wheelgap_patch_warpAffine(const Array& from, const Array& to, const Array& matrix,
                               const void* size, int flags, int border, const void* fill) {
  need_pixels(nullptr);
  original_warpAffine(from, to, matrix, size, flags, border, fill);
}

void wheelgap_patch_copyMakeBorder(const Array& from, const Array& to, int top, int bottom,
                                   int left, int right, int border, const void* fill) {
  need_pixels(nullptr);  // it takes a view's border from the pixels around it
  original_copyMakeBorder(from, to, top, bottom, left, right, border, fill);
}

void wheelgap_patch_cvtColor(const Array& from, const Array& to, int conversion, int channels) {
  need_pixels(from.mat());
  original_cvtColor(from, to, conversion, channels);
}

void wheelgap_patch_convertTo(const Mat* from, const Array& to, int type, double scale,
                              double shift) {
  need_pixels(from);
  original_convertTo(from, to, type, scale, shift);
}

}  // extern "C"

#endif
