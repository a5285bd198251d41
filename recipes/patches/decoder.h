// Decodes a part of a JPEG: with our own reader where the data is sound, and else with libjpeg's.
#pragma once

#include <setjmp.h>

#include "scan.h"

// Other libjpegs give other pixels, and older releases of this one have faults in skipping rows.
#define HAS_DECODER (LIBJPEG_TURBO_VERSION_NUMBER >= 2001000)

// Ours writes this many pixels at once, and libjpeg's cropped decodes need two MCUs.
constexpr int kShortestSide = 32;

class Decoder {
 public:
  ~Decoder() { close(); }

  // Starts a JPEG whose decode cannot fail later. False for any other file, and for one whose EXIF
  // data asks for a turn, unless `ignores_turns`. The bytes must last until `close`.
  bool open(const uint8_t* bytes, size_t size, bool ignores_turns = false);
  void close();

  int width() const { return jpeg_.image_width; }
  int height() const { return jpeg_.image_height; }

  // Writes `part` to its place among the whole image's BGR `pixels`, and closes. It may write
  // anything to the other pixels.
  void read(Rect part, uint8_t* pixels);

 private:
  static void give_up(j_common_ptr jpeg);
  static void give_up_on_warning(j_common_ptr jpeg, int level);
  bool is_covered();
  bool read_with_libjpeg(Rect part, uint8_t* pixels);
  void read_rows(Rect part, uint8_t* pixels);

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jmp_buf on_error_;
  ScanMemory memory_;
  bool is_open_ = false;
};
