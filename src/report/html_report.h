// report.html: a run's facts, curves and samples in one file, with no scripts or outside assets.
#pragma once

#include <span>
#include <string_view>

#include "core/input_file.h"
#include "report/history.h"

namespace treadle {

// Replaces `path` atomically. The file's size does not grow with the number of steps.
void write_report(const Path& path, std::string_view title, std::span<const Fact> facts,
                  const TrainingHistory& history);

}  // namespace treadle
