#include "backends/gpu/lowering/gather_rows.h"

namespace treadle::gpu {

void add_gathered_rows(Plan& plan, Ref x, Ref picks, Ref y, Ref weights) {
  constexpr int64_t kThreads = 128;
  const int64_t fours = y.rows * ceil_div(y.columns, 4);
  plan.launch("gather_rows", ceil_div(fours, kThreads),
              {{"x", x},
               {"picks", picks},
               {"weights", weights},
               {"y", y},
               {"fours", fours},
               {"width", y.columns},
               {"picks_per_row", picks.size() / y.rows},
               {"weighted", static_cast<bool>(weights)},
               {"wide", x.rows_are_aligned(16) && y.rows_are_aligned(16)}});
}

}  // namespace treadle::gpu
