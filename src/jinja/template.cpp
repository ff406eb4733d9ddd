#include "jinja/template.h"

#include "jinja/interpreter.h"
#include "text/utf8.h"

namespace treadle::jinja {

Template::Template(std::string_view source, std::string name) : name_(std::move(name)) {
  constexpr size_t kLongestSource = size_t{1} << 20;
  require(source.size() <= kLongestSource, "{} is longer than the limit of {} MiB", name_, kLongestSource >> 20);
  require_utf8(source, name_);
  int line = 1;
  try {
    body_ = std::make_shared<const Block>(parse(source, line));
  } catch (const Error& error) {
    fail("{}, line {}: {}", name_, line, error.what());
  }
}

MarkedText Template::render(const Entries& variables, std::time_t now) const {
  Interpreter interpreter;
  try {
    return interpreter.render(*body_, variables, now);
  } catch (const Error& error) {
    fail("{}, line {}: {}", name_, interpreter.line(), error.what());
  }
}

}  // namespace treadle::jinja
