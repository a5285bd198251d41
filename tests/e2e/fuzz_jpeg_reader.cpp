// Decodes random parts of mutated JPEGs with the patches' decoder, and whole with libjpeg.
//
// Usage: fuzz_jpeg_reader SEED COUNT FILE... Exits 1 at the first pixel that differs. Otherwise it
// prints how many files our own reader finished, and how many it left to libjpeg's.

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iterator>
#include <memory>
#include <random>
#include <vector>

#include "decoder.h"

extern "C" unsigned long wheelgap_patches_calls(const char* name);

namespace {

using Bytes = std::vector<uint8_t>;

// A mutated header may claim any size.
constexpr int kMostPixels = 1 << 18;

std::mt19937 generator;
int below(size_t end) { return generator() % end; }

// Gives the scan a new Huffman table, which often has few codes or none.
void replace_table(Bytes& file) {
  constexpr uint8_t kStartOfScan[] = {0xFF, 0xDA};
  Bytes table{0xFF, 0xC4, 0, 0, uint8_t(below(2) << 4 | below(2))};
  int codes = 0;
  for (int length = 1, most = below(4); length <= 16; ++length) {
    codes += table.emplace_back(below(std::min(most, length - 1) + 1));
  }
  while (codes--) table.push_back(below(table[4] >> 4 ? 256 : 16));
  table[3] = table.size() - 2;
  const auto scan = std::search(file.begin(), file.end(), kStartOfScan, std::end(kStartOfScan));
  file.insert(scan, table.begin(), table.end());
}

void mutate(Bytes& file) {
  // The tables and the frame are in the first few hundred bytes.
  const auto at =
      file.begin() + below(below(2) ? file.size() - 2 : std::min<size_t>(file.size() - 2, 700));
  const auto until = std::min(at + 1 + below(40), file.end() - 2);
  switch (below(7)) {
    case 0:
      *at ^= 1 << below(8);
      break;
    case 1:
      *at = below(256);
      break;
    case 2:
      std::fill(at, until, below(2) ? 0 : 0xFE);
      break;
    case 3:
      file.erase(at, below(4) ? until : file.end() - 2);
      break;
    case 4:
      file.insert(at, {0xFF, uint8_t(below(2) ? 0 : JPEG_RST0 + below(10))});
      break;
    case 5:
      file.insert(at, below(8), below(256));
      break;
    case 6:
      replace_table(file);
      break;
  }
}

bool decode_whole(const Bytes& file, Bytes& pixels) {
  static jmp_buf on_error;
  static jpeg_decompress_struct jpeg;
  static jpeg_error_mgr errors;
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = [](j_common_ptr) { longjmp(on_error, 1); };
  errors.emit_message = [](j_common_ptr, int) {};
  jpeg_create_decompress(&jpeg);
  if (setjmp(on_error)) return false;
  jpeg_mem_src(&jpeg, file.data(), file.size());
  jpeg_read_header(&jpeg, TRUE);
  jpeg.out_color_space = JCS_EXT_BGR;
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    JSAMPROW row = &pixels[size_t(3) * jpeg.output_scanline * jpeg.output_width];
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  jpeg_destroy_decompress(&jpeg);
  return true;
}

// The start and the end of a part of a side, which often lie at its edges.
std::pair<int, int> span(int side) {
  const int first = below(3) ? below(side) : 0;
  return {first, below(3) ? first + 1 + below(side - first) : side};
}

// The file and the pixels have memory of exactly their sizes, so that any step outside shows.
bool agrees(Decoder& decoder, const Bytes file) {
  if (!decoder.open(file.data(), file.size())) return true;
  const int width = decoder.width(), height = decoder.height();
  if (width * height > kMostPixels) return decoder.close(), true;
  const auto [left, right] = span(width);
  const auto [top, bottom] = span(height);
  Bytes ours(3 * width * height, below(256)), theirs(ours.size());
  decoder.read({left, top, right, bottom}, ours.data());
  if (!decode_whole(file, theirs)) return false;
  for (int y = top; y < bottom; ++y) {
    const int at = 3 * (y * width + left);
    if (std::memcmp(&ours[at], &theirs[at], 3 * (right - left))) return false;
  }
  return true;
}

}  // namespace

int main(int count, char** words) {
  generator.seed(std::atoi(words[1]));
  std::vector<Bytes> files;
  for (int at = 3; at < count; ++at) {
    std::ifstream stream(words[at], std::ios::binary);
    files.emplace_back(std::istreambuf_iterator<char>(stream), std::istreambuf_iterator<char>());
  }
  auto decoder = std::make_unique<Decoder>();
  for (int trial = 0; trial < std::atoi(words[2]); ++trial) {
    // A new one has buffers of the least size, and an old one has tables from other files.
    if (!below(4)) decoder = std::make_unique<Decoder>();
    const int chosen = below(files.size());
    Bytes file = files[chosen];
    for (int left = below(4); left && file.size() > 4; --left) mutate(file);
    if (!agrees(*decoder, file)) {
      std::printf("Trial %d, on %s, differs from libjpeg's decode.\n", trial, words[3 + chosen]);
      return 1;
    }
  }
  std::printf("%lu %lu\n", wheelgap_patches_calls("own-reader"),
              wheelgap_patches_calls("libjpeg-reader"));
}
