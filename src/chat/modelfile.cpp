#include "chat/modelfile.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "core/error.h"

namespace treadle {
namespace {

// The pieces of a prompt before, between and after its messages' texts.
std::vector<std::string> text_around(const ChatFormat& format, std::initializer_list<const char*> roles) {
  constexpr std::string_view kMark = "TreadleMessageText";
  Conversation conversation{Json::array()};
  for (const char* role : roles) conversation.messages.push_back({{"role", role}, {"content", kMark}});
  const std::string prompt = format.prompt_text(conversation);
  std::vector<std::string> pieces;
  for (const auto piece : std::views::split(prompt, kMark)) pieces.emplace_back(std::from_range, piece);
  require(pieces.size() == roles.size() + 1,
          "the chat template does not write each message once, so Ollama cannot follow it");
  return pieces;
}

// Go reads a string as JSON writes it, and so nothing in it can end the action or the Modelfile's quotes.
std::string go_literal(const std::string& text) {
  return text.empty() ? "" : fmt::format("{{{{ {} }}}}", json_text(text));
}

}  // namespace

std::string modelfile(const Path& model, const Path& adapter, const ChatFormat& format, const Tokenizer& tokenizer,
                      std::span<const Token> end_tokens) {
  const auto opening = [&](const std::string& text) {  // Ollama adds a BOS itself.
    const std::string_view bos = tokenizer.adds_bos() ? tokenizer.piece(tokenizer.bos().value_or(-1)) : "";
    return go_literal(text.substr(text.starts_with(bos) ? bos.size() : 0));
  };
  const std::vector<std::string> turns = text_around(format, {"user", "assistant", "user"});
  std::string with_system = opening(turns[0]) + "{{ .System }}" + go_literal("\n\n");
  try {
    const std::vector<std::string> pieces = text_around(format, {"system", "user"});
    with_system = opening(pieces[0]) + "{{ .System }}" + go_literal(pieces[1]);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a template without that role gets it in the first question.
  }
  const std::string go_template = "{{ if .System }}" + with_system + "{{ else }}" + opening(turns[0]) + "{{ end }}" +
                                  R"({{ range $i, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }})" +
                                  R"({{ if eq .Role "user" }}{{ .Content }}{{ if $last }})" + go_literal(turns[3]) +
                                  "{{ else }}" + go_literal(turns[1]) +
                                  R"({{ end }}{{ else if eq .Role "assistant" }}{{ .Content }}{{ if not $last }})" +
                                  go_literal(turns[2]) + "{{ end }}{{ end }}{{ end }}";

  std::set<std::string> stops(std::from_range, format.stop_strings());
  for (const Token token : end_tokens) stops.emplace(tokenizer.piece(token));
  if (const std::optional<Token> end = format.end_of_turn()) stops.emplace(tokenizer.piece(*end));
  std::string text;
  const auto add = [&](std::string_view key, const std::string& value) {
    require(!value.contains(R"(""")"), "a Modelfile cannot hold three quotation marks in a row, as in {}", value);
    text += fmt::format("{} \"\"\"{}\"\"\"\n", key, value);
  };
  add("FROM", model.string());
  if (!adapter.empty()) add("ADAPTER", adapter.string());
  add("TEMPLATE", go_template);
  for (const std::string& stop : stops) {
    if (!stop.empty()) add("PARAMETER stop", stop);
  }
  return text;
}

}  // namespace treadle
