#include "report/html_report.h"

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "report/axis.h"
#include "report/curve.h"
#include "support/files.h"

namespace treadle::test {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::HasSubstr;
using testing::Not;

std::string report_of(const TrainingHistory& history, const std::string& text = "text") {
  const ScratchFolder scratch;
  write_report(scratch / "report.html", text, std::vector<Fact>{{text, text}}, history);
  return read_file(scratch / "report.html");
}

TrainingHistory history_of(const std::vector<double>& values) {
  TrainingHistory history;
  for (const double value : values) {
    const int64_t step = std::ssize(history.steps) + 1;
    history.add({{step, 1, value, value, value, value, step, 1}, {{step, value, value}}, {{step, "A tale."}}});
  }
  return history;
}

TEST(Report, HasEveryCurveAndNothingFromOutside) {
  const std::string html = report_of(history_of({3, 2, 1.25}));
  for (const char* part : {"Loss by step", "Learning rate by step", "Gradient norm by step", "Tokens a second by step",
                           "step 3: 1.2500", "A tale."}) {
    EXPECT_THAT(html, HasSubstr(part));
  }
  for (const char* part : {"<script", "src=", "href=", "url(", "@import"}) EXPECT_THAT(html, Not(HasSubstr(part)));
}

TEST(Report, ChartsTheLoadOnlyOfAModelWithExperts) {
  TrainingHistory history = history_of({3, 2});
  EXPECT_THAT(report_of(history), Not(HasSubstr("expert")));
  for (StepRecord& record : history.steps) record.experts = {1.5, 0};
  EXPECT_THAT(report_of(history), AllOf(HasSubstr("Busiest expert by step"), HasSubstr("Idle experts by step")));
}

TEST(Report, UserTextIsEscaped) {
  const std::string text = "<b>&\"\xFF";
  TrainingHistory history = history_of({1});
  history.samples[0].text = text;
  EXPECT_THAT(report_of(history, text),
              AllOf(HasSubstr("&#60;b&#62;&#38;&#34;\uFFFD"), Not(HasSubstr("<b>")), Not(HasSubstr("\xFF"))));
}

TEST(Report, ARunWithNoStepsSaysSo) { EXPECT_THAT(report_of({}), HasSubstr("No step was taken")); }

TEST(Report, OddValuesNeverReachTheCoordinates) {
  const std::vector<std::vector<double>> cases = {
      {2}, {0}, {2, 2, 2}, {NAN}, {1, INFINITY, 2}, {-1, 1}, {1e-300, 1e300}, {1e-29, 1e38}, {5e-324}};
  for (const std::vector<double>& values : cases) {
    const std::string html = report_of(history_of(values));
    const std::string charts = html.substr(html.find("<svg"));
    EXPECT_THAT(charts, Not(AnyOf(HasSubstr("nan"), HasSubstr("inf"))));
  }
  EXPECT_THAT(report_of(history_of({1, NAN})), HasSubstr("1 not finite"));
}

TEST(Report, AMillionStepsStaySmall) {
  std::vector<double> values(1'000'000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = Random(1).uniform(i);
  const std::string html = report_of(history_of(values));
  EXPECT_LT(html.size(), 100'000);
  EXPECT_THAT(html, AllOf(HasSubstr("Step 1<"), HasSubstr("Step 1,000,000<")));
}

TEST(Curve, BoundedBucketsKeepTheTotalAndTheSpike) {
  Curve curve(16);
  for (int step = 1; step <= 1001; ++step) curve.add(step, step == 777 ? 1000 : 1);
  double total = 0;
  for (const Curve::Bucket& bucket : curve.buckets()) total += bucket.mean * static_cast<double>(bucket.count);
  EXPECT_LE(curve.buckets().size(), 16);
  EXPECT_NEAR(total, 2000, 1e-9);
  const Curve::Bucket spike = std::ranges::max(curve.buckets(), {}, &Curve::Bucket::high);
  EXPECT_EQ(spike.high, 1000);
  EXPECT_NEAR(spike.step, 777, static_cast<double>(spike.count) / 2);
}

TEST(Axis, AnyRangeFitsWithAFewDistinctLabels) {
  for (int trial = 0; trial < 2000; ++trial) {
    const Random random(trial);
    const double low = std::pow(10, 16 * random.uniform(0) - 8);
    const double high = low * std::pow(10, 12 * std::pow(random.uniform(1), 4));
    const Axis axis = value_axis(low, high, trial % 2 == 0);
    ASSERT_GE(axis.position(low), 0);
    ASSERT_LE(axis.position(high), 1);
    ASSERT_THAT(axis.ticks.size(), AllOf(testing::Ge(2), testing::Le(9))) << low << " to " << high;
    ASSERT_EQ(std::ranges::adjacent_find(axis.ticks, {}, tick_label), axis.ticks.end()) << low << " to " << high;
  }
}

}  // namespace
}  // namespace treadle::test
