#include "report/svg_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "report/axis.h"
#include "report/printable.h"

namespace treadle {
namespace {

using Buckets = std::span<const Curve::Bucket>;

// Room for the labels around the plot.
constexpr int kLeft = 52;
constexpr int kRight = 16;
constexpr int kTop = 10;
constexpr int kBottom = 40;

struct Frame {
  Axis steps;
  Axis values;
  int right;
  int bottom;

  double x(double step) const { return kLeft + steps.position(step) * (right - kLeft); }
  double y(double value) const { return bottom - values.position(value) * (bottom - kTop); }
  std::string point(double step, double value) const { return fmt::format("{:.1f},{:.1f} ", x(step), y(value)); }
};

Frame frame_of(const Chart& chart, int64_t last_step) {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const Buckets buckets : {chart.line.buckets(), chart.points.buckets()}) {
    for (const Curve::Bucket& bucket : buckets) {
      low = std::min(low, bucket.low);
      high = std::max(high, bucket.high);
    }
  }
  if (low > high) low = high = 0;
  return {step_axis(static_cast<double>(last_step)), value_axis(low, high, chart.logarithmic), chart.width - kRight,
          chart.height - kBottom};
}

std::string axes(const Frame& frame) {
  std::string svg;
  for (const double tick : frame.values.ticks) {
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/><text x="{}" y="{:.1f}" text-anchor="end">{}</text>)",
                       kLeft, frame.y(tick), frame.right, kLeft - 8, frame.y(tick) + 4, tick_label(tick));
  }
  for (const double tick : frame.steps.ticks) {
    svg += fmt::format(
        R"(<path class="axis" d="M{0:.1f} {1}v4"/><text x="{0:.1f}" y="{2}" text-anchor="middle">{3}</text>)",
        frame.x(tick), frame.bottom, frame.bottom + 18, tick_label(tick));
  }
  return svg + fmt::format(R"(<path class="axis" d="M{} {}H{}"/><text x="{}" y="{}" text-anchor="middle">step</text>)",
                           kLeft, frame.bottom, frame.right, (kLeft + frame.right) / 2, frame.bottom + 35);
}

// Visits both extremes of every bucket, so that one bad step in a million still shows.
std::string raw_line(const Frame& frame, Buckets buckets) {
  std::string points;
  for (const Curve::Bucket& bucket : buckets) {
    points += frame.point(bucket.step, bucket.high);
    if (bucket.low < bucket.high) points += frame.point(bucket.step, bucket.low);
  }
  return fmt::format(R"(<polyline class="raw" points="{}"/>)", points);
}

// Each point is the mean of up to `reach` buckets on either side. The window is centered, so the line does not lag,
// and narrow near the start, where values change fastest.
std::string mean_line(const Frame& frame, Buckets buckets, int64_t reach) {
  const int64_t size = std::ssize(buckets);
  std::string points;
  for (int64_t i = 0; i < size; ++i) {
    const int64_t radius = std::min(reach, i / 6);
    const Buckets window = buckets.subspan(i - radius, std::min(2 * radius + 1, size - i + radius));
    double sum = 0;
    for (const Curve::Bucket& bucket : window) sum += bucket.mean;
    points += frame.point(buckets[i].step, sum / static_cast<double>(window.size()));
  }
  if (size == 1) points += points;  // A line of no length shows as a dot.
  return fmt::format(R"(<polyline class="mean" points="{}"/>)", points);
}

std::string marked_points(const Frame& frame, Buckets buckets) {
  std::string svg;
  for (const Curve::Bucket& bucket : buckets) {
    svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="4"><title>step {:.0f}: {}</title></circle>)",
                       frame.x(bucket.step), frame.y(bucket.mean), bucket.step, format_loss(bucket.mean));
  }
  return svg;
}

}  // namespace

std::string svg_chart(const Chart& chart, int64_t last_step) {
  const Frame frame = frame_of(chart, last_step);
  const Buckets line = chart.line.buckets();
  return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} by step">{}{}{}{}</svg>)", chart.width,
                     chart.height, chart.title, axes(frame), chart.smoothed ? raw_line(frame, line) : "",
                     mean_line(frame, line, chart.smoothed ? std::ssize(line) / 40 : 0),
                     marked_points(frame, chart.points.buckets()));
}

}  // namespace treadle
