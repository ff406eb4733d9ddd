#include "cli/shared_flags.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/output.h"
#include "models/outline.h"
#include "text/utf8.h"

namespace treadle {

void ModelFlags::declare(Flags& flags) {
  flags.text(
      "-m,--model", "MODEL", path,
      "A run or Hugging Face folder; a GGUF, RWKV .pth or llama2.c .bin file; or a Hub name, owner/name[:Q4_K_M]");
  flags.text("--tokenizer", "FILE", tokenizer, "A tokenizer file to use instead of the model's");
}

Model ModelFlags::load() const {
  require(path.has_value(), "give a model with -m");
  return load_model(*path, tokenizer);
}

int64_t choose_context(const Invocation& invocation, const Architecture& architecture, int64_t wanted) {
  const Outline outline(architecture);
  outline.require_positions(invocation.context_length.value_or(0));
  const int64_t trained = outline.is_endless() ? kLongestSequence : architecture.context_length();
  if (invocation.context_length > trained) {
    remark(fmt::format("warning: the model was made for a context of {} tokens, and may do badly past it", trained));
  }
  return invocation.context_length.value_or(std::min(wanted, trained));
}

void PromptFlags::declare(Flags& flags) {
  flags.text("-p,--prompt", "TEXT", prompt, "The text");
  flags.text("-f,--file", "FILE", file, "A file that holds the text");
}

std::string PromptFlags::read() const {
  require(!prompt || !file, "give either -p or -f, not both");
  std::string text = file ? read_file(*file) : prompt.value_or("");
  require_utf8(text, file ? file->string() : "the prompt");
  return text;
}

void declare_data_flags(Flags& flags, SourceOptions& options) {
  flags.list("--data", "PATH", options.paths, "Text files, folders, JSON Lines, JSON, CSV or token shards");
  flags.text("--text-field", "NAME", options.text_field,
             "The field or column that holds a record's text. Default: text");
  flags.text("--document-separator", "TEXT", options.document_separator, "Ends a document. Default: [CLR]");
}

}  // namespace treadle
