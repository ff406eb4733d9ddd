#include "cli/chat_room.h"

#include <algorithm>
#include <utility>

#include "cli/generation_flags.h"
#include "report/printable.h"
#include "report/screen.h"

namespace treadle {
namespace {

constexpr std::string_view kChatHelp = R"(/retry     Answer the last question again
/undo      Take back the last question and its answer
/reset     Start a new conversation
/compare   Show the base model's answers beside these, or stop doing so
/exit      Leave, as Ctrl-D does
Ctrl-C stops an answer. End a line with \ to go on in the next, and type // for a / at the start.)";

// A path, such as /etc/hosts, is none.
bool is_slash_command(std::string_view word) {
  return word.starts_with('/') && word.find_first_not_of("abcdefghijklmnopqrstuvwxyz?", 1) == std::string::npos;
}

void add_answer(Results& results, const std::string& prefix, const ChatAnswer& answer) {
  results.add(prefix + "text", answer.generation.text)
      .add(prefix + "ids", answer.generation.tokens)
      .add(prefix + "ending", ending_name(answer.generation.ending))
      .add(prefix + "prompt_tokens", answer.prompt_tokens)
      .add(prefix + "reused_tokens", answer.reused_tokens);
}

}  // namespace

bool ChatRoom::handle(const std::string& line) {
  const std::string word = line.substr(0, line.find_last_not_of(" \t\n") + 1);
  if (word.empty()) return true;
  if (word == "/exit" || word == "/quit") return false;
  if (!is_slash_command(word)) {
    ask(line.starts_with("//") ? line.substr(1) : line);
  } else if (word == "/help" || word == "/?") {
    remark(kChatHelp);
  } else if (word == "/reset") {
    keep_messages(0);
    remark("This is a new conversation.");
  } else if (word == "/undo") {
    require(!partner_->history.empty(), "there is nothing to take back");
    keep_messages(partner_->history.size() - 2);
    remark("The last question and its answer are forgotten.");
  } else if (word == "/retry") {
    retry();
  } else {
    require(word == "/compare", "there is no command {}; /help lists them", word);
    if (!std::exchange(compares_, false)) start_comparing();
    remark(compares_ ? "Both models answer from now on." : "One model answers from now on.");
  }
  return true;
}

void ChatRoom::start_comparing() {
  require(options_.open_other != nullptr,
          "there is no base to compare with; give a tuned model, --lora, --control-vector or --against MODEL");
  if (!other_) other_ = options_.open_other();
  other_->history = partner_->history;
  compares_ = true;
}

void ChatRoom::keep_messages(size_t count) {
  partner_->history.resize(count);
  if (compares_) other_->history.resize(count);
}

void ChatRoom::retry() {
  require(!partner_->history.empty(), "there is no question to answer again");
  const size_t kept = partner_->history.size() - 2;
  const std::string question = partner_->history[kept];
  keep_messages(kept);
  ask(question);
}

void ChatRoom::ask(const std::string& question) {
  if (compares_) other_->prompt_for(question);  // Neither answers unless both can.
  const size_t before = partner_->history.size();
  const bool streams = !compares_ && !options_.json;
  if (compares_) show_progress("answering...");
  const ChatAnswer answer = partner_->ask(question, [&](std::string_view piece) {
    if (streams) print(piece);
  });
  Results& turn = turns_.emplace_back();
  add_answer(turn, "", answer);
  bool is_full = answer.generation.ending == Ending::kContextFull;
  if (compares_) {
    const ChatAnswer other = other_->ask(question, {});
    show_progress("");
    add_answer(turn, "other_", other);
    is_full |= other.generation.ending == Ending::kContextFull;
    // A question counts only if both got to it.
    if (partner_->history.size() != other_->history.size()) keep_messages(before);
    if (!options_.json) print_side_by_side(other.generation.text, answer.generation.text);
  }
  if (streams) print("\n");
  if (is_full) remark("stopped: the context is full");
}

void ChatRoom::print_side_by_side(const std::string& other_text, const std::string& text) const {
  constexpr std::string_view kDivider = " │ ";
  const int width = std::max((standard_error_screen()->size().columns - columns_of(kDivider)) / 2, 10);
  const auto column = [&](const std::string& name, const std::string& body) {
    std::vector<std::string> lines{cut_to_columns(name, width), fmt::format("{:─<{}}", "", width)};
    lines.append_range(wrap_to_columns(body, width));
    return lines;
  };
  std::vector<std::string> left = column(options_.other_name, other_text);
  std::vector<std::string> right = column(options_.name, text);
  left.resize(std::max(left.size(), right.size()));
  right.resize(left.size());
  for (size_t row = 0; row < left.size(); ++row) {
    const std::string filling(std::max(width - columns_of(left[row]), 0), ' ');
    print(fmt::format("{}{}{}{}\n", left[row], filling, kDivider, right[row]));
  }
}

}  // namespace treadle
