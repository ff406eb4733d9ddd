// The documents of one text or JSON file.
#pragma once

#include <functional>

#include "data/document_cutter.h"
#include "data/sources.h"

namespace treadle {

// Feeds `cutter` the text that starts in the file's first `limit` bytes, and returns how many records had none. A text
// file is one record. `reached` is told the offset in the file before the text up to there is fed.
int64_t read_documents(const SourceFile& source, const std::string& text_field, int64_t limit, DocumentCutter& cutter,
                       const std::function<void(int64_t)>& reached);

}  // namespace treadle
