#include "cli/chat_flags.h"

#include "core/error.h"

namespace treadle {

void ChatTemplateFlags::declare(Flags& flags) {
  flags.text("--chat-template-file,--chat-template", "FILE", file_, "A Jinja template to use instead of the model's");
  flags.text("--chat-template-kwargs", "JSON", variables_,
             R"(Variables for the template, such as '{"enable_thinking": false}')");
}

ChatFormat ChatTemplateFlags::format(std::shared_ptr<const Tokenizer> tokenizer) const {
  if (!file_) return ChatFormat(std::move(tokenizer));
  const std::string source = read_file(*file_);
  return naming(*file_, [&] { return ChatFormat(std::move(tokenizer), source); });
}

Json ChatTemplateFlags::variables() const {
  if (!variables_) return {};
  Json variables = parse_json(*variables_, "--chat-template-kwargs");
  require(variables.is_object(), "--chat-template-kwargs must be a JSON object");
  return variables;
}

}  // namespace treadle
