// Files of examples, read with a tokenizer of bytes and a small chat template.
#pragma once

#include "data/fixture.h"
#include "data/marked_example.h"
#include "text/rule_tokenizer.h"

namespace treadle::test {

class ExampleTest : public DataTest {
 protected:
  // Each turn is its role's first letter, ':', its text and EOS.
  static constexpr std::string_view kTemplate =
      "{% if tools %}{{ tools | tojson }}{% endif %}"
      "{% for m in messages %}{{ m.role[0] }}:{{ m.content or '' }}"
      "{% for call in m.tool_calls or [] %}{{ call.function.name }}{{ call.function.arguments | tojson }}{% endfor %}"
      "{{ eos_token }}{% endfor %}{% if add_generation_prompt %}a:{% endif %}";

  static std::shared_ptr<const Tokenizer> bytes_with_bos() {
    TokenizerRules rules = byte_tokenizer()->rules();
    rules.adds_bos = true;
    return make_tokenizer(std::move(rules));
  }

  Sources sources(const Path& path) const {
    source_options.paths = {path};
    return find_sources(source_options);
  }
  std::shared_ptr<const Dataset> open(const Path& path) const { return open_dataset(sources(path), options); }
  auto opening(const Path& path) const {
    return [this, path] { open(path); };
  }

  // Each with its targets in brackets, and with '$' for EOS.
  Strings shown(const Dataset& data) const {
    constexpr std::string_view kEnd = "<|endoftext|>";
    Strings texts;
    while (const std::optional<Example> example = data.example(std::ssize(texts))) {
      std::string& text = texts.emplace_back(marked_text(*example, *options.tokenizer, false));
      for (size_t at = text.find(kEnd); at != std::string::npos; at = text.find(kEnd))
        text.replace(at, kEnd.size(), "$");
    }
    return texts;
  }
  Strings shown(std::string_view records, const Path& name = "a.jsonl") const {
    return shown(*open(file(name, records)));
  }

  Strings remarks;
  DatasetOptions options{.tokenizer = byte_tokenizer(),
                         .chat_template = std::string(kTemplate),
                         .scratch_folder = scratch.path(),
                         .tokenizing = {.remark = [this](const std::string& note) { remarks.push_back(note); }}};
};

}  // namespace treadle::test
