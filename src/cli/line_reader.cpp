#include "cli/line_reader.h"

#include <histedit.h>
#include <langinfo.h>
#include <unistd.h>

#include <clocale>
#include <cstdio>
#include <iostream>

#include "cli/interrupt.h"
#include "core/error.h"
#include "report/screen.h"

namespace treadle {
namespace {

class PipeReader final : public LineReader {
 public:
  std::optional<std::string> read() override {
    std::string line;
    if (!std::getline(std::cin, line)) return std::nullopt;
    if (line.ends_with('\r')) line.pop_back();
    return line;
  }
};

// A terminal that has been asked to puts these around what is pasted.
constexpr const char* kPasteStart = "\033[200~";
constexpr std::wstring_view kPasteEnd = L"\033[201~";

unsigned char insert_pasted(EditLine* editor, wint_t /*key*/) {
  std::wstring text;
  for (wchar_t next = 0; !text.ends_with(kPasteEnd) && el_wgetc(editor, &next) == 1;)
    text += next == '\r' ? L'\n' : next;
  if (text.ends_with(kPasteEnd)) text.resize(text.size() - kPasteEnd.size());
  el_winsertstr(editor, text.c_str());
  return CC_REFRESH;
}

class TerminalReader final : public LineReader {
 public:
  TerminalReader() {
    // The editor decodes keys by the locale, and a model needs UTF-8 whatever that is.
    std::setlocale(LC_CTYPE, "");
    if (std::string_view(::nl_langinfo(CODESET)) != "UTF-8") std::setlocale(LC_CTYPE, "C.UTF-8");
    editor_.reset(el_init("treadle", stdin, stderr, stderr));
    require(editor_ && history_, "cannot set up the terminal");
    remember(H_SETSIZE, kHistoryLines);
    EditLine* editor = editor_.get();
    el_set(editor, EL_CLIENTDATA, this);
    el_set(editor, EL_PROMPT, prompt);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_SIGNAL, 1);
    el_set(editor, EL_HIST, history, history_.get());
    el_wset(editor, EL_ADDFN, L"paste", L"Insert pasted text", insert_pasted);
    el_set(editor, EL_BIND, kPasteStart, "paste", nullptr);
    el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    el_source(editor, nullptr);  // The user's ~/.editrc.
  }

  std::optional<std::string> read() override {
    for (message_.clear();; message_.back() = '\n') {
      forget_interrupt();
      const std::optional<std::string> line = read_line();
      if (!line) {
        std::fputs("\n", stderr);
        return interrupt_signal() != 0 ? std::optional<std::string>("") : std::nullopt;
      }
      message_ += *line;
      if (!line->ends_with('\\')) break;
    }
    if (!message_.empty()) remember(H_ENTER, message_.c_str());
    return message_;
  }

 private:
  static constexpr int kHistoryLines = 1000;

  static const char* prompt(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return static_cast<TerminalReader*>(self)->message_.empty() ? "> " : ". ";
  }

  template <class Argument>
  void remember(int operation, Argument argument) {
    HistEvent event{};
    history(history_.get(), &event, operation, argument);
  }

  std::optional<std::string> read_line() {
    if (brackets_pastes_) std::fputs("\033[?2004h", stderr);
    int count = 0;
    const char* typed = el_gets(editor_.get(), &count);
    if (brackets_pastes_) std::fputs("\033[?2004l", stderr);
    if (typed == nullptr || count <= 0) return std::nullopt;
    std::string line = typed;
    if (line.ends_with('\n')) line.pop_back();
    return line;
  }

  std::unique_ptr<History, decltype(&history_end)> history_{history_init(), history_end};
  std::unique_ptr<EditLine, decltype(&el_end)> editor_{nullptr, el_end};
  bool brackets_pastes_ = standard_error_screen()->redraws();
  std::string message_;
};

}  // namespace

std::unique_ptr<LineReader> open_line_reader() {
  if (::isatty(STDIN_FILENO) == 0) return std::make_unique<PipeReader>();
  return std::make_unique<TerminalReader>();
}

}  // namespace treadle
