// Splitting, joining and repeating the columns of matrices.
#pragma once

#include "graph/graph.h"

namespace treadle {

// Each output starts at zero, and each run adds some columns of an input to it. All have the same number of rows.
struct MoveColumns {
  static constexpr std::string_view kName = "move_columns";
  static constexpr bool kCheap = true;

  struct Place {
    size_t matrix;
    int64_t column;
  };
  struct Run {
    Place from;
    Place to;
    int64_t count;
  };

  std::vector<int64_t> widths;  // Of the outputs.
  std::vector<Run> runs;

  Types infer(const Types& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  Values backward(const Backward& node) const;
};

// Cuts each of x's heads into parts of `widths`. Result i has part i of every head.
Values split_heads(Value x, const std::vector<int64_t>& widths);
// The reverse of split_heads().
Value join_heads(const Values& parts, int64_t heads);
// Each head `times` times in a row.
Value repeat_heads(Value x, int64_t head_dim, int64_t times);

}  // namespace treadle
