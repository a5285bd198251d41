// Our own decoder of a sequential JPEG's scan, which gives libjpeg's pixels in less time.
#pragma once

#include <cstdio>

#include <jpeglib.h>

#include "patches.h"

// What a thread keeps from one image to the next.
struct ScanMemory {
  Buffer tables, data, planes;
};

// Writes `part` of the image to its place among the whole image's BGR `pixels`, and may write
// anything to the others. libjpeg must have started the scan, which is grey, 4:4:4, 4:2:2 or 4:2:0,
// and is left as it was. False at damaged data. It needs AVX2 and BMI2.
bool read_scan(const jpeg_decompress_struct& jpeg, Rect part, uint8_t* pixels, ScanMemory& memory);
