// The speed of prefill and decoding.
#pragma once

#include "cli/bench_results.h"
#include "cli/command.h"
#include "generate/session.h"
#include "models/model.h"

namespace treadle {

class InferenceBench {
 public:
  void declare(Flags& flags);
  // Random ones, of --type, if it has none.
  void supply_weights(const Invocation& invocation, Model& model) const;
  // Comes before run().
  Backend& place(Invocation& invocation, const Model& model) const;
  void run(Invocation& invocation, const Model& model, const DeviceLimits& limits, Results& results) const;

 private:
  SessionOptions session_options(const Invocation& invocation) const;

  int64_t prompt_tokens_ = 512;
  int64_t generated_tokens_ = 64;
  int32_t sequences_ = 1;
  int64_t repetitions_ = 3;
  std::optional<DType> matrix_type_;
};

}  // namespace treadle
