// OpenCV's bilinear resize of a colour image, which can also be done for a part of the result.
#pragma once

#include "patches.h"

// The pixels of `from` that `part` of the result is made of.
Rect source_of(const Image& from, const Image& to, Rect part);
// Writes `part` of the result. It needs AVX2, and a source at least two pixels wide.
void resize(const Image& from, const Image& to, Rect part);
