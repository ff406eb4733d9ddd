// Drawing tokens. A few tokens hold most of the probability, so that no random number lies within rounding of a border.
#include <fmt/format.h>

#include <cmath>
#include <memory>

#include "backends/selftest/table.h"
#include "ops/sample.h"
#include "ops/sample_request.h"

namespace treadle::cases {
namespace {

constexpr int64_t kPenalizedRoom = 300;

// Gives each element of rows of `width` from its row and column.
Fill by_place(int64_t width, const std::function<float(int64_t row, int64_t column, float draw)>& fill) {
  return
      [=, next = std::make_shared<int64_t>()](int64_t row, float draw) { return fill(row, (*next)++ % width, draw); };
}

// A row of logits for each request, which gets a new random number in each run.
void add_draws(Builder& builder, int64_t width, const Fill& logits, const std::vector<SampleRequest>& requests) {
  const int64_t rows = std::ssize(requests);
  const int64_t request_width = SampleRequest::width_for(kPenalizedRoom);
  std::vector<std::vector<float>> encoded(rows, std::vector<float>(request_width));
  for (int64_t row = 0; row < rows; ++row) requests[row].encode(encoded[row]);
  const Fill fields = by_place(request_width, [=](int64_t row, int64_t field, float draw) {
    return field == SampleRequest::kRandom ? std::erfc(draw) / 2.001F : encoded[row][field];
  });
  const Value x = builder.input({rows, width}, logits);
  builder.result(trace(Sample{}, {x, builder.input({rows, request_width}, fields)})[0],
                 {.by_row = true, .at_least = 1});
}

std::vector<SampleRequest> every_filter(int64_t vocab_size) {
  std::vector<SampleRequest> requests;
  for (const SamplingOptions& sampling : std::vector<SamplingOptions>{{.temperature = 0},
                                                                      {},
                                                                      {.temperature = 1e-300},
                                                                      {.top_k = 1},
                                                                      {.temperature = 30, .top_k = 40},
                                                                      {.temperature = 1.5, .top_p = 0.61},
                                                                      {.top_p = 0},
                                                                      {.temperature = 2, .min_p = 0.1},
                                                                      {.min_p = 1},
                                                                      {3, 1100, 0.93, 0.05}}) {
    requests.push_back({vocab_size, sampling});
  }
  return requests;
}

}  // namespace

void add_sample_cases(Table& table) {
  for (const int64_t width : {1, 5, 1024, 2500}) {
    table.push_back({fmt::format("sample/filters/{}", width),
                     [=](Builder& builder) { add_draws(builder, width, normal(5), every_filter(width)); }});
  }
  table.push_back({"sample/ties", [](Builder& builder) {
                     const Fill capped = [](int64_t, float draw) {
                       return draw > 1.5F ? 0 * std::sin(100 * draw)
                                          : 5 * std::round(draw) - 10;  // Zeros of both signs.
                     };
                     add_draws(builder, 2100, capped, every_filter(2100));
                   }});
  table.push_back({"sample/penalties", [](Builder& builder) {
                     std::vector<SampleRequest> requests = every_filter(1100);
                     for (SampleRequest& request : requests) {
                       request.penalties = {.repeat = 1.25, .presence = -6, .frequency = 0.5};
                       for (Token token = 0; token < 1130; token += 4)
                         request.counts.emplace_back(token, 1 + token % 3);
                     }
                     const Fill either_sign = [](int64_t row, float draw) {
                       return 5 * draw - (row % 2 == 0 ? 0.0F : 20);
                     };
                     add_draws(builder, 1100, either_sign, requests);
                   }});
  table.push_back({"sample/padded_and_forbidden", [](Builder& builder) {
                     const Fill logits = by_place(2100, [](int64_t, int64_t column, float draw) {
                       return column >= 1050 ? NAN : column < 1030 ? -INFINITY : draw;
                     });
                     add_draws(builder, 2100, logits, every_filter(1050));
                   }});
  table.push_back({"sample/not_finite", [](Builder& builder) {
                     const Fill logits = by_place(1100, [](int64_t row, int64_t column, float draw) {
                       if (row % 3 == 0) return -INFINITY;
                       return column != 120 * row ? draw : row % 3 == 1 ? -NAN : INFINITY;
                     });
                     std::vector<SampleRequest> requests(9, {1100});
                     for (int row = 0; row < 3; ++row) requests[row].sampling.temperature = 0;
                     add_draws(builder, 1100, logits, requests);
                   }});
  table.push_back({"sample/large", [](Builder& builder) {
                     constexpr int64_t kWidth = 263'200;  // More slices than a group has threads.
                     const Fill logits = by_place(kWidth, [](int64_t, int64_t column, float draw) {
                       return 5 * draw + (column >= 1 << 18 ? 6.0F : 0);
                     });
                     add_draws(builder, kWidth, logits, {{kWidth, {2, 40, 0.95, 0.05}}});
                   }});
}

}  // namespace treadle::cases
