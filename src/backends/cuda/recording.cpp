#include "backends/cuda/recording.h"

#include <algorithm>
#include <utility>

namespace treadle::cuda {
namespace {

// A stage's launches are dealt to this many parallel branches of the graph at most. A GPU has 8 queues by default.
constexpr size_t kBranches = 8;

// Streams of its own, so that a failed capture leaves the device's stream usable.
class Capture {
 public:
  explicit Capture(const Context& context) : context_(context), event_(context.create_event()) {
    for (size_t i = 0; i < kBranches; ++i) streams_.push_back(context.create_stream());
    check(api().begin_capture(trunk(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  }

  ~Capture() {
    CUgraph abandoned = nullptr;
    if (capturing_ && api().end_capture(trunk(), &abandoned) == CUDA_SUCCESS) api().destroy_graph(abandoned);
  }

  void add(const Stage& stage) {
    const size_t branches = std::min(stage.size(), kBranches);
    for (size_t i = 1; i < branches; ++i) order(trunk(), streams_[i].get());
    for (size_t i = 0; i < stage.size(); ++i) stage[i](streams_[i % branches].get());
    for (size_t i = 1; i < branches; ++i) order(streams_[i].get(), trunk());
  }

  Owned<CUgraphExec> finish() {
    capturing_ = false;
    CUgraph captured = nullptr;
    check(api().end_capture(trunk(), &captured));
    const Owned<CUgraph> graph = context_.own(captured, api().destroy_graph);
    CUgraphExec executable = nullptr;
    check(api().instantiate_graph(&executable, graph.get(), 0));
    return context_.own(executable, api().destroy_executable_graph);
  }

 private:
  CUstream trunk() const { return streams_.front().get(); }
  void check(CUresult result) const { context_.check(result, "record a graph"); }

  // What `later` is given from now on follows all that `earlier` has.
  void order(CUstream earlier, CUstream later) {
    check(api().record_event(event_.get(), earlier));
    check(api().order_after_event(later, event_.get(), 0));
  }

  const Context& context_;
  Owned<CUevent> event_;
  std::vector<Owned<CUstream>> streams_;
  bool capturing_ = true;
};

class GraphRecording final : public gpu::Recording {
 public:
  GraphRecording(std::shared_ptr<const Context> context, std::vector<Stage> stages)
      : context_(std::move(context)), stages_(std::move(stages)) {
    if (!stages_.empty()) graph_ = capture_stages(*context_, stages_);
  }

  void run() override {
    if (!graph_) return;
    context_->make_current();
    context_->check(api().launch_graph(graph_.get(), context_->stream()), "start a graph");
  }

  std::vector<double> run_timed() override {
    context_->make_current();
    size_t launches = 0;
    mark(0);
    for (const Stage& stage : stages_) {
      for (const Enqueue& enqueue : stage) {
        enqueue(context_->stream());
        mark(++launches);
      }
    }
    context_->finish();
    std::vector<double> seconds(launches);
    for (size_t i = 0; i < launches; ++i) {
      float milliseconds = 0;
      context_->check(api().milliseconds_between(&milliseconds, marks_[i].get(), marks_[i + 1].get()), "time a launch");
      seconds[i] = milliseconds * 1e-3;
    }
    return seconds;
  }

 private:
  void mark(size_t index) {
    if (index == marks_.size()) marks_.push_back(context_->create_event(CU_EVENT_DEFAULT));
    context_->check(api().record_event(marks_[index].get(), context_->stream()), "time a launch");
  }

  std::shared_ptr<const Context> context_;
  std::vector<Stage> stages_;
  Owned<CUgraphExec> graph_;
  std::vector<Owned<CUevent>> marks_;  // Before the first launch, and after each.
};

}  // namespace

Owned<CUgraphExec> capture_stages(const Context& context, std::span<const Stage> stages) {
  Capture capture(context);
  for (const Stage& stage : stages) capture.add(stage);
  return capture.finish();
}

std::unique_ptr<gpu::Recording> record_stages(std::shared_ptr<const Context> context, std::vector<Stage> stages) {
  return std::make_unique<GraphRecording>(std::move(context), std::move(stages));
}

}  // namespace treadle::cuda
