// `decode-threads`: ImageRecordIter may use every processor, where it stops at half of them.
//
// Under four processors that half is one thread, which has two merits that the patch must keep:
// its random numbers repeat from run to run, and it works in a forked child.

#include "decode_threads.h"

#include <pthread.h>

#include <algorithm>

int processors() IMPORTED("omp_get_num_procs");
int parallel_depth() IMPORTED("omp_get_level");
int teams_vary() IMPORTED("omp_get_dynamic");
int release_threads(int kind) IMPORTED("omp_pause_resource_all");

namespace {

// From omp.h.
constexpr int kSoftPause = 1;

// The arguments that never make an image's pixels depend on a random number.
constexpr char kNeverRandom[] =
    "path_imgrec path_imgidx path_imglist data_name label_name data_shape label_width dtype ctx "
    "device_id batch_size round_batch num_parts part_index preprocess_threads prefetch_buffer "
    "verbose seed seed_aug shuffle shuffle_chunk_seed shuffle_chunk_size aug_seq resize rotate pad "
    "fill_value mirror scale mean_img mean_r mean_g mean_b mean_a std_r std_g std_b std_a";

// True also for an argument that is not known here.
bool may_be_random(const Argument& argument) {
  const auto& [name, value] = argument;
  if (name == "rand_crop" || name == "rand_mirror") return value != "False" && value != "0";
  if (name == "inter_method") return value.size() != 1;  // 10 draws a method for each image
  return !lists(kNeverRandom, name.c_str());
}

// Each decode thread has a generator of its own, and takes whichever image is next.
bool output_depends_on_threads(const Arguments& arguments) {
  const auto seeds_each_image = [](const Argument& argument) {
    return argument.first == "seed_aug" && argument.second != "None";
  };
  return std::any_of(arguments.begin(), arguments.end(), may_be_random) &&
         std::none_of(arguments.begin(), arguments.end(), seeds_each_image);
}

// How many iterators are choosing now. Each asks from a whole team, so no count is per thread.
std::atomic<int> dependent, independent;

// libgomp keeps a thread's last team for its next parallel region. A forked child has only the
// thread that forked, and would wait for that team for ever. So the team ends before the fork.
void end_idle_team() {
  if (is_on(kDecodeThreads) && release_threads) release_threads(kSoftPause);
}

__attribute__((constructor)) void watch_forks() { pthread_atfork(end_idle_team, nullptr, nullptr); }

}  // namespace

ChoosingThreads::ChoosingThreads(const Arguments& arguments)
    : kind_(output_depends_on_threads(arguments) ? dependent : independent) {
  ++kind_;
}

ChoosingThreads::~ChoosingThreads() { --kind_; }

// A starting parser asks from inside a parallel region. The engine asks too, but outside any.
extern "C" int wheelgap_patch_processors() {
  const int real = processors();
  if (!is_on(kDecodeThreads) || !(dependent || independent) || !parallel_depth()) return real;
  // With two threads or more, the unpatched iterator does not repeat either.
  if (dependent && real / 2 < 2) return real;
  // With OMP_DYNAMIC, a large team may shrink later, which the parser takes for an error.
  if (teams_vary()) return real;
  count(kDecodeThreads);
  return 2 * real;  // the parser halves it
}
