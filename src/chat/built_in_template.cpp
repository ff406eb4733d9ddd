// Exports carry these templates to other programs, so they keep to the plainest Jinja.
#include "chat/built_in_template.h"

#include "text/tokenizer_rules.h"

namespace treadle {
namespace {

constexpr std::string_view kToolList = R"({%- if tools -%}
  {{- 'Tools: ' + tools | tojson + '\n\n' -}}
{%- endif -%}
{%- for message in messages -%}
)";

// A blank line ends a turn, so there is none within one.
constexpr std::string_view kWorldContent = R"(  {{- message.role | capitalize + ':' -}}
  {%- for line in (message.content or '').replace('\r\n', '\n').strip().split('\n') if line -%}
    {{- (' ' if loop.first else '\n') + line -}}
  {%- endfor -%}
)";

constexpr std::string_view kPlainContent = R"(  {{- message.role | capitalize + ':\n' -}}
  {{- message.content or '' -}}
)";

constexpr std::string_view kToolCalls = R"(  {%- for call in message.tool_calls or [] -%}
    {%- set function = call.function or call -%}
    {{- '<tool_call>{"name": ' + function.name | tojson + ', "arguments": ' -}}
    {{- function.arguments | tojson + '}</tool_call>' -}}
  {%- endfor -%}
)";

constexpr std::string_view kEosAfterAnswer = R"(  {%- if message.role == 'assistant' -%}
    {{- eos_token -}}
  {%- endif -%}
)";

constexpr std::string_view kBlankLine = R"(  {{- '\n\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}
)";

}  // namespace

std::string built_in_template(const Tokenizer& tokenizer) {
  const bool is_world = tokenizer.rules().takes_longest_pieces;
  std::string source = tokenizer.adds_bos() ? "{{- bos_token -}}\n" : "";
  source.append(kToolList).append(is_world ? kWorldContent : kPlainContent).append(kToolCalls);
  if (!is_world && tokenizer.eos()) source.append(kEosAfterAnswer);
  source.append(kBlankLine).append(is_world ? "  {{- 'Assistant:' -}}\n" : "  {{- 'Assistant:\\n' -}}\n");
  return source.append("{%- endif -%}\n");
}

}  // namespace treadle
