#include "cuda_harness/state.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "cuda_harness/group.h"

namespace treadle::harness {
namespace {

std::string text_setting(const std::string& name) {
  const char* value = std::getenv(("CUDA_HARNESS_" + name).c_str());
  return value == nullptr ? "" : value;
}

int64_t number_setting(const std::string& name, int64_t otherwise) {
  const std::string text = text_setting(name);
  return text.empty() ? otherwise : std::stoll(text);
}

bool is_told_to_fail(std::string_view function) {
  static int64_t calls = 0;
  return function.substr(0, function.find("_v")) == settings().failing_call &&
         calls++ >= settings().calls_before_failure;
}

}  // namespace

thread_local CUcontext current_context = nullptr;
thread_local std::shared_ptr<Capture> current_capture;

const Settings& settings() {
  static const Settings read{.devices = static_cast<int>(number_setting("DEVICES", 1)),
                             .memory_bytes = number_setting("MEMORY", 8'000'000'000),
                             .version = static_cast<int>(number_setting("VERSION", CUDA_VERSION)),
                             .capability = static_cast<int>(number_setting("CAPABILITY", 80)),
                             .cores = static_cast<int>(number_setting("CORES", 8)),
                             .failing_call = text_setting("FAIL"),
                             .calls_before_failure = number_setting("FAIL_AFTER", 0),
                             .faulting_kernel = text_setting("FAULT"),
                             .skipped_kernel = text_setting("SKIP")};
  return read;
}

CUresult refuse(CUresult result, const std::string& reason) {
  std::fprintf(stderr, "CUDA harness: %s\n", reason.c_str());
  return result;
}

CUresult call(const char* function, Needs needs, const std::function<CUresult()>& body) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (is_told_to_fail(function)) return CUDA_ERROR_UNKNOWN;
  if (needs == Needs::kNothing) return body();
  if (current_context == nullptr || current_context->references == 0) {
    return refuse(CUDA_ERROR_INVALID_CONTEXT, std::string(function) + " needs a current context");
  }
  if (needs == Needs::kNoCapture && current_capture) {
    current_capture->invalidated = true;
    return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, std::string(function) + " is illegal during a capture");
  }
  running.device = current_context->device;
  return current_context->fault != CUDA_SUCCESS ? current_context->fault : body();
}

CUresult submit(CUstream stream, Task task) {
  if (!current_context->streams.contains(stream)) {
    return refuse(CUDA_ERROR_INVALID_HANDLE, "the stream is not one of the current context's");
  }
  if (!stream->capture) {
    stream->queue.push_back(std::move(task));
    return CUDA_SUCCESS;
  }
  if (stream->capture->invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  std::vector<Node>& nodes = stream->capture->nodes;
  nodes.push_back({std::move(task), stream->last_nodes});
  stream->last_nodes = {nodes.size() - 1};
  return CUDA_SUCCESS;
}

CUresult drain(CUstream stream) {
  CUresult& fault = stream->context->fault;
  for (; !stream->queue.empty(); stream->queue.pop_front()) {
    if (fault == CUDA_SUCCESS) fault = stream->queue.front()();
  }
  return fault;
}

}  // namespace treadle::harness
