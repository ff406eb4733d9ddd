#pragma once

#include "graph/graph.h"

namespace treadle {

// Draws a token from each row of logits, by the rule in shortlist.h. The tokens that are kept share [0, 1) from the
// likeliest down, and the one on the request's random number is drawn. Options are data, so one program serves any.
//
// Inputs:  logits [rows, vocabulary], requests [rows, any], each row as sample_request.h encodes it.
// Output:  [rows, 1], each an id as a float, or kNoChoice.
struct Sample {
  static constexpr std::string_view kName = "sample";

  static Types infer(const Types& inputs);
  static void reference(Inputs inputs, Outputs outputs);
};

}  // namespace treadle
