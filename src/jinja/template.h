// Jinja, as transformers sets it up for chat templates. docs/chat.md lists what is left out.
#pragma once

#include <ctime>
#include <memory>
#include <string>

#include "jinja/value.h"

namespace treadle::jinja {

struct Statement;

// Immutable, and safe to use from several threads. Its errors give `name` and the line.
class Template {
 public:
  Template(std::string_view source, std::string name);

  // `variables` have strings for keys. The marks of their strings reach the result. `now` is for strftime_now().
  MarkedText render(const Entries& variables, std::time_t now = std::time(nullptr)) const;

 private:
  std::string name_;
  std::shared_ptr<const std::vector<Statement>> body_;
};

}  // namespace treadle::jinja
