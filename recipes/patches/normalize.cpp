// `normalize`: nd.image.normalize and its gradient, on float32, as one vector loop for each
// channel.
//
// MXNet calls once for each image of a batch, and starts a team of threads each time. Waking a team
// can take longer than a vector loop over an image. So the first call does the whole batch, and
// only a large one gets a team.

#include <algorithm>

#include "blobs.h"

#define TENSORS "ERKSt6vectorINS_5TBlobESaIS3_EES7_RKS2_INS_9OpReqTypeESaIS8_EEiiiS2_IfSaIfEE"

// Passed by value, which for a std::vector means by the address of the caller's copy.
using Floats = Vector<const float>;

void original_forward(const Blobs&, const Blobs&, const Requests&, int, int, int, const Floats&,
                      const Floats&) IMPORTED("_ZN5mxnet2op5image13NormalizeImpl" TENSORS "SE_");
void original_backward(const Blobs&, const Blobs&, const Requests&, int, int, int, const Floats&)
    IMPORTED("_ZN5mxnet2op5image21NormalizeBackwardImpl" TENSORS);
void start_team(void (*)(void*), void*, unsigned) IMPORTED("GOMP_parallel_start");
void end_team() IMPORTED("GOMP_parallel_end");
int team_size() IMPORTED("omp_get_num_threads");
int team_member() IMPORTED("omp_get_thread_num");

namespace {

// A sleeping thread can take 0.2 ms to wake. Half of this many values take about as long.
constexpr long kFewestForTeam = 1 << 21;

struct Job {
  const float* from;
  float* to;
  long count, channels, length;
  const float* mean;  // null for the gradient
  const float* spread;
  bool adds, has_team;
};

template <typename Formula>
inline __attribute__((always_inline)) void apply(const float* from, float* to, long count,
                                                 bool adds, Formula formula) {
  // `from` and `to` are either apart or the same.
  if (adds) {
#pragma GCC ivdep
    for (long at = 0; at < count; ++at) to[at] += formula(from[at]);
  } else {
#pragma GCC ivdep
    for (long at = 0; at < count; ++at) to[at] = formula(from[at]);
  }
}

// One member's part of the values, a channel at a time.
inline __attribute__((always_inline)) void share(const Job& job) {
  const long member = job.has_team ? team_member() : 0, members = job.has_team ? team_size() : 1;
  const long last = job.count * (member + 1) / members;
  for (long first = job.count * member / members, count; first < last; first += count) {
    count = std::min(job.length - first % job.length, last - first);
    const long channel = first / job.length % job.channels;
    const float* const from = job.from + first;
    float* const to = job.to + first;
    const float spread = job.spread[channel];
    if (job.mean) {
      const float mean = job.mean[channel];
      apply(from, to, count, false, [=](float value) { return (value - mean) / spread; });
    } else {
      // MXNet takes the gradient in double precision.
      const double slope = 1.0 / spread;
      apply(from, to, count, job.adds, [=](float value) { return value * slope; });
    }
  }
}

AVX2 void share_avx2(void* job) { share(*static_cast<Job*>(job)); }
void share_baseline(void* job) { share(*static_cast<Job*>(job)); }

// How many values the first tensor has, or 0 if it is not one or more images of this size.
long value_count(const Blobs& blobs, long channels, long length) {
  const Shape shape = shape_of(blobs);
  const bool is_batch = shape.count == 4;
  if (!is_batch && shape.count != 3) return 0;
  const int64_t* const image = shape.items + is_batch;
  if (image[0] != channels || image[1] * image[2] != length) return 0;
  return (is_batch ? shape.items[0] : 1) * channels * length;
}

// The call for the image at `offset`. False, for every image alike, if the batch is not covered.
bool run(const Blobs& inputs, const Blobs& outputs, int request, int length, int channels,
         int offset, const Floats* mean, const Floats& spread) {
  const bool adds = request == kAddTo && !mean;
  if (!is_on(kNormalize) || !(request == kWriteTo || request == kWriteInplace || adds))
    return false;
  const long size = value_count(outputs, channels, length);
  if (size <= 0 || size > INT_MAX) return false;
  if (std::min(spread.size(), (mean ? *mean : spread).size()) < size_t(channels)) return false;
  const float* const from = values<float>(inputs, outputs);
  float* const to = values<float>(outputs, outputs);
  if (!from || !to) return false;
  // Views of one array that overlap in part would make the result depend on the order of writes.
  if (from != to && from < to + size && to < from + size) return false;
  if (offset) return true;

  const float* const means = mean ? mean->first : nullptr;
  Job job{from, to, size, channels, length, means, spread.first, adds, size >= kFewestForTeam};
  const auto work = use_avx2() ? share_avx2 : share_baseline;
  if (job.has_team) start_team(work, &job, 0);
  work(&job);
  if (job.has_team) end_team();
  count(kNormalize);
  return true;
}

}  // namespace

extern "C" {

void wheelgap_patch_normalize(const Blobs& inputs, const Blobs& outputs, const Requests& requests,
                              int length, int channels, int offset, const Floats& mean,
                              const Floats& spread) {
  if (!run(inputs, outputs, *requests.first, length, channels, offset, &mean, spread)) {
    original_forward(inputs, outputs, requests, length, channels, offset, mean, spread);
  }
}

void wheelgap_patch_normalize_backward(const Blobs& inputs, const Blobs& outputs,
                                       const Requests& requests, int length, int channels,
                                       int offset, const Floats& spread) {
  if (!run(inputs, outputs, *requests.first, length, channels, offset, nullptr, spread)) {
    original_backward(inputs, outputs, requests, length, channels, offset, spread);
  }
}

}  // extern "C"
