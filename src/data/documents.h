// The documents of one file of text or of records.
#pragma once

#include <functional>

#include "data/document_cutter.h"
#include "data/sources.h"
#include "text/tokenizer.h"

namespace treadle {

// Documents end at the user's separator and at the spelling of EOS. `tokenizer` must outlive the rules.
CutRules cut_rules(const SourceOptions& options, const Tokenizer& tokenizer);

// Feeds `cutter` the text that starts in the file's first `limit` bytes, and returns how many records had none. A text
// file is one record, and an example's text is what is said in it. `reached` is told the offset in the file before the
// text up to there is fed.
int64_t read_documents(const SourceFile& source, const SourceOptions& options, int64_t limit, DocumentCutter& cutter,
                       const std::function<void(int64_t)>& reached);

}  // namespace treadle
