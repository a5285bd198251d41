// The tensors that MXNet hands to an operator.
#pragma once

#include <climits>
#include <cstring>
#include <type_traits>

#include "patches.h"

// A vector of TBlob, seen as bytes: its size differs between releases.
using Blobs = Vector<const char>;
using Requests = Vector<const int>;

// From mxnet/op_attr_types.h.
enum { kWriteTo = 1, kWriteInplace = 2, kAddTo = 3 };

// The start of an mxnet::Tuple, which keeps up to four items in itself.
template <typename Item>
struct Tuple {
  int count, on_heap;
  Item items[4];
};
using Shape = Tuple<int64_t>;

// The first tensor's values, or null if they are of another type. There must be one output.
template <typename Value>
Value* values(const Blobs& blobs, const Blobs& outputs) {
  // From mshadow/base.h. In mxnet/tensor_blob.h a TBlob ends with its type and a DLTensor.
  constexpr int kFloat32 = 0, kUint8 = 3, kTypeFromEnd = 8 + 48;
  int type;
  Value* found;
  std::memcpy(&type, blobs.first + outputs.size() - kTypeFromEnd, sizeof type);
  std::memcpy(&found, blobs.first, sizeof found);
  return type == (std::is_same_v<Value, float> ? kFloat32 : kUint8) ? found : nullptr;
}

// The first tensor's.
inline Shape shape_of(const Blobs& blobs) {
  Shape shape;
  std::memcpy(&shape, blobs.first + sizeof(void*), sizeof shape);
  return shape;
}

// Whether it is one image of three bands, with some pixels, and with room to count them in an int.
inline bool is_colour(const Shape& shape) {
  const int64_t* const sides = shape.items;
  return shape.count == 3 && sides[2] == 3 && sides[0] > 0 && sides[1] > 0 &&
         sides[0] * sides[1] < INT_MAX / 4;
}
