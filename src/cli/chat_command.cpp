#include <unistd.h>

#include <array>

#include "cli/chat_flags.h"
#include "cli/chat_room.h"
#include "cli/generation_flags.h"
#include "cli/interrupt.h"
#include "cli/line_reader.h"
#include "cli/rehearsals.h"
#include "cli/shared_flags.h"
#include "text/utf8.h"

namespace treadle {
namespace {

class ChatCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    prompt_.declare(flags);
    generation_.declare(flags);
    flags.text("--system-prompt,--system", "TEXT", system_, "The system message");
    template_.declare(flags);
    flags.toggle("--compare", compares_, "Show the base model's answers beside the tuned one's");
    flags.text("--against", "MODEL", against_, "Show this model's answers beside them instead");
  }

  void run(Invocation& invocation) override {
    GenerationOptions options = generation_.options(invocation);
    options.interrupted = [] { return interrupt_signal() != 0; };
    if (prompt_.prompt || prompt_.file) question_ = prompt_.read();
    if (system_) require_utf8(*system_, "--system");
    const Model model = model_.load();
    const std::shared_ptr<const Model> other =
        against_ ? std::make_shared<const Model>(load_model(*against_)) : model.base;
    compares_ |= against_.has_value();

    const Seat seat = seat_for(invocation, model);
    if (seat.format.is_built_in()) remark("warning: the model has no chat template, so it gets a plain one");
    std::vector<Rehearsal> rehearsals{session_rehearsal(model, {seat.context})};
    if (compares_ && other) {
      // Both are on the device at once.
      rehearsals[0] = [&, own = rehearsals[0], context = seat_for(invocation, *other).context](Backend& backend) {
        Session beside(backend, *other->architecture, bind_weights(other->weights), {context});
        beside.run({.tokens = std::array<Token, 1>{}});
        own(backend);
      };
    }
    Backend& backend = invocation.place(*model.architecture, std::move(rehearsals));
    const auto open = [&](const Model& whose, const Seat& where) {
      return std::make_unique<ChatPartner>(backend, whose, where.format, opening(), where.context, options);
    };
    ChatRoom::Options room_options{.name = against_ ? model_.path->string() : "tuned",
                                   .other_name = against_ ? against_->string() : "base",
                                   .json = invocation.json};
    if (other) room_options.open_other = [&] { return open(*other, seat_for(invocation, *other)); };
    ChatRoom room(open(model, seat), std::move(room_options));
    if (compares_) room.start_comparing();

    if (question_) {
      room.ask(*question_);
    } else {
      converse(room);
    }
    if (invocation.json) (question_ ? room.turns().front() : Results().add("turns", room.turns())).print(true);
  }

 private:
  struct Seat {
    ChatFormat format;
    int64_t context;
  };

  Conversation opening() const {
    Conversation conversation{.messages = Json::array(), .variables = template_.variables()};
    if (system_) conversation.messages.push_back({{"role", "system"}, {"content", *system_}});
    return conversation;
  }

  Seat seat_for(const Invocation& invocation, const Model& model) const {
    constexpr int64_t kDefaultContext = 8192;  // A model's whole context may not fit in memory.
    model.require_tokenizer();
    const ChatFormat format = template_.format(model.tokenizer);
    // Rendering now also shows at once if the template refuses a system message.
    Conversation first = opening();
    first.messages.push_back({{"role", "user"}, {"content", question_.value_or("Hello")}});
    const int64_t room = question_                                   ? generation_.room(*model.architecture)
                         : Outline(*model.architecture).is_endless() ? kLongestSequence
                                                                     : kDefaultContext;
    return {format, choose_context(invocation, *model.architecture, std::ssize(format.prompt(first)) + room)};
  }

  // A person can mend a mistake and go on. A script should stop.
  static void converse(ChatRoom& room) {
    const bool is_typed = ::isatty(STDIN_FILENO) != 0;
    if (is_typed) {
      catch_every_ctrl_c();
      remark("/help lists the commands, and Ctrl-D leaves.");
    }
    const std::unique_ptr<LineReader> reader = open_line_reader();
    while (const std::optional<std::string> line = reader->read()) {
      try {
        require_utf8(*line, "the message");
        if (!room.handle(*line)) return;
      } catch (const Error& error) {
        if (!is_typed) throw;
        remark(error.what());
      }
      if (is_typed && !line->empty()) remark("");
    }
  }

  ModelFlags model_;
  PromptFlags prompt_;
  GenerationFlags generation_;
  ChatTemplateFlags template_;
  std::optional<std::string> system_;
  std::optional<Path> against_;
  bool compares_ = false;
  std::optional<std::string> question_;
};

}  // namespace

std::unique_ptr<Command> make_chat_command() { return std::make_unique<ChatCommand>(); }

}  // namespace treadle
