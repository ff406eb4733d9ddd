#include "report/metrics_log.h"

#include <cmath>

#include "core/output_file.h"
#include "core/random.h"
#include "core/resource_limit.h"
#include "support/files.h"

namespace treadle::test {
namespace {

StepOutcome outcome_at(int64_t step) {
  const Random random = Random(1).stream(step);
  const auto value = [&](int index) { return std::exp(200 * (random.uniform(index) - 0.5)); };
  StepOutcome outcome = {{step, 1 + step / 5, value(0), value(1), value(2), value(3), step << 40, value(4)}};
  if (step % 2 == 0) outcome.validation = {step, value(5), value(6)};
  if (step % 3 == 0) outcome.sample = {step, "\"Two\"\nlines, щ"};
  if (step % 4 == 0) outcome.record.experts = {value(7), step};
  return outcome;
}

class Metrics : public testing::Test {
 protected:
  TrainingHistory log_steps(int64_t after, int64_t last) const {
    MetricsLog log(path, after);
    for (int64_t step = after + 1; step <= last; ++step) log.append(outcome_at(step));
    log.sync();
    return log.history();
  }

  ScratchFolder scratch;
  Path path = scratch / "metrics.jsonl";
};

TEST_F(Metrics, AStepIsOneLineWithItsValidationAndSample) {
  MetricsLog(path, 0).append({{1, 1, 2.5, 0.001, 0.5, 900, 64, 0.25}, {{1, 2.75, 1.5}}, {{1, "a\n"}}});
  EXPECT_EQ(read_file(path), R"({"step":1,"epoch":1,"loss":2.5,"lr":0.001,"grad_norm":0.5,"tokens_per_second":900.0,)"
                             R"("tokens":64,"seconds":0.25,"val_loss":2.75,"val_bits_per_byte":1.5,"sample":"a\n"})"
                             "\n");
}

TEST_F(Metrics, TheHistoryReadsBackExactly) {
  const TrainingHistory written = log_steps(0, 200);
  EXPECT_EQ(written.steps.size(), 200);
  EXPECT_EQ(MetricsLog(path, 200).history(), written);
}

TEST_F(Metrics, ResumingAfterAKillAtAnyByteGivesTheSameFile) {
  log_steps(0, 3);
  const size_t saved = read_file(path).size();
  const TrainingHistory history = log_steps(0, 5);
  const std::string whole = read_file(path);
  for (size_t size = saved; size <= whole.size(); size += 13) {
    std::filesystem::resize_file(path, size);
    ASSERT_EQ(log_steps(3, 5), history);
    ASSERT_EQ(read_file(path), whole);
  }
}

TEST_F(Metrics, ATornOrMissingFileKeepsWhatIsWhole) {
  EXPECT_TRUE(MetricsLog(path, 7).history().steps.empty());
  log_steps(0, 3);
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 5);
  EXPECT_EQ(MetricsLog(path, 3).history().steps.size(), 2);
  EXPECT_TRUE(read_file(path).ends_with("}\n"));
}

TEST_F(Metrics, ADamagedLineIsNamedAndTheFileIsLeftAlone) {
  log_steps(0, 1);
  const std::string first = read_file(path);
  for (const char* line : {"{oops\n", "[]\n", "{\"step\": 2}\n", "{\"step\": \"2\"}\n"}) {
    write_file(path, first + line);
    EXPECT_THAT([&] { return MetricsLog(path, 2); }, FailsWith("line 2 of " + path.string()));
    EXPECT_EQ(read_file(path), first + line);
  }
}

TEST_F(Metrics, WhatJsonCannotHoldStillReadsBack) {
  MetricsLog(path, 0).append({{.step = 1, .loss = INFINITY}, {}, {{1, "\xFF"}}});
  const MetricsLog log(path, 1);
  EXPECT_TRUE(std::isnan(log.history().steps.at(0).loss));
  EXPECT_EQ(log.history().samples.at(0).text, "\uFFFD");
}

TEST_F(Metrics, AFullDiskIsAnError) {
  const auto overfill = [&] {
    const ResourceLimit limit(RLIMIT_FSIZE, 1000);
    log_steps(0, 100);
  };
  EXPECT_THAT(overfill, FailsWith("cannot write " + path.string()));
  EXPECT_EQ(MetricsLog(path, 2).history().steps.size(), 2);
}

}  // namespace
}  // namespace treadle::test
