// The augmenter's side of `crop-decode`. Nothing happens unless this thread has put off a decode.
#pragma once

#include "patches.h"

// Lives while the default augmenter works on an image. The decode can be finished only meanwhile.
struct Augmenting {
  explicit Augmenting(const Mat& image);
  ~Augmenting();
};

// Whether `view` shows an image whose decode waits, and has no resize waiting on it.
bool is_waiting(const Mat& view);
// For such a view: puts off its bilinear resize too, until it is known which part is needed.
void put_off_resize(const Mat& view, const Mat& result);
// Makes the pixels that `view` shows. For null or any other Mat it makes all that wait.
void need_pixels(const Mat* view);

extern "C" void wheelgap_patch_resize(const Array& from, const Array& to, const void* size,
                                      double scale_x, double scale_y, int method);
