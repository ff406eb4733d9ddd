// What the scan's vector routines work on: one head of one sequence. ops/scan.h has the recurrence.
#pragma once

#include "core/matrix.h"

namespace treadle::cpu {

// Each has a row for each token. `b` is empty where it is k.
template <class T>
struct ScanRows {
  Matrix<T> v, q, k, g, a, b;
};

// A chunk has C tokens. Its readers are a and then q, 2 C rows. Its writers are k and then any b, W = C or 2 C rows,
// which write the values v and u, or where b is k their sum. K and V are padded to whole cache lines.
struct ScanWorkspace {
  Matrix<float> decays;         // [C + 1, K]: exp g, and a row of ones.
  Matrix<float> faded;          // [1, K]: the decay over the whole chunk.
  Matrix<float> readers;        // [2 C + 1, K], with a row of zeros.
  Matrix<float> writers;        // [W, K]
  Matrix<float> faded_writers;  // [W, K]: as they are at the chunk's end.
  Matrix<float> memory;         // [K + W, V]: the state at the chunk's start, and then what each writer writes.
  Matrix<float> weights;        // [2 C, K + W]: how much each reader takes of each row of `memory`.

  // Only for the backward pass.
  Matrix<float> transposed_memory;
  Matrix<float> dstate;  // [K, V]
  Matrix<float> transposed_dstate;
  Matrix<float> dvalues;   // [W + C, V]: of what is written, and then of the outputs. The last 2 C are the readers'.
  Matrix<float> dweights;  // [2 C + 1, K + W], with a row of zeros.
  Matrix<float> dwriters;  // [W, K]
};

struct ScanRoutines {
  // The state, [K, V], goes from `start` to `end`. Row j of `checkpoints` is for chunk j > 0. Each may be empty.
  void (*forward)(const ScanRows<const float>& in, Matrix<const float> start, Matrix<float> end,
                  Matrix<float> checkpoints, Matrix<float> out, const ScanWorkspace& work);
  // A token at a time, which is faster for a few. `decays` has room for K floats.
  void (*steps)(const ScanRows<const float>& in, Matrix<float> state, Matrix<float> out, float* decays);
  // Unless `start` is empty, its gradient is left in the workspace's `dstate`.
  void (*backward)(const ScanRows<const float>& in, Matrix<const float> start, Matrix<const float> checkpoints,
                   Matrix<const float> dout, const ScanRows<float>& gradients, const ScanWorkspace& work);
};

}  // namespace treadle::cpu
