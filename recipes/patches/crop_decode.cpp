// `crop-decode`: ImageRecordIter decodes only the part of a JPEG that the augmenter keeps.
//
// The decode call reads the header and returns an image of the right size with no pixels yet. The
// augmenter chooses its crop from the size alone. Its first call that reads pixels, or else its
// return, shows which part it kept, and that part is decoded then.

#include "crop_decode.h"

#include <dlfcn.h>
#include <setjmp.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#include <jpeglib.h>

#include "huffman.h"
#include "iterator.h"

// Other libjpegs cannot crop, and older releases of this one have faults in skipping rows.
#if LIBJPEG_TURBO_VERSION_NUMBER < 2001000

Augmenting::Augmenting(const Mat&) {}
Augmenting::~Augmenting() {}
void need_pixels(const Mat*) {}

#else

void original_load(void* record, void* bytes, size_t size)
    IMPORTED("_ZN5mxnet2io13ImageRecordIO4LoadEPvm");
// The adapter's. It takes a cv::Size and a cv::Scalar by their addresses.
Mat* original_imdecode(Mat* result, const Array&, int) IMPORTED("wheelgap_imdecode");
int original_tjDecompress2(void*, const uint8_t*, unsigned long, uint8_t*, int, int, int, int, int)
    IMPORTED("wheelgap_tjDecompress2");
void original_resize(const Array&, const Array&, const void*, double, double, int)
    IMPORTED("wheelgap_resize");
void original_warpAffine(const Array&, const Array&, const Array&, const void*, int, int,
                         const void*) IMPORTED("wheelgap_warpAffine");
void original_copyMakeBorder(const Array&, const Array&, int, int, int, int, int, const void*)
    IMPORTED("wheelgap_copyMakeBorder");
void original_cvtColor(const Array&, const Array&, int, int) IMPORTED("wheelgap_cvtColor");
void original_convertTo(const Mat*, const Array&, int, double, double)
    IMPORTED("wheelgap_convertTo");

namespace {

constexpr int kImreadColour = 1, kTurboJpegBgr = 1;
constexpr int kExifMarker = JPEG_APP0 + 1;
// Each thread keeps a buffer for its largest image.
constexpr size_t kMostPixels = 1 << 24;
// Chroma is interpolated from its neighbours, so the edges of a cropped decode differ.
constexpr int kMargin = 4;
constexpr int kBlock = 16;

// One of OpenCV's limits on an image's size, which it too reads as it loads: a number, KB or MB.
size_t opencv_limit(const char* variable) {
  const char* const text = std::getenv(variable);
  if (!text) return SIZE_MAX;
  char* unit;
  const size_t number = std::strtoull(text, &unit, 10);
  return number << (lists("MB Mb mb", unit) ? 20 : lists("KB Kb kb", unit) ? 10 : 0);
}

// A larger image goes to the original, which refuses it.
const size_t allowed_width = opencv_limit("OPENCV_IO_MAX_IMAGE_WIDTH");
const size_t allowed_height = opencv_limit("OPENCV_IO_MAX_IMAGE_HEIGHT");
const size_t allowed_pixels = std::min(kMostPixels, opencv_limit("OPENCV_IO_MAX_IMAGE_PIXELS"));

// The start of libjpeg's jpeg_entropy_decoder, whose header is not installed.
struct EntropyDecoder {
  void (*start_pass)(j_decompress_ptr);
  boolean (*decode_mcu)(j_decompress_ptr, JBLOCKROW*);
};

// A decode that has been started, and waits to hear which pixels are needed.
class Decoder {
 public:
  ~Decoder() {
    close();
    std::free(buffer_);
  }

  // Starts a JPEG whose decode cannot fail later. False for any other file.
  bool open(const uint8_t* bytes, size_t size) {
    close();
    file_ = bytes, file_size_ = size;
    if (size < 4 || std::memcmp(bytes, "\xFF\xD8\xFF", 3) ||
        std::memcmp(bytes + size - 2, "\xFF\xD9", 2)) {
      return false;
    }
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = give_up;
    // The original reports what is wrong with a header.
    const auto report = std::exchange(errors_.emit_message, give_up_on_warning);
    jpeg_.client_data = this;
    is_open_ = true;
    if (!setjmp(on_error_)) {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, bytes, size);
      jpeg_save_markers(&jpeg_, kExifMarker, 1);
      if (jpeg_read_header(&jpeg_, TRUE) == JPEG_HEADER_OK && is_covered()) {
        jpeg_.out_color_space = JCS_EXT_BGR;
        jpeg_start_decompress(&jpeg_);
        errors_.emit_message = report;
        return true;
      }
    }
    close();
    return false;
  }

  void close() {
    if (std::exchange(is_open_, false)) jpeg_destroy_decompress(&jpeg_);
    pixels = nullptr;
  }

  int width() const { return jpeg_.image_width; }
  int height() const { return jpeg_.image_height; }

  // Room for the whole image, which lasts until the next call. Null if there is no memory.
  uint8_t* buffer() {
    const size_t size = size_t(3) * width() * height();
    if (size > buffer_size_) {
      std::free(buffer_);
      // OpenCV's vector loops may read a little past the last pixel.
      buffer_ = static_cast<uint8_t*>(std::malloc(size + 64));
      buffer_size_ = buffer_ ? size : 0;
    }
    return buffer_;
  }

  // Decodes at least this rectangle into its place among `pixels`.
  bool read(int left, int top, int right, int bottom) {
    if (attempt(left, top, right, bottom, true)) return true;
    uint8_t* const kept = pixels;
    if (!open(file_, file_size_)) return false;
    pixels = kept;
    return attempt(left, top, right, bottom, false);
  }

  // The whole image's, while its decode waits.
  uint8_t* pixels = nullptr;

 private:
  static void give_up(j_common_ptr jpeg) {
    longjmp(static_cast<Decoder*>(jpeg->client_data)->on_error_, 1);
  }
  static void give_up_on_warning(j_common_ptr jpeg, int level) {
    if (level < 0) give_up(jpeg);
  }

  // One sequential scan can meet damage but no error, and its rows do not depend on later data.
  // EXIF data may ask for the image to be turned.
  bool is_covered() {
    const bool is_sequential = !jpeg_has_multiple_scans(&jpeg_) && !jpeg_.arith_code &&
                               jpeg_.Ss == 0 && jpeg_.Se == DCTSIZE2 - 1 &&
                               jpeg_.data_precision == 8;
    const bool has_tables = jpeg_.dc_huff_tbl_ptrs[0] && jpeg_.ac_huff_tbl_ptrs[0];
    const size_t columns = width(), rows = height();
    const bool fits = std::min(columns, rows) >= 2 * kBlock && columns <= allowed_width &&
                      rows <= allowed_height && columns * rows <= allowed_pixels;
    return is_sequential && has_tables && fits && !jpeg_.marker_list && has_usual_sampling();
  }

  // Grey, 4:4:4, 4:2:2 or 4:2:0.
  bool has_usual_sampling() const {
    const jpeg_component_info* const bands = jpeg_.comp_info;
    const auto is_plain = [](auto& band) { return band.h_samp_factor * band.v_samp_factor == 1; };
    if (jpeg_.jpeg_color_space == JCS_GRAYSCALE) return is_plain(bands[0]);
    return jpeg_.jpeg_color_space == JCS_YCbCr && is_plain(bands[1]) && is_plain(bands[2]) &&
           bands[0].v_samp_factor <= bands[0].h_samp_factor && bands[0].h_samp_factor <= 2;
  }

  static boolean read_mcu(j_decompress_ptr jpeg, JBLOCKROW* blocks) {
    Decoder* const self = static_cast<Decoder*>(jpeg->client_data);
    if (!self->huffman_.read(blocks)) longjmp(self->on_error_, 1);
    return TRUE;
  }

  bool attempt(int left, int top, int right, int bottom, bool with_own_reader) {
    if (setjmp(on_error_)) return false;
    read_rows(left, top, right, bottom, with_own_reader);
    return true;
  }

  __attribute__((noinline)) void read_rows(int left, int top, int right, int bottom,
                                           bool with_own_reader) {
    JDIMENSION first = std::clamp(left - kMargin, 0, width() - kBlock);
    JDIMENSION columns = std::clamp<int>(right + kMargin, first + kBlock, width()) - first;
    if (int(columns) < width()) jpeg_crop_scanline(&jpeg_, &first, &columns);
    const int mcu_width = DCTSIZE * jpeg_.max_h_samp_factor;
    if (with_own_reader &&
        huffman_.start(jpeg_, first / mcu_width, (first + columns - 1) / mcu_width)) {
      reinterpret_cast<EntropyDecoder*>(jpeg_.entropy)->decode_mcu = read_mcu;
    }
    if (const int above = top / kBlock * kBlock) jpeg_skip_scanlines(&jpeg_, above);
    while (int(jpeg_.output_scanline) < bottom) {
      JSAMPROW rows[kBlock];
      const int count = std::min<int>(kBlock, bottom - jpeg_.output_scanline);
      for (int at = 0; at < count; ++at) {
        rows[at] = pixels + 3 * (size_t(jpeg_.output_scanline + at) * width() + first);
      }
      jpeg_read_scanlines(&jpeg_, rows, count);
    }
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jmp_buf on_error_;
  HuffmanReader huffman_;
  const uint8_t* file_ = nullptr;
  size_t file_size_ = 0;
  bool is_open_ = false;
  uint8_t* buffer_ = nullptr;
  size_t buffer_size_ = 0;
};

thread_local Decoder decoder;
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

}  // namespace

Augmenting::Augmenting(const Mat& image) {
  augmenter_waits = is_on(kCropDecode) && decoder.pixels && decoder.pixels == image.data;
}

Augmenting::~Augmenting() {
  if (std::exchange(augmenter_waits, false)) decoder.close();
}

void need_pixels(const Mat* view) {
  if (!std::exchange(augmenter_waits, false)) return;
  int left = 0, top = 0, right = decoder.width(), bottom = decoder.height();
  if (view && view->is_colour() && view->start == decoder.pixels && view->data) {
    const size_t place = (view->data - view->start) / 3;
    left = place % decoder.width(), right = left + view->cols;
    top = place / decoder.width(), bottom = top + view->rows;
  }
  const bool is_part = right - left < decoder.width() || bottom - top < decoder.height();
  const bool done = decoder.read(left, top, right, bottom);
  decoder.close();
  // The constructor that a `throw` would call is too new for manylinux_2_17.
  if (!done) std::__throw_runtime_error("wheelgap's crop-decode patch could not finish a JPEG");
  if (is_part) count(kCropDecode);
}

extern "C" {

void wheelgap_patch_load_record(void* record, void* bytes, size_t size) {
  original_load(record, bytes, size);
  if (!is_on(kCropDecode)) return;
  decoder.close();
  const bool can_wait =
      all_iterators_augment() && is_in_image_record_iter(__builtin_return_address(0));
  record_end = can_wait ? static_cast<uint8_t*>(bytes) + size : nullptr;
}

Mat* wheelgap_patch_imdecode(Mat* result, const Array& file, int flags) {
  const Mat* const bytes = file.mat();
  if (bytes && start(bytes->data, bytes->cols, flags == kImreadColour)) {
    if ((decoder.pixels = decoder.buffer())) {
      return new (result) Mat(decoder.height(), decoder.width(), decoder.pixels);
    }
  }
  return original_imdecode(result, file, flags);
}

int wheelgap_patch_tjDecompress2(void* handle, const uint8_t* bytes, unsigned long size,
                                 uint8_t* pixels, int width, int pitch, int height, int format,
                                 int flags) {
  if (start(bytes, size, format == kTurboJpegBgr && !pitch && !flags) && width == decoder.width() &&
      height == decoder.height()) {
    decoder.pixels = pixels;
    return 0;
  }
  return original_tjDecompress2(handle, bytes, size, pixels, width, pitch, height, format, flags);
}

void wheelgap_patch_resize(const Array& from, const Array& to, const void* size, double scale_x,
                           double scale_y, int method) {
  need_pixels(from.mat());
  original_resize(from, to, size, scale_x, scale_y, method);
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
