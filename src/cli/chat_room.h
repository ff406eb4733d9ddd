// A chat as its user sees it: questions, slash commands, and one or two models' answers.
#pragma once

#include "cli/chat_partner.h"
#include "cli/output.h"

namespace treadle {

class ChatRoom {
 public:
  struct Options {
    std::string name;  // Over each one's column.
    std::string other_name;
    // Empty if there is no second model. It is called only once that is wanted.
    std::function<std::unique_ptr<ChatPartner>()> open_other;
    bool json = false;  // Nothing is printed, and turns() has it all.
  };

  ChatRoom(std::unique_ptr<ChatPartner> partner, Options options)
      : partner_(std::move(partner)), options_(std::move(options)) {}

  // A question or a slash command. Returns whether the chat goes on. It can also go on after an Error.
  bool handle(const std::string& line);
  void ask(const std::string& question);
  // The second model starts from the first one's history.
  void start_comparing();

  const std::vector<Results>& turns() const { return turns_; }

 private:
  // Forgets all but the first `count` questions and answers.
  void keep_messages(size_t count);
  void retry();
  void print_side_by_side(const std::string& other_text, const std::string& text) const;

  std::unique_ptr<ChatPartner> partner_;
  std::unique_ptr<ChatPartner> other_;
  Options options_;
  bool compares_ = false;
  std::vector<Results> turns_;
};

}  // namespace treadle
