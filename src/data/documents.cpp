#include "data/documents.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"
#include "data/record_kinds.h"

namespace treadle {
namespace {

// Without the line ends that llama2.c's tokenizer.bin puts around it.
std::string eos_spelling(const Tokenizer& tokenizer) {
  const std::optional<Token> eos = tokenizer.eos();
  return std::string(eos ? trimmed(tokenizer.piece(*eos)) : "");
}

[[noreturn]] void fail_for_no_text(const Record& record, FileFormat format, const std::string& field) {
  const bool is_table = format != FileFormat::kJson;
  require(!std::ranges::contains(record.fields, field),
          R"(the record has a field "{}" that is not a string; choose another with --text-field)", field);
  require(!record.fields.empty() || is_table, R"(the record is neither a string nor an object with a field "{}")",
          field);
  require(
      !std::ranges::contains(record.fields, "role") && !std::ranges::contains(record.fields, "from"),
      R"(the record is a single message; give each conversation as {{"messages": [...]}}, or choose a field with --text-field)");
  fail(R"(the record has no field "{}"; choose one of its fields ({:.200}) with --text-field, or give {}{})", field,
       fmt::to_string(fmt::join(record.fields, ", ")), kExampleFields,
       is_table ? ". The first row must name the columns" : "");
}

std::string text_said_in(const Lesson& lesson) {
  std::string text;
  for (const Json& message : lesson.conversation.messages) {
    if (message["content"].is_string()) text += message["content"].get<std::string>() + '\n';
  }
  return text;
}

}  // namespace

CutRules cut_rules(const SourceOptions& options, const Tokenizer& tokenizer) {
  return {.separators = {options.document_separator, eos_spelling(tokenizer)},
          .last_cut = [&tokenizer](std::string_view text) { return tokenizer.last_cut(text); }};
}

int64_t read_documents(const SourceFile& source, const SourceOptions& options, int64_t limit, DocumentCutter& cutter,
                       const std::function<void(int64_t)>& reached) {
  TextFile file(source.path);
  const size_t end = std::min<size_t>(limit, file.text().size());
  const auto feed = [&](std::string_view text) {
    reached(static_cast<int64_t>(file.position()));
    cutter.add(text);
  };

  if (source.format == FileFormat::kText) {
    constexpr size_t kBlockBytes = 1 << 16;
    while (file.position() < end) feed(file.advance_to(std::min(file.position() + kBlockBytes, end)));
    return cutter.finish() ? 0 : 1;
  }

  const std::unique_ptr<Records> records = open_records(file, source.format, options.text_field);
  int64_t empty_records = 0;
  while (std::optional<Record> record = records->next()) {
    try {
      if (!record->text && !source.has_examples) fail_for_no_text(*record, source.format, options.text_field);
      if (!record->text) record->text = text_said_in(read_lesson(parse_json(records->json(), "the record")));
    } catch (const Error& error) {
      fail("{}: {}", file.place(record->offset), error.what());
    }
    feed(*record->text);
    if (!cutter.finish()) ++empty_records;
    // At the file's end the loop goes round again, to find an array that is not closed.
    if (file.position() >= end && end < file.text().size()) break;
  }
  return empty_records;
}

}  // namespace treadle
