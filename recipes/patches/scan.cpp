#include "scan.h"

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <cstring>

#pragma GCC target("avx2,bmi2")

#include "huffman.h"
#include "idct.h"
#include "ycbcr.h"

namespace {

// The position in the data is checked after each MCU, which takes under this many bytes.
constexpr size_t kDataPadding = 2048;
// Each band keeps two rows of MCUs, since chroma is interpolated across them.
constexpr int kKeptRows = 32;
constexpr int kMostBlocks = 6;

struct Tables {
  huffman::Table dc[NUM_HUFF_TBLS], ac[NUM_HUFF_TBLS];
};

// One block of every MCU.
struct Block {
  const huffman::Table *dc, *ac;
  int band, x, y;
};

class Scan {
 public:
  Scan(const jpeg_decompress_struct& jpeg, Rect part, uint8_t* pixels, ScanMemory& memory)
      : jpeg_(jpeg),
        part_(part),
        pixels_(pixels),
        width_(jpeg.image_width),
        height_(jpeg.image_height),
        across_(jpeg.max_h_samp_factor),
        down_(jpeg.max_v_samp_factor),
        next_(jpeg.src->next_input_byte),
        end_(next_ + jpeg.src->bytes_in_buffer),
        data_(memory.data.reserve(end_ - next_ + kDataPadding)) {
    // Halved chroma needs the samples next to the part too.
    mcus_ = {std::max(part.left - across_ + 1, 0) / (DCTSIZE * across_),
             std::max(part.top - down_ + 1, 0) / (DCTSIZE * down_),
             (std::min(part.right + across_ - 1, width_) - 1) / (DCTSIZE * across_) + 1,
             (std::min(part.bottom + down_ - 1, height_) - 1) / (DCTSIZE * down_) + 1};
    stride_ = mcus_.width() * DCTSIZE * across_ + 2 * ycbcr::kStep;
    // After the three bands comes room for a block that nobody wants.
    planes_ =
        memory.planes.reserve((3 * kKeptRows + DCTSIZE) * stride_ + ycbcr::kStep) + ycbcr::kStep;
    lay_out(*reinterpret_cast<Tables*>(memory.tables.reserve(sizeof(Tables))));
  }

  bool read() {
    unstuff();
    int done = part_.top;
    for (int y = 0; y < mcus_.bottom; ++y) {
      const int columns = jpeg_.MCUs_per_row;
      if (y < mcus_.top) {
        if (!read_mcus<false>(columns, y)) return false;
        continue;
      }
      const bool is_last = y + 1 == mcus_.bottom;
      if (!read_mcus<false>(mcus_.left, y) || !read_mcus<true>(mcus_.width(), y)) return false;
      if (across_ == 2) repeat_edges(y);
      // With halved height, a row of MCUs leaves its last row of pixels to the next.
      const int ready = is_last ? part_.bottom : (y + 1) * DCTSIZE * down_ - down_ + 1;
      for (; done < std::min(ready, part_.bottom); ++done) write_row(done);
      if (!is_last && !read_mcus<false>(columns - mcus_.right, y)) return false;
    }
    return true;
  }

 private:
  void lay_out(Tables& tables) {
    for (int band = 0; band < jpeg_.comps_in_scan; ++band) {
      const jpeg_component_info& info = *jpeg_.cur_comp_info[band];
      huffman::Table &dc = tables.dc[info.dc_tbl_no], &ac = tables.ac[info.ac_tbl_no];
      dc.build(*jpeg_.dc_huff_tbl_ptrs[info.dc_tbl_no], true);
      ac.build(*jpeg_.ac_huff_tbl_ptrs[info.ac_tbl_no], false);
      for (int at = 0; at < info.MCU_blocks; ++at) {
        blocks_[block_count_++] = {&dc, &ac, band, at % across_ * DCTSIZE, at / across_ * DCTSIZE};
      }
      for (int at = 0; at < DCTSIZE2; ++at) {
        steps_[band][idct::place(at / DCTSIZE, at % DCTSIZE)] = info.quant_table->quantval[at];
      }
    }
  }

  uint8_t* row(int band, int y) const {
    return planes_ + (band * kKeptRows + y % kKeptRows) * stride_;
  }

  // Takes the data up to the next marker, without the zero that follows each 0xFF in it.
  void unstuff() {
    uint8_t* to = data_;
    while (next_ < end_) {
      const auto* found = static_cast<const uint8_t*>(std::memchr(next_, 0xFF, end_ - next_));
      to = std::copy(next_, found ? found : end_, to);
      next_ = found ? found : end_;
      if (end_ - next_ < 2 || next_[1]) break;
      *to++ = 0xFF;
      next_ += 2;
    }
    data_bits_ = 8 * (to - data_);
    cursor_ = {data_};
    std::fill_n(levels_, 3, 0);
    until_restart_ = jpeg_.restart_interval ? jpeg_.restart_interval : UINT32_MAX;
  }

  // False unless the data ends here, with the next restart marker.
  bool restart() {
    if (data_bits_ - cursor_.position >= 8 || end_ - next_ < 2) return false;
    if (next_[1] != JPEG_RST0 + restarts_++ % 8) return false;
    next_ += 2;
    unstuff();
    return true;
  }

  // Reads MCUs of row `y` into the planes, or only past them.
  template <bool kStores>
  __attribute__((noinline)) bool read_mcus(int count, int y) {
    // A pair waits while the next is read. The processor then does both at once, since reading
    // leaves its vector units idle.
    idct::Pair pairs[2];
    uint8_t* places[kMostBlocks];
    if (kStores) {
      std::memset(pairs, 0, sizeof pairs);
      for (int at = 0; at < block_count_; ++at) {
        const Block& block = blocks_[at];
        places[at] = row(block.band, y * DCTSIZE * (block.band ? 1 : down_) + block.y) + block.x;
      }
    }
    huffman::Cursor cursor = cursor_;
    unsigned stored = 0;
    for (int x = 0; x < count; ++x) {
      if (__builtin_expect(!until_restart_, 0)) {
        cursor_ = cursor;
        if (!restart()) return false;
        cursor = cursor_;
      }
      --until_restart_;
      for (int at = 0; at < block_count_; ++at) {
        const Block& block = blocks_[at];
        int16_t* to = nullptr;
        if (kStores) {
          idct::Pair& pair = pairs[stored / 2 % 2];
          const int side = stored++ % 2;
          if (!side && stored > 4 && !transform(pair)) return false;
          to = pair.coefficients + side * idct::kSecond;
          pair.steps[side] = steps_[block.band];
          pair.pixels[side] = places[at] + x * DCTSIZE * (block.band ? 1 : across_);
        }
        if (!cursor.block<kStores>(*block.dc, *block.ac, levels_[block.band], to)) return false;
      }
      if (cursor.position > data_bits_) return false;
    }
    cursor_ = cursor;
    if (!kStores) return true;
    if (stored % 2) {
      pairs[stored / 2 % 2].steps[1] = steps_[0];
      pairs[stored / 2 % 2].pixels[1] = row(3, 0);
    }
    return transform(pairs[0]) && (stored <= 2 || transform(pairs[1]));
  }

  __attribute__((noinline)) bool transform(idct::Pair& pair) const {
    return idct::transform(pair, stride_);
  }

  // At the image's left and right edges, a sample of chroma stands in for its missing neighbour.
  void repeat_edges(int y) const {
    const int count = std::min((width_ + 1) / 2, mcus_.right * DCTSIZE) - mcus_.left * DCTSIZE;
    for (int at = 0; at < 2 * DCTSIZE; ++at) {
      uint8_t* const samples = row(1 + at / DCTSIZE, y * DCTSIZE + at % DCTSIZE);
      samples[-1] = samples[0], samples[count] = samples[count - 1];
    }
  }

  void write_row(int y) const {
    using namespace ycbcr;
    const uint8_t *luma = row(0, y), *cb = row(1, y / down_), *cr = row(2, y / down_);
    const int other = std::clamp(y / 2 + (y % 2 ? 1 : -1), 0, (height_ - 1) / 2);
    const uint8_t *far_cb = row(1, other), *far_cr = row(2, other);
    if (block_count_ == 1) {
      write_row(y, [=](int x, uint8_t* to) {
        store({full(luma + x), full(luma + x), full(luma + x)}, to);
      });
    } else if (across_ == 1) {
      write_row(
          y, [=](int x, uint8_t* to) { convert(full(luma + x), full(cb + x), full(cr + x), to); });
    } else if (down_ == 1) {
      write_row(y, [=](int x, uint8_t* to) {
        convert(full(luma + x), enlarged<false>(cb + x / 2, cb), enlarged<false>(cr + x / 2, cr),
                to);
      });
    } else {
      write_row(y, [=](int x, uint8_t* to) {
        convert(full(luma + x), enlarged<true>(cb + x / 2, far_cb + x / 2),
                enlarged<true>(cr + x / 2, far_cr + x / 2), to);
      });
    }
  }

  // `step` writes 32 pixels, from a place in the planes.
  template <typename Step>
  __attribute__((noinline, flatten)) void write_row(int y, Step step) const {
    const int origin = mcus_.left * DCTSIZE * across_, right = part_.right - origin;
    uint8_t* const to = pixels_ + 3 * (size_t(y) * width_ + origin);
    // Steps may run on into the next row, which is written later, but not past the image.
    const int room = y + 1 < height_ ? right : width_ - origin - ycbcr::kStep + 1;
    int x = (part_.left - origin) / across_ * across_;
    for (const int end = std::min(right, room); x < end; x += ycbcr::kStep) step(x, to + 3 * x);
    if (x < right) {
      uint8_t last[3 * ycbcr::kStep];
      step(x, last);
      std::memcpy(to + 3 * x, last, 3 * (right - x));
    }
  }

  const jpeg_decompress_struct& jpeg_;
  const Rect part_;
  uint8_t* const pixels_;
  // The image's size, and how many blocks of luma an MCU has each way.
  const int width_, height_, across_, down_;
  const uint8_t *next_, *const end_;
  uint8_t* const data_;
  size_t data_bits_ = 0;
  huffman::Cursor cursor_{data_};
  uint32_t until_restart_ = 0, restarts_ = 0;
  Rect mcus_;  // those that the part needs
  uint8_t* planes_;
  size_t stride_;
  Block blocks_[kMostBlocks];
  int block_count_ = 0;
  unsigned levels_[3];  // each band's last DC coefficient
  int16_t steps_[3][2 * DCTSIZE2];
};

}  // namespace

bool read_scan(const jpeg_decompress_struct& jpeg, Rect part, uint8_t* pixels, ScanMemory& memory) {
  return Scan(jpeg, part, pixels, memory).read();
}
