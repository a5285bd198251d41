// Which patches run, on which instructions, and how often each has run.

#include <cstdlib>
#include <cstring>

#include "patches.h"

namespace {

constexpr const char* kNames[kPatchCount] = {
    "pca-noise", "output-loop", "normalize",   "decode-threads", "imdecode",
    "resize",    "jitter",      "crop-decode", "colour",         "to-tensor",
    "slice",     "flip",        "own-reader",  "libjpeg-reader"};

struct Switches {
  bool on[kPatchCount], avx2;

  Switches() {
    const char* const off = std::getenv("WHEELGAP_PATCHES_OFF");
    for (int patch = 0; patch < kPatchCount; ++patch) {
      on[patch] = !lists(off, kNames[patch]) && !lists(off, "all");
    }
    __builtin_cpu_init();
    avx2 = __builtin_cpu_supports("avx2") && !lists(off, "avx2");
  }
};

// The loader sets this up before libmxnet.so, which needs this library, runs any code.
Switches switches;
unsigned long calls[kPatchCount];

}  // namespace

bool lists(const char* list, const char* name) {
  while (list && *list) {
    const size_t length = std::strcspn(list, ", ");
    if (length == std::strlen(name) && !std::strncmp(list, name, length)) return true;
    list += length + (list[length] != 0);
  }
  return false;
}

bool is_on(Patch patch) { return switches.on[patch]; }
bool use_avx2() { return switches.avx2; }
void count(Patch patch) { __atomic_fetch_add(&calls[patch], 1, __ATOMIC_RELAXED); }

extern "C" {

unsigned long wheelgap_patches_calls(const char* name) {
  for (int patch = 0; patch < kPatchCount; ++patch) {
    if (!std::strcmp(name, kNames[patch])) return __atomic_load_n(&calls[patch], __ATOMIC_RELAXED);
  }
  return 0;
}

// For `explain`, which times one process with and without a patch. No other thread may be at work.
void wheelgap_patches_turn(const char* name, int on) {
  for (int patch = 0; patch < kPatchCount; ++patch) {
    if (!std::strcmp(name, kNames[patch])) switches.on[patch] = on;
  }
}

int wheelgap_patches_use_avx2() { return use_avx2(); }

}  // extern "C"
