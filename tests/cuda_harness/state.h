// What the stand-in driver's functions share: its settings, its contexts and streams, and the checks of every call.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace treadle::harness {

// From variables named CUDA_HARNESS_..., which docs/cuda.md lists.
struct Settings {
  int devices;
  int64_t memory_bytes;
  int version;
  int capability;
  int cores;
  std::string failing_call;
  int64_t calls_before_failure;
  std::string faulting_kernel;
  std::string skipped_kernel;
};
const Settings& settings();

// Work on a device. Its result is the device's fault, if any.
using Task = std::function<CUresult()>;

struct Node {
  Task task;
  std::set<size_t> after;  // Earlier nodes.
};

struct Capture {
  CUstream origin;
  std::vector<CUstream> streams;
  std::vector<Node> nodes;
  bool invalidated = false;
};

// The calling thread's.
extern thread_local CUcontext current_context;
extern thread_local std::shared_ptr<Capture> current_capture;

// What a function of the driver needs before it runs.
enum class Needs {
  kNothing,
  kContext,    // A current one, without a fault.
  kNoCapture,  // That, and that this thread is not capturing.
};

// Runs `body` under the driver's lock, unless a need is unmet or the settings say that `function` fails.
CUresult call(const char* function, Needs needs, const std::function<CUresult()>& body);
// Says on standard error why a call is refused.
CUresult refuse(CUresult result, const std::string& reason);

// Adds to the stream's capture or its queue. Nothing runs until the host waits for it, as late as a GPU might.
CUresult submit(CUstream stream, Task task);
// Runs all that is queued, and returns the context's fault.
CUresult drain(CUstream stream);

}  // namespace treadle::harness

// NOLINTBEGIN(readability-identifier-naming): cuda.h names these.
struct CUctx_st {
  int device = 0;
  int references = 0;
  int64_t allocated_bytes = 0;
  CUresult fault = CUDA_SUCCESS;  // It lasts as long as the context.
  std::set<CUstream> streams;
};

struct CUstream_st {
  CUcontext context;
  std::deque<treadle::harness::Task> queue;
  std::shared_ptr<treadle::harness::Capture> capture;
  std::set<size_t> last_nodes;  // Of the capture.
};
// NOLINTEND(readability-identifier-naming)
