#include "decoder.h"

#include <algorithm>
#include <cstring>

#if HAS_DECODER

namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
// Each thread keeps a buffer for its largest image.
constexpr size_t kMostPixels = 1 << 24;
// Chroma is interpolated from its neighbours, so the edges of libjpeg's cropped decode differ.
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

// Whether an APP1 segment asks for a turn or a mirror, or is too damaged to tell. Like OpenCV, it
// looks for TIFF data after the segment's name, whatever that name is.
bool may_turn(const uint8_t* segment, size_t size) {
  constexpr size_t kName = 6, kHeader = 8, kEntry = 12, kValue = 8;
  constexpr size_t kTiff = 42, kOrientation = 0x112, kUpright = 1;
  if (size < kName + kHeader) return false;
  const uint8_t* const tiff = segment + kName;
  size -= kName;
  const bool is_little_endian = tiff[0] == 'I' && tiff[1] == 'I';
  const auto number = [&](size_t at, int bytes) {
    size_t value = 0;
    for (int n = 0; n < bytes; ++n)
      value = value << 8 | tiff[at + (is_little_endian ? bytes - 1 - n : n)];
    return value;
  };
  if (number(2, 2) != kTiff) return false;
  const size_t first = number(4, 4) + 2;
  if (first > size) return true;
  const size_t end = first + number(first - 2, 2) * kEntry;
  if (end > size) return true;
  for (size_t at = first; at < end; at += kEntry) {
    if (number(at, 2) == kOrientation && number(at + kValue, 2) > kUpright) return true;
  }
  return false;
}

bool may_turn(const jpeg_decompress_struct& jpeg) {
  for (const auto* marker = jpeg.marker_list; marker; marker = marker->next) {
    if (may_turn(marker->data, marker->data_length)) return true;
  }
  return false;
}

// Grey, 4:4:4, 4:2:2 or 4:2:0.
bool has_usual_sampling(const jpeg_decompress_struct& jpeg) {
  const jpeg_component_info* const bands = jpeg.comp_info;
  const auto is_plain = [](auto& band) { return band.h_samp_factor * band.v_samp_factor == 1; };
  if (jpeg.jpeg_color_space == JCS_GRAYSCALE) return is_plain(bands[0]);
  return jpeg.jpeg_color_space == JCS_YCbCr && is_plain(bands[1]) && is_plain(bands[2]) &&
         bands[0].v_samp_factor <= bands[0].h_samp_factor && bands[0].h_samp_factor <= 2;
}

// A scan may list its bands in any order.
bool suits_own_reader(const jpeg_decompress_struct& jpeg) {
  for (int band = 0; band < jpeg.comps_in_scan; ++band) {
    if (jpeg.cur_comp_info[band] != jpeg.comp_info + band) return false;
  }
  return use_avx2() && __builtin_cpu_supports("bmi2");
}

}  // namespace

bool Decoder::open(const uint8_t* bytes, size_t size, bool ignores_turns) {
  close();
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
    if (!ignores_turns) jpeg_save_markers(&jpeg_, kExifMarker, UINT16_MAX);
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

void Decoder::close() {
  if (std::exchange(is_open_, false)) jpeg_destroy_decompress(&jpeg_);
}

void Decoder::read(Rect part, uint8_t* pixels) {
  const bool is_own = suits_own_reader(jpeg_) && read_scan(jpeg_, part, pixels, memory_);
  const bool done = is_own || read_with_libjpeg(part, pixels);
  close();
  // The constructor that a `throw` would call is too new for manylinux_2_17.
  if (!done) std::__throw_runtime_error("wheelgap's patches could not finish a JPEG");
  count(is_own ? kOwnReader : kLibjpegReader);
}

void Decoder::give_up(j_common_ptr jpeg) {
  longjmp(static_cast<Decoder*>(jpeg->client_data)->on_error_, 1);
}

void Decoder::give_up_on_warning(j_common_ptr jpeg, int level) {
  if (level < 0) give_up(jpeg);
}

// One sequential scan can meet damage but no error, and its rows do not depend on later data.
bool Decoder::is_covered() {
  const bool is_sequential = !jpeg_has_multiple_scans(&jpeg_) && !jpeg_.arith_code &&
                             jpeg_.Ss == 0 && jpeg_.Se == DCTSIZE2 - 1 && jpeg_.data_precision == 8;
  const bool has_tables = jpeg_.dc_huff_tbl_ptrs[0] && jpeg_.ac_huff_tbl_ptrs[0];
  const size_t columns = width(), rows = height();
  const bool fits = std::min(columns, rows) >= kShortestSide && columns <= allowed_width &&
                    rows <= allowed_height && columns * rows <= allowed_pixels;
  return is_sequential && has_tables && fits && !may_turn(jpeg_) && has_usual_sampling(jpeg_);
}

bool Decoder::read_with_libjpeg(Rect part, uint8_t* pixels) {
  if (setjmp(on_error_)) return false;
  read_rows(part, pixels);
  return true;
}

__attribute__((noinline)) void Decoder::read_rows(Rect part, uint8_t* pixels) {
  JDIMENSION first = std::clamp(part.left - kMargin, 0, width() - kBlock);
  JDIMENSION columns = std::clamp<int>(part.right + kMargin, first + kBlock, width()) - first;
  if (int(columns) < width()) jpeg_crop_scanline(&jpeg_, &first, &columns);
  if (const int above = part.top / kBlock * kBlock) jpeg_skip_scanlines(&jpeg_, above);
  while (int(jpeg_.output_scanline) < part.bottom) {
    JSAMPROW rows[kBlock];
    const int count = std::min<int>(kBlock, part.bottom - jpeg_.output_scanline);
    for (int at = 0; at < count; ++at) {
      rows[at] = pixels + 3 * (size_t(jpeg_.output_scanline + at) * width() + first);
    }
    jpeg_read_scanlines(&jpeg_, rows, count);
  }
}

#endif
