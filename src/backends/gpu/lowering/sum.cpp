#include "backends/gpu/lowering/sum.h"

#include "backends/gpu/lowering/lowering.h"
#include "backends/gpu/lowering/teams.h"

namespace treadle::gpu {
namespace {

struct Summing {
  bool squares = false;
  bool accumulate = false;
};

// With more than this for each thread, a sum is shared among more groups and takes a second launch.
constexpr int64_t kSummedQuads = 32;

void launch_row_sums(Plan& plan, Ref x, int64_t width, Ref totals, Summing how) {
  plan.launch("row_sums", totals.size(),
              {{"x", x},
               {"y", totals},
               {"width", width},
               {"last_row", totals.size() - 1},
               {"last_width", x.size() - (totals.size() - 1) * width},
               {"wide", has_wide_rows({x}, width)},
               {"squares", how.squares},
               {"accumulate", how.accumulate}});
}

void add_total(Plan& plan, Ref x, Ref total, Summing how) {
  constexpr int64_t kWidth = 4 * kSummedQuads * kStreamingThreads;
  if (x.size() <= kWidth) return launch_row_sums(plan, x, x.size(), total, how);
  const Ref partials = plan.temporary(ceil_div(x.size(), kWidth), 1);
  launch_row_sums(plan, x, kWidth, partials, {.squares = how.squares});
  add_total(plan, partials, total, {.accumulate = how.accumulate});
}

void add_sums_down(Plan& plan, Ref x, Ref total, Summing how) {
  constexpr int64_t kLineQuads = 8;  // 128 bytes.
  const int64_t width = total.size();
  if (width == 1) return add_total(plan, x, total, how);
  const int64_t rows = x.size() / width;
  // Few rows need few threads going down them: one for every four.
  const int64_t across = std::min(team_for(width, 1), std::max(kLineQuads, kStreamingThreads / team_for(rows, 1)));
  const int64_t band_groups = ceil_div(width, 4 * across);
  const int64_t band_rows = std::min(rows, kSummedQuads * kStreamingThreads / across);
  const int64_t bands = ceil_div(rows, band_rows);
  const Ref sums = bands == 1 ? total : plan.temporary(bands, width);
  plan.launch("column_sums", bands * band_groups,
              {{"x", x},
               {"y", sums},
               {"rows", rows},
               {"width", width},
               {"band_rows", band_rows},
               {"band_groups", band_groups},
               {"across", across},
               {"wide", has_wide_rows({x, sums}, width)},
               {"squares", how.squares},
               {"accumulate", how.accumulate && bands == 1}});
  if (bands > 1) add_sums_down(plan, sums, total, {.accumulate = how.accumulate});
}

}  // namespace

void add_clear(Plan& plan, Ref buffer) {
  assert(buffer.bytes() % 4 == 0);
  constexpr int64_t kGroupWords = 4 * kStreamingThreads;
  const int64_t words = buffer.bytes() / 4;
  const int64_t groups = ceil_div(words, kGroupWords);
  plan.launch("clear", groups,
              {{"y", buffer},
               {"last_group", groups - 1},
               {"last_count", words - (groups - 1) * kGroupWords},
               {"wide", buffer.starts_aligned(kQuadBytes)}});
}

void add_column_sums(Plan& plan, Ref partials, Ref total, bool accumulate) {
  add_sums_down(plan, partials, total, {.accumulate = accumulate});
}

void add_row_sums(Plan& plan, Ref x, Ref totals) { launch_row_sums(plan, x, x.size() / totals.size(), totals, {}); }

void add_launches(Plan& plan, const Node& node, const Sum& op) {
  add_sums_down(plan, plan.value(node.inputs[0]), plan.value(node.outputs[0]), {.squares = op.squares});
}

}  // namespace treadle::gpu
