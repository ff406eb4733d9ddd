#include "backends/cuda/chain.h"

#include <algorithm>
#include <utility>

#include "backends/cuda/recording.h"

namespace treadle::cuda {
namespace {

class Chain final : public gpu::Recording {
 public:
  Chain(std::shared_ptr<const Context> context, CompiledKernels& kernels, std::vector<gpu::Launch> launches)
      : context_(std::move(context)), kernels_(kernels), launches_(std::move(launches)), graph_(capture(0)) {}

  ~Chain() override {
    if (times_ == 0) return;
    context_->finish_quietly();
    api().free(times_);
  }

  void run() override { start(graph_); }

  std::vector<double> run_timed() override {
    std::vector<uint64_t> times(1 + launches_.size());  // The first one's start, and each one's end.
    const size_t bytes = std::span(times).size_bytes();
    context_->make_current();
    if (!timed_graph_) {
      if (times_ == 0) context_->check(api().allocate(&times_, bytes), "allocate memory");
      timed_graph_ = capture(times_);
    }
    context_->check(api().fill(times_, 0, bytes, context_->stream()), "time its launches");
    start(timed_graph_);
    context_->check(api().copy_to_host(times.data(), times_, bytes, context_->stream()), "time its launches");
    context_->finish();
    std::vector<double> seconds(launches_.size());
    for (size_t i = 0; i < seconds.size(); ++i) {
      times[i + 1] = std::max(times[i + 1], times[i]);
      seconds[i] = 1e-9 * static_cast<double>(times[i + 1] - times[i]);
    }
    return seconds;
  }

 private:
  // `times` is 0 unless the launches are to note theirs.
  Owned<CUgraphExec> capture(CUdeviceptr times) {
    std::vector<Stage> singles;
    singles.reserve(launches_.size());
    for (size_t i = 0; i < launches_.size(); ++i) {
      singles.push_back({kernels_.prepare(
          launches_[i],
          {.follows = i > 0, .start_time = i == 0 ? times : 0, .end_time = times == 0 ? 0 : times + 8 * (i + 1)})});
    }
    return capture_stages(*context_, singles);
  }

  void start(const Owned<CUgraphExec>& graph) const {
    context_->make_current();
    context_->check(api().launch_graph(graph.get(), context_->stream()), "start a graph");
  }

  std::shared_ptr<const Context> context_;
  CompiledKernels& kernels_;
  std::vector<gpu::Launch> launches_;
  Owned<CUgraphExec> graph_;
  Owned<CUgraphExec> timed_graph_;
  CUdeviceptr times_ = 0;
};

}  // namespace

bool can_chain(CompiledKernels& kernels, std::span<const gpu::Launch> launches) {
  constexpr int kFirstVersion = 12030;  // Whose graphs keep such edges.
  return api().version >= kFirstVersion && !launches.empty() &&
         std::ranges::all_of(launches, [&](const gpu::Launch& launch) { return kernels.can_chain(launch); });
}

std::unique_ptr<gpu::Recording> record_chain(std::shared_ptr<const Context> context, CompiledKernels& kernels,
                                             std::vector<gpu::Launch> launches) {
  return std::make_unique<Chain>(std::move(context), kernels, std::move(launches));
}

}  // namespace treadle::cuda
