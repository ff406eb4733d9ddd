// What Python's Jinja cannot vouch for: marks and limits. tests/e2e/test_chat_language.py compares the rest with it.
#include <rapidcheck.h>

#include "jinja/template.h"
#include "support/files.h"

namespace treadle::test {
namespace {

// `x` is marked, and marked stretches of the result are in brackets.
std::string render(const std::string& source, std::string_view x = "") {
  const MarkedText text = jinja::Template(source, "test").render({{"x", MarkedText(x, true)}});
  std::string shown;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.is_marked(at) && (at == 0 || !text.is_marked(at - 1))) shown += "«";
    shown += text.bytes()[at];
    if (text.is_marked(at) && (at + 1 == text.size() || !text.is_marked(at + 1))) shown += "»";
  }
  return shown;
}

TEST(Jinja, MarksFollowTheirBytes) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"'<' + x ~ '>'", "<«a ß\"»>"},
      {"('<' + x + '>')[::-1]", ">«\"ß a»<"},
      {"('<' + x)[:2] + x[2]", "<«aß»"},
      {"(' ' + x + '.\"')|trim(' \"')", "«a ß\"»."},
      {"('<' + x).split()|join('-')", "<«a»-«ß\"»"},
      {"('<' + x).rsplit(' ', 1)|first", "<«a»"},
      {"x.partition(' ')|join('|')", "«a»|« »|«ß\"»"},
      {"x.replace(' ', '_') + '<>'|replace('>', x[0])", "«a»_«ß\"»<«a»"},
      {"('b' + x)|upper", "B«A SS\"»"},
      {"{x: [x[0], 'b']}|tojson(true)", R"({"«a \u00df\"»": ["«a»", "b"]})"},
      {"[x]", "['«a ß\"»']"},
      {"'<%s>' % x + '{}!'.format(x[0]) + '{:>2}'.format(x[0])", "<«a ß\"»>«a»!« a»"},
      {"x|e", "«a ß&#34;»"},
      {"('\\n' + x[0])|indent(1) * 2", "\n «a»\n «a»"},
      {"strftime_now(x)", "«a ß\"»"},
  };
  for (const auto& [expression, expected] : cases) EXPECT_EQ(render("{{ " + expression + " }}", "a ß\""), expected);
  EXPECT_EQ(render("{% macro f(y) %}<{{ y }}{% endmacro %}{% set z %}{{ f(x) }}>{% endset %}{{ z }}", "a"), "<«a»>");
}

TEST(Jinja, RunawayTemplatesEndWithAnErrorAndItsLine) {
  const auto growing = [](const std::string& next) {
    return "{% set n = namespace(x='a') %}{% for i in range(9999) %}{% set n.x = " + next + " %}{% endfor %}";
  };
  const auto times = [](int count, const std::string& text) {
    std::string all;
    for (int index = 0; index < count; ++index) all += text;
    return all;
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}", "million steps"},
      {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recurses deeper"},
      {"{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", "recurses deeper"},
      {growing("n.x + n.x"), "a text grows"},
      {growing("[n.x]"), "values nest"},
      {growing("cycler(n.x)"), "values nest"},
      {growing("[n.x, n.x]"), "a value grows"},
      {"{% for i in range(99999) %}{{ 'a' * 999 }}{% endfor %}", "a text grows"},
      {"{{ 'ab' * 9223372036854775807 }}", "a text grows"},
      {"{{ [1] * 9223372036854775807 }}", "a list grows"},
      {"{{ '%999999999s' % 1 }}", "too wide"},
      {"{{ 2 ** 64 }}", "64 bits"},
      {"{{ " + times(9999, "(") + " }}", "nests"},
      {"{{ " + times(9999, "not ") + "1 }}", "nests"},
      {"{{ 1" + times(9999, " + 1") + " }}", "nests"},
      {"{{ 1" + times(9999, "|abs") + " }}", "nests"},
      {times(9999, "{% if 1 %}"), "nests"},
  };
  for (const auto& [source, message] : cases) {
    const auto error = testing::AllOf(testing::StartsWith("test, line 3: "), testing::HasSubstr(message));
    EXPECT_THAT([&] { render("{# a\n #}\n" + source); }, testing::ThrowsMessage<Error>(error)) << source.substr(0, 99);
  }
}

TEST(Jinja, NamespacesMayHoldThemselvesAndFormLongChains) {
  EXPECT_EQ(render("{% set n = namespace() %}{% set n.x = n %}{% for i in range(99999) %}"
                   "{% set n.x = namespace(x=n.x) %}{% endfor %}{{ n.x.x is defined }}"),
            "True");
}

TEST(Jinja, AnyJumbleRendersOrThrowsAnError) {
  const std::vector<std::string> words = {
      "{{",   "}}",   "{%",   "%}",   "{#",   "#}", "-",   "(",      ")",     "[",      "]",    "{",     "}",
      ",",    ":",    ".",    "|",    "'",    "\\", "x",   "0",      "1e",    "é",      " ",    "\n",    "%",
      " if ", "for ", " in ", " is ", "set ", "=",  "raw", "endraw", "endif", "endfor", "call", "first", "*"};
  const auto word = rc::gen::elementOf(words);
  EXPECT_TRUE(rc::check([&] {
    for (const char* opening : {"", "{{ x", "{% "}) {
      std::string source = opening;
      for (const std::string& next : *rc::gen::container<std::vector<std::string>>(word)) {
        source += next;
        for (const char* closing : {"", " }}"}) {
          try {
            render(source + closing, "a%s");
          } catch (const Error& error) {
            RC_ASSERT(std::string_view(error.what()).starts_with("test, line "));
          }
        }
      }
    }
  }));
}

}  // namespace
}  // namespace treadle::test
