// Tells TokenizeOptions::progress how far the files have been read, once a megabyte and at the very end.
#pragma once

#include <algorithm>

#include "data/dataset.h"

namespace treadle {

class ReadingProgress {
 public:
  // `options` must outlive it.
  ReadingProgress(const Sources& sources, const TokenizeOptions& options)
      : options_(options), total_bytes_(sources.bytes()) {}

  // `offset` is within the current file.
  void reach(int64_t offset) {
    constexpr int64_t kReportBytes = 1'000'000;
    const int64_t position = file_start_ + offset;
    if (!options_.progress || position < std::min(next_report_, total_bytes_)) return;
    next_report_ = position + kReportBytes;
    options_.progress(position);
  }

  void finish(const SourceFile& file) {
    reach(file.bytes);
    file_start_ += file.bytes;
  }

 private:
  const TokenizeOptions& options_;
  int64_t total_bytes_;
  int64_t file_start_ = 0;
  int64_t next_report_ = 0;
};

}  // namespace treadle
