#include "data/text_sample.h"

#include <cmath>

#include "data/documents.h"
#include "text/utf8.h"

namespace treadle {
namespace {

// A word takes the space before it, so a cut there changes no word.
size_t last_word_end(std::string_view text) {
  const size_t space = text.rfind(' ');
  const size_t letter = space == std::string_view::npos ? space : text.find_last_not_of(kWhiteSpace, space);
  return letter == std::string_view::npos ? valid_utf8_prefix(text) : letter + 1;
}

}  // namespace

void sample_text(const Sources& sources, const SampleOptions& options,
                 const std::function<void(std::string_view)>& take) {
  const double open_bytes = std::ceil(static_cast<double>(sources.bytes()) * (1 - options.held_out_share));
  const double share = static_cast<double>(options.max_bytes) / open_bytes;
  int64_t position = 0;  // In all the files, end to end.
  int64_t taken = 0;

  CutRules rules{.separators = {sources.options.document_separator, options.end_of_text}, .last_cut = last_word_end};
  DocumentCutter cutter(std::move(rules), [&](const DocumentPart& part) {
    // Whether a part is due does not depend on its length, or short documents would be favoured.
    const bool due = static_cast<double>(taken) <= share * static_cast<double>(position);
    if (!due || part.text.empty() || taken + std::ssize(part.text) > options.max_bytes) return;
    taken += std::ssize(part.text);
    take(part.text);
  });

  int64_t file_start = 0;
  for (const SourceFile& file : sources.files) {
    const int64_t limit = static_cast<int64_t>(open_bytes) - file_start;
    if (limit <= 0) break;
    if (file.format != FileFormat::kTokenShard) {
      read_documents(file, sources.options, limit, cutter, [&](int64_t offset) { position = file_start + offset; });
    }
    file_start += file.bytes;
  }
}

}  // namespace treadle
