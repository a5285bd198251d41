// Reads a sequential JPEG's Huffman data, up to three coefficients for each table look-up.
// It reads only sound data, and gives up at any damage. Only scan.cpp includes it.
#pragma once

#include "idct.h"

namespace huffman {

constexpr int kLast = DCTSIZE2 - 1, kEndOfBlock = DCTSIZE2;
constexpr int kShortBits = 9, kRunBits = 10, kLongestCode = 16;

// Where each coefficient in the data goes. As in libjpeg, a run that passes the end of the block
// lands on its last place; so does the end-of-block code, which stores a zero there.
constexpr auto kPlaces = [] {
  std::array<uint8_t, 2 * DCTSIZE2> places{};
  size_t at = 0;
  for (int diagonal = 0; diagonal < 2 * DCTSIZE - 1; ++diagonal) {
    for (int step = 0; step <= diagonal; ++step) {
      const int row = diagonal % 2 ? step : diagonal - step, column = diagonal - row;
      if (row < DCTSIZE && column < DCTSIZE) places[at++] = idct::place(row, column);
    }
  }
  for (; at < places.size(); ++at) places[at] = places[kLast];
  return places;
}();

// The value in the bits of `mask`. A first bit of zero marks a negative one.
inline int value_of(unsigned bits, int mask) {
  const int raw = bits & mask;
  return raw - (mask & (2 * raw - mask) >> 31);
}

// A code and the value after it. `all_bits` is zero for a code that is not in the table.
struct Symbol {
  uint8_t all_bits, advance;
  uint16_t mask;
};

// What one look-up shows: a last symbol, after up to two whose values it shows too.
// A leading symbol that is missing repeats the first, or stores a zero in the next place.
struct Run {
  Symbol last;  // its bits and its advance count from the start of the run
  uint8_t advances[2];
  int8_t values[2];
};

class Table {
 public:
  // libjpeg has checked the source. Most files have the standard's, so the last one is kept.
  void build(const JHUFF_TBL& source, bool is_dc) {
    constexpr size_t kCodeBytes = offsetof(JHUFF_TBL, huffval) + sizeof source.huffval;
    if (std::exchange(is_built_, true) && !std::memcmp(&source, &source_, kCodeBytes)) return;
    source_ = source;
    std::memset(short_codes_, 0, sizeof short_codes_);
    int code = 0, at = 0;
    for (int length = 1; length <= kLongestCode; ++length, code *= 2) {
      offset_[length] = at - code;
      for (int left = source.bits[length]; left; --left, ++code, ++at) {
        const int zeros = source.huffval[at] >> 4, size = source.huffval[at] & 15;
        const int advance = is_dc ? 0 : size || zeros == 15 ? zeros + 1 : kEndOfBlock;
        symbols_[at] = {uint8_t(length + size), uint8_t(advance), uint16_t((1 << size) - 1)};
        if (const int spare = kShortBits - length; spare >= 0) {
          std::fill_n(short_codes_ + (code << spare), 1 << spare, symbols_[at]);
        }
      }
      end_[length] = code;
    }
    if (!is_dc) fill_runs<0>(runs_, kRunBits, {{}, {1, 1}, {}}, {{}, {kLast, kLast}, {}});
  }

  Symbol symbol(uint64_t bits) const {
    const Symbol found = short_codes_[bits >> (64 - kShortBits)];
    if (__builtin_expect(found.all_bits, 1)) return found;
    for (int length = kShortBits + 1; length <= kLongestCode; ++length) {
      const int code = bits >> (64 - length);
      if (code < end_[length]) return symbols_[code + offset_[length]];
    }
    return {};
  }

  // One whose first code is too long has advances that fit no block.
  const Run& run(uint64_t bits) const { return runs_[bits >> (64 - kRunBits)]; }

 private:
  // Fills the entries that start with the symbols of `lead`, and have `bits` more bits.
  // Those that show no further code get `otherwise`.
  template <int kLeading>
  void fill_runs(Run* entry, int bits, Run lead, Run otherwise) {
    Run* const end = entry + (1 << bits);
    for (int length = 1, at = 0; length <= bits; ++length) {
      for (; at < end_[length] + offset_[length]; ++at) {
        const Symbol symbol = symbols_[at];
        Run run = lead;
        run.last = {uint8_t(lead.last.all_bits + symbol.all_bits),
                    uint8_t(lead.last.advance + symbol.advance), symbol.mask};
        if constexpr (kLeading < 2) {
          const int spare = bits - symbol.all_bits;
          if (spare > 1 && symbol.advance != kEndOfBlock && symbol.mask <= INT8_MAX) {
            for (int raw = 0; raw <= symbol.mask; ++raw, entry += 1 << spare) {
              Run next = run;
              std::fill(next.advances + kLeading, next.advances + 2, run.last.advance);
              std::fill(next.values + kLeading, next.values + 2, value_of(raw, symbol.mask));
              fill_runs<kLeading + 1>(entry, spare, next, run);
            }
            continue;
          }
        }
        entry = std::fill_n(entry, 1 << (bits - length), run);
      }
    }
    std::fill(entry, end, otherwise);
  }

  Run runs_[1 << kRunBits];
  Symbol short_codes_[1 << kShortBits];
  Symbol symbols_[256];  // in the order of their codes
  // For each length: one past its last code, and what turns a code into a place in `symbols_`.
  int end_[kLongestCode + 1], offset_[kLongestCode + 1];
  JHUFF_TBL source_;
  // A table starts as zeros, which `source_` alone would pass for a source with no codes.
  bool is_built_;
};

// A place in data that has had its stuffed bytes taken out.
struct Cursor {
  const uint8_t* data;
  size_t position = 0;
  // The bits from `position` on, the first at the top. There are fewer than `peek` gives, but the
  // next look-up need not wait for a load.
  uint64_t ahead = peek();

  // At least 57 bits.
  uint64_t peek() const {
    uint64_t word;
    std::memcpy(&word, data + position / 8, sizeof word);
    return __builtin_bswap64(word) << position % 8;
  }

  // Moves past a symbol, and returns its value.
  int take(const Symbol& symbol) {
    const uint64_t bits = peek();
    ahead = bits << symbol.all_bits;
    position += symbol.all_bits;
    return value_of(bits >> (-symbol.all_bits & 63), symbol.mask);
  }

  // Reads a block into zeroed memory, or only past it. False at a code that is in no table.
  template <bool kStores>
  inline __attribute__((always_inline)) bool block(const Table& dc, const Table& ac,
                                                   unsigned& level, int16_t* to) {
    Symbol symbol = dc.symbol(ahead);
    if (!symbol.all_bits) return false;
    level += take(symbol);
    if (kStores) to[kPlaces[0]] = level;
    size_t done = 0;
    do {
      const Run& run = ac.run(ahead);
      if (__builtin_expect(done + run.advances[1] < kLast, 1)) {
        symbol = run.last;
        if (kStores) {
          to[kPlaces[done + run.advances[0]]] = run.values[0];
          to[kPlaces[done + run.advances[1]]] = run.values[1];
        }
      } else if (symbol = ac.symbol(ahead); !symbol.all_bits) {
        return false;
      }
      const int value = take(symbol);
      done += symbol.advance;
      if (kStores) to[kPlaces[done]] = value;
    } while (done < kLast);
    return true;
  }
};

}  // namespace huffman
