// The driver's functions for streams, events and graphs.
#include <optional>
#include <queue>

#include "cuda_harness/state.h"

using namespace treadle::harness;
using Clock = std::chrono::steady_clock;

// NOLINTBEGIN(readability-identifier-naming): cuda.h names these.
struct CUevent_st {
  bool timed;
  // Of its last recording. Outside a capture, the time is set when the stream gets there.
  CUstream stream = nullptr;
  std::shared_ptr<std::optional<Clock::time_point>> time;
  std::shared_ptr<Capture> capture;
  std::set<size_t> last_nodes;
};

struct CUgraph_st {
  std::vector<Node> nodes;
};

struct CUgraphExec_st {
  CUcontext context;
  std::shared_ptr<std::vector<Task>> tasks;
};
// NOLINTEND(readability-identifier-naming)

namespace {

// Of the nodes that are ready, the one captured last runs first, so an edge that is missing shows.
std::vector<Task> in_reverse_where_allowed(const std::vector<Node>& nodes) {
  std::vector<std::vector<size_t>> followers(nodes.size());
  std::vector<size_t> waiting(nodes.size());
  std::priority_queue<size_t> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const size_t earlier : nodes[i].after) followers[earlier].push_back(i);
    waiting[i] = nodes[i].after.size();
    if (waiting[i] == 0) ready.push(i);
  }
  std::vector<Task> tasks;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    tasks.push_back(nodes[next].task);
    for (const size_t follower : followers[next]) {
      if (--waiting[follower] == 0) ready.push(follower);
    }
  }
  return tasks;
}

bool is_joined(const Capture& capture) {
  std::set<size_t> awaited = capture.origin->last_nodes;
  for (const Node& node : capture.nodes) awaited.insert(node.after.begin(), node.after.end());
  return awaited.size() == capture.nodes.size();
}

// No further than the event, so that later work stays undone.
CUresult run_until(CUevent event) {
  if (!event->time) return CUDA_SUCCESS;
  while (!event->time->has_value() && current_context->fault == CUDA_SUCCESS) {
    current_context->fault = event->stream->queue.front()();
    event->stream->queue.pop_front();
  }
  return current_context->fault;
}

template <class Handle>
CUresult destroy(Handle handle) {
  delete handle;
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  return call(__func__, Needs::kContext, [&] {
    *stream = new CUstream_st{current_context};
    current_context->streams.insert(*stream);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return call(__func__, Needs::kContext, [&] {
    if (current_context->streams.erase(stream) == 0) return CUDA_ERROR_INVALID_HANDLE;
    drain(stream);
    return destroy(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call(__func__, Needs::kNoCapture,
              [&] { return current_context->streams.contains(stream) ? drain(stream) : CUDA_ERROR_INVALID_HANDLE; });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return call(__func__, Needs::kContext, [&] {
    *event = new CUevent_st{.timed = (flags & CU_EVENT_DISABLE_TIMING) == 0};
    return CUDA_SUCCESS;
  });
}

CUresult cuEventDestroy(CUevent event) { return destroy(event); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call(__func__, Needs::kContext, [&] {
    *event = {event->timed, stream, nullptr, stream->capture, stream->last_nodes};
    if (stream->capture) return CUDA_SUCCESS;
    event->time = std::make_shared<std::optional<Clock::time_point>>();
    return submit(stream, [time = event->time] {
      *time = Clock::now();
      return CUDA_SUCCESS;
    });
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return call(__func__, Needs::kNoCapture,
              [&] { return event->capture ? CUDA_ERROR_CAPTURED_EVENT : run_until(event); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call(__func__, Needs::kNoCapture, [&] {
    if (!start->timed || !end->timed || !start->time || !end->time) return CUDA_ERROR_INVALID_HANDLE;
    if (!start->time->has_value() || !end->time->has_value()) return CUDA_ERROR_NOT_READY;
    *milliseconds = std::chrono::duration<float, std::milli>(**end->time - **start->time).count();
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return call(__func__, Needs::kContext, [&] {
    if (!event->capture) return stream->capture ? CUDA_ERROR_STREAM_CAPTURE_ISOLATION : run_until(event);
    if (event->capture != current_capture) return CUDA_ERROR_CAPTURED_EVENT;
    if (!stream->capture) event->capture->streams.push_back(stream);
    stream->capture = event->capture;
    stream->last_nodes.insert(event->last_nodes.begin(), event->last_nodes.end());
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return call(__func__, Needs::kNoCapture, [&] {
    stream->capture = current_capture = std::make_shared<Capture>(Capture{stream, {stream}});
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return call(__func__, Needs::kContext, [&] {
    *graph = nullptr;
    if (!current_capture || current_capture->origin != stream) return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
    const std::shared_ptr<Capture> capture = std::move(current_capture);
    const bool joined = is_joined(*capture);
    for (CUstream member : capture->streams) {
      member->capture.reset();
      member->last_nodes.clear();
    }
    if (capture->invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (!joined) return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    *graph = new CUgraph_st{std::move(capture->nodes)};
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
  return call(__func__, Needs::kNoCapture, [&] {
    *executable = new CUgraphExec_st{current_context,
                                     std::make_shared<std::vector<Task>>(in_reverse_where_allowed(graph->nodes))};
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy(executable); }

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call(__func__, Needs::kNoCapture, [&] {
    if (executable->context != current_context)
      return refuse(CUDA_ERROR_INVALID_VALUE, "the graph is another device's");
    return submit(stream, [tasks = executable->tasks] {
      for (const Task& task : *tasks) {
        if (const CUresult fault = task(); fault != CUDA_SUCCESS) return fault;
      }
      return CUDA_SUCCESS;
    });
  });
}
