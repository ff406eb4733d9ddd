#include "report/display.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "report/printable.h"

namespace treadle::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// What a test sets up and observes. `lines` follows the cursor movements that a terminal would.
struct Terminal {
  bool redraws = true;
  bool has_color = true;
  Screen::Size size;
  double seconds = 0;
  int writes = 0;
  std::string bytes;
  std::vector<std::string> lines = {""};
  size_t row = 0;

  void receive(std::string_view text) {
    ++writes;
    bytes += text;
    for (size_t i = 0; i < text.size(); ++i) {
      if (text[i] == '\x1b') {
        const size_t end = text.find_first_not_of("0123456789", i + 2);
        obey(text[end], std::string(text.substr(i + 2, end - i - 2)));
        i = end;
      } else if (text[i] == '\n') {
        lines.resize(std::max(lines.size(), ++row + 1));
      } else if (text[i] != '\r') {
        lines.at(row) += text[i];
      }
    }
  }

  void obey(char command, const std::string& argument) {
    ASSERT_THAT("AJKm", HasSubstr(std::string(1, command)));
    if (command == 'A') {
      ASSERT_LT(std::stoi(argument), size.rows);
      row -= std::stoi(argument);
    }
    if (command == 'J') lines.resize(row + 1);
    if (command == 'J' || command == 'K') lines.at(row).clear();
  }

  std::string shown() const {
    std::string text;
    for (const std::string& line : lines) text += line + '\n';
    return text;
  }
};

class FakeScreen final : public Screen {
 public:
  explicit FakeScreen(Terminal& terminal) : terminal_(terminal) {}
  void write(std::string_view text) override { terminal_.receive(text); }
  bool redraws() const override { return terminal_.redraws; }
  bool has_color() const override { return terminal_.has_color; }
  Size size() const override { return terminal_.size; }
  double seconds() const override { return terminal_.seconds; }

 private:
  Terminal& terminal_;
};

Display display_on(Terminal& terminal) { return Display(std::make_unique<FakeScreen>(terminal)); }

// The loss is 4 in the first 100 steps, which are the first epoch, and then 2.
StepOutcome step_at(int64_t step) {
  return {{.step = step, .epoch = step <= 100 ? 1 : 2, .loss = step <= 100 ? 4.0 : 2.0, .tokens_per_second = 61'200}};
}

void train(Terminal& terminal, int64_t steps, double seconds_a_step) {
  Display display = display_on(terminal);
  for (int64_t step = 1; step <= steps; ++step) {
    terminal.seconds += seconds_a_step;
    display.show_step(step_at(step), {0.42, 185, 0.64});
  }
}

auto HasEveryFigure() {
  return AllOf(HasSubstr("epoch 2"), HasSubstr("step 2,000"), HasSubstr("loss 2.0000"), HasSubstr("last epoch 4.0000"),
               HasSubstr("61.2k tokens/s"), HasSubstr("64% of peak"), HasSubstr("42%"), HasSubstr("3m 05s left"));
}

TEST(Display, ATerminalIsRedrawnInPlaceAtMostTenTimesASecond) {
  Terminal terminal;
  train(terminal, 2000, 0.005);
  EXPECT_THAT(terminal.shown(), AllOf(HasEveryFigure(), HasSubstr("4.000 ┤⠉"), HasSubstr("2.000 ┤")));
  EXPECT_LE(terminal.lines.size(), 12);
  EXPECT_THAT(terminal.writes, AllOf(testing::Ge(90), testing::Le(101)));
}

TEST(Display, ALogGetsAPlainLineNowAndThenAndAtTheEnd) {
  Terminal terminal = {.redraws = false, .has_color = false};
  train(terminal, 2000, 0.015);
  EXPECT_THAT(terminal.bytes, Not(testing::AnyOf(HasSubstr("\x1b"), HasSubstr("\r"))));
  ASSERT_EQ(terminal.writes, 7);
  EXPECT_THAT(terminal.lines[0], HasSubstr("step 1 "));
  EXPECT_THAT(terminal.lines[6], HasEveryFigure());
}

TEST(Display, ColorCanBeOff) {
  Terminal terminal = {.has_color = false};
  train(terminal, 3, 1);
  EXPECT_THAT(terminal.bytes, Not(HasSubstr("\x1b[0m")));
}

TEST(Display, TheBlockFitsEveryTerminal) {
  for (int columns = 1; columns < 130; ++columns) {
    Terminal terminal = {.size = {columns, 1 + columns % 30}};
    train(terminal, 3, 1);
    for (const std::string& line : terminal.lines) ASSERT_LT(columns_of(line), columns) << line;
  }
}

TEST(Display, ValidationsAndSamplesStayAboveTheBlock) {
  Terminal terminal;
  Display display = display_on(terminal);
  display.show_step(step_at(1), {});
  display.show_step({step_at(2).record, {{2, 1.5, 0.75}}, {{2, "Once\nupon\n"}}}, {});
  display.show_step(step_at(3), {});
  display.finish();
  display.show_note("Saved");
  EXPECT_TRUE(terminal.shown().starts_with(
      "\nValidation at step 2   loss 1.5000   0.7500 bits per byte\nSample at step 2\n│ Once\n│ upon\n\n4.000 ┤"));
  EXPECT_THAT(terminal.shown(), AllOf(HasSubstr("step 3"), Not(HasSubstr("step 1")), testing::EndsWith("Saved\n\n")));
}

TEST(Display, APhaseGivesWayToWhatFollows) {
  Terminal terminal;
  Display display = display_on(terminal);
  terminal.seconds = 1;
  display.show_phase("Tokenizing", 0.5);
  EXPECT_THAT(terminal.lines[0], AllOf(HasSubstr("Tokenizing"), HasSubstr("50%")));
  display.show_facts(std::vector<Fact>{{"Data", "a.txt"}, {"Parameters", "1.2M"}});
  EXPECT_THAT(terminal.lines, ElementsAre("Data        a.txt", "Parameters  1.2M", ""));
}

TEST(Display, AResumedRunRemembersItsLastEpoch) {
  TrainingHistory history;
  for (int64_t step = 1; step < 2000; ++step) history.add(step_at(step));
  Terminal terminal;
  Display display = display_on(terminal);
  display.recall(history);
  display.show_step(step_at(2000), {0.42, 185, 0.64});
  EXPECT_THAT(terminal.shown(), HasEveryFigure());
}

TEST(Display, NumbersThatAreNotFiniteAreShownAsTheyAre) {
  Terminal terminal;
  Display display = display_on(terminal);
  for (const double value : {1.0, 0.0, -1.0, 1e300, HUGE_VAL, std::nan("")}) {
    terminal.seconds += 1;
    display.show_step({{1, 1, value, value, value, value}}, {value, value, value});
  }
  EXPECT_THAT(terminal.shown(), AllOf(HasSubstr("loss nan"), HasSubstr("? left")));
}

TEST(Display, ControlCharactersNeverReachTheScreen) {
  std::string text = "\u009B\u202E\u202C";
  for (int byte = 0; byte < 256; ++byte) text += static_cast<char>(byte);
  Terminal terminal = {.redraws = false, .has_color = false};
  Display display = display_on(terminal);
  terminal.seconds = 10;
  display.show_phase(text, 0);
  display.show_facts(std::vector<Fact>{{text, text}});
  display.show_note(text);
  display.show_step({step_at(1).record, {}, {{1, text}}}, {});
  EXPECT_THAT(terminal.bytes, AllOf(HasSubstr("xyz"), Not(HasSubstr("\u009B")), Not(HasSubstr("\u202E\u202C"))));
  EXPECT_TRUE(
      std::ranges::none_of(terminal.bytes, [](uint8_t byte) { return (byte < 32 && byte != '\n') || byte == 127; }));
}

TEST(Printable, WrappingBreaksAtSpacesAndCountsWideCharactersTwice) {
  EXPECT_THAT(wrap_to_columns("one two three\n\nabcdefghi", 7), ElementsAre("one two", "three", "", "abcdefg", "hi"));
  EXPECT_THAT(wrap_to_columns("歪歪歪e\u0301", 5), ElementsAre("歪歪", "歪e\u0301"));
  EXPECT_EQ(printable("a\tb\r\n\xE6\xAD"), "a b\n\uFFFD\uFFFD");
}

TEST(Printable, WrappingFitsAndLosesOnlySpaces) {
  const std::vector<std::string> pieces = {"a", "a", "bc", " ", "歪", "🦙", "щ"};
  const auto without_spaces = [](std::string text) {
    std::erase(text, ' ');
    return text;
  };
  for (int trial = 0; trial < 500; ++trial) {
    const int columns = 2 + trial % 12;
    std::string text;
    for (int i = 0; i < 40; ++i) text += pieces[Random(trial).below(pieces.size(), i)];
    std::string joined;
    for (const std::string& line : wrap_to_columns(text, columns)) {
      ASSERT_LE(columns_of(line), columns) << text;
      joined += line;
    }
    ASSERT_EQ(without_spaces(joined), without_spaces(text));
  }
}

TEST(Display, ShowsTheLoadOnExperts) {
  Terminal terminal{.redraws = false, .has_color = false};
  StepOutcome outcome = step_at(1);
  outcome.record.experts = {1.25, 3};
  display_on(terminal).show_step(outcome, {});
  EXPECT_THAT(terminal.shown(), AllOf(HasSubstr("busiest expert 1.25x"), HasSubstr("3 idle")));
}

}  // namespace
}  // namespace treadle::test
