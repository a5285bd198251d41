// The iterator's side of `decode-threads`.
#pragma once

#include <atomic>

#include "patches.h"

// Lives while an iterator with these arguments chooses its number of decode threads.
class ChoosingThreads {
 public:
  explicit ChoosingThreads(const Arguments& arguments);
  ~ChoosingThreads();

 private:
  std::atomic<int>& kind_;
};
