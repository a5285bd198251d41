// Shows the patches the arguments with which each ImageRecordIter starts.

#include "iterator.h"

#include <atomic>

#include "decode_threads.h"
#include "patches.h"

#define PARSER_INIT(type) \
  "_ZN5mxnet2io20ImageRecordIOParser2I" type "E4InitERKSt6vectorISt4pairISsSsESaIS5_EE"

void init_float32(void*, const Arguments&) IMPORTED(PARSER_INIT("f"));
void init_uint8(void*, const Arguments&) IMPORTED(PARSER_INIT("h"));
void init_int8(void*, const Arguments&) IMPORTED(PARSER_INIT("a"));

namespace {

// One for each address at which a parser has had a mean image. Decode threads read the list without
// a lock, so nothing is removed; a later parser at the same address takes the entry over.
struct Entry {
  const void* parser;
  std::atomic<bool> has_mean_image;
  Entry* next;
};

std::atomic<Entry*> entries;
std::atomic<bool> one_skips_augmenter;

Entry* find(const void* parser) {
  Entry* entry = entries;
  while (entry && entry->parser != parser) entry = entry->next;
  return entry;
}

void note(const void* parser, const Arguments& arguments) {
  bool mean_image = false;
  for (const auto& [name, value] : arguments) {
    if (name == "mean_img" && !value.empty()) mean_image = true;
    if (name == "aug_seq" && value.rfind("aug_default", 0) != 0) one_skips_augmenter = true;
  }
  if (Entry* known = find(parser)) {
    known->has_mean_image = mean_image;
  } else if (mean_image) {
    Entry* added = new Entry{parser, {true}, entries};
    while (!entries.compare_exchange_weak(added->next, added)) continue;
  }
}

void init(void (*original)(void*, const Arguments&), void* parser, const Arguments& arguments) {
  note(parser, arguments);
  const ChoosingThreads choosing(arguments);
  original(parser, arguments);
}

}  // namespace

bool has_mean_image(const void* parser) {
  const Entry* entry = find(parser);
  return entry && entry->has_mean_image;
}

bool all_iterators_augment() { return !one_skips_augmenter; }

extern "C" {

void wheelgap_patch_init_float32(void* parser, const Arguments& all) {
  init(init_float32, parser, all);
}
void wheelgap_patch_init_uint8(void* parser, const Arguments& all) {
  init(init_uint8, parser, all);
}
void wheelgap_patch_init_int8(void* parser, const Arguments& all) { init(init_int8, parser, all); }

}  // extern "C"
