// The two ends of a model, where token ids go in and are predicted.
#include <fmt/format.h>

#include <cmath>

#include "backends/selftest/table.h"
#include "ops/embedding.h"
#include "ops/head_loss.h"
#include "ops/pointwise.h"

namespace treadle::cases {
namespace {

struct Sizes {
  int64_t tokens;
  int32_t vocabulary;
  int64_t width;

  Shape activations() const { return {tokens, width}; }
  Shape words() const { return {vocabulary, width}; }
  Fill for_unit_logits() const { return normal(1 / std::sqrt(static_cast<float>(width))); }
  // Both -1 and `vocabulary` lie outside the vocabulary.
  Value ids_with_outsiders(Builder& builder) const { return builder.ids(tokens, -1, vocabulary); }
  Value ids(Builder& builder) const { return builder.ids(tokens, 0, vocabulary - 1); }

  std::string name(std::string_view kind) const { return fmt::format("{}/{}x{}x{}", kind, tokens, vocabulary, width); }
};

void add_embeddings(Table& table) {
  // The last three are for a sort by id: with runs of hundreds, with ids of two digits, and with hundreds of chunks.
  for (const Sizes s : {Sizes{3, 1, 1}, Sizes{100, 5, 33}, Sizes{13, 257, 130}, Sizes{1100, 40, 7}, Sizes{1100, 1, 132},
                        Sizes{600, 700, 4}, Sizes{66000, 15, 1}}) {
    table.push_back({s.name("embedding/plain"), [s](Builder& builder) {
                       const Value words = builder.parameter(s.words());
                       builder.result(embedding(words, s.ids_with_outsiders(builder)));
                     }});
  }
  const Sizes s{49, 17, 35};
  for (const DType dtype : kConstantTypes) {
    table.push_back({s.name(fmt::format("embedding/{}", format_as(dtype))), [s, dtype](Builder& builder) {
                       const Value words = builder.constant(s.words(), dtype);
                       builder.result(embedding(words, s.ids_with_outsiders(builder)));
                     }});
  }
  table.push_back({s.name("embedding/temporary"), [s](Builder& builder) {
                     const Value words = sigmoid(builder.parameter(s.words()));
                     builder.result(embedding(words, builder.ids(s.tokens, -1, 5)));
                   }});
}

void add_plain_loss(Builder& builder, const Sizes& s, Value targets) {
  const Value x = builder.parameter(s.activations());
  // With one word to choose from, the loss is zero.
  builder.result(head_loss(x, builder.parameter(s.words(), s.for_unit_logits()), targets), {.at_least = 1});
}

void add_loss_sizes(Table& table) {
  for (const Sizes s : {Sizes{7, 1, 9}, Sizes{1, 5, 16}, Sizes{49, 257, 33}, Sizes{13, 1000, 65}, Sizes{7, 4500, 17},
                        Sizes{1100, 70, 3}, Sizes{5, 33, 1025}}) {
    table.push_back({s.name("head_loss/plain"), [s](Builder& builder) { add_plain_loss(builder, s, s.ids(builder)); }});
  }
}

void add_skipped_tokens(Table& table) {
  const Sizes s{100, 5, 19};
  table.push_back({s.name("head_loss/ignored"),
                   [s](Builder& builder) { add_plain_loss(builder, s, s.ids_with_outsiders(builder)); }});
  table.push_back({s.name("head_loss/all_ignored"),
                   [s](Builder& builder) { add_plain_loss(builder, s, builder.ids(s.tokens, -1, -1)); }});
  table.push_back({s.name("head_loss/zero_seeds"), [s](Builder& builder) {
                     add_plain_loss(builder, s, s.ids(builder));
                     builder.set_seed([](int64_t, float draw) { return draw < 0 ? 0 : draw; });
                   }});
}

void add_heads(Table& table) {
  const Sizes s{13, 257, 19};
  for (const DType dtype : kConstantTypes) {
    table.push_back({s.name(fmt::format("head_loss/{}", format_as(dtype))), [s, dtype](Builder& builder) {
                       const Value x = builder.parameter(s.activations());
                       const Value head = builder.constant(s.words(), dtype, s.for_unit_logits());
                       builder.result(head_loss(x, head, s.ids(builder)));
                     }});
  }
  table.push_back({s.name("head_loss/tied"), [s](Builder& builder) {
                     const Value words = builder.parameter(s.words(), normal(0.4));
                     const Value x = embedding(words, s.ids(builder));
                     builder.result(head_loss(x, words, s.ids(builder)));
                   }});
  const Sizes large{200, 1301, 68};  // Enough for a vendor's library.
  table.push_back({large.name("head_loss/large"), [large](Builder& builder) {
                     const Value x = builder.parameter(large.activations());
                     const Value head = builder.parameter(large.words(), large.for_unit_logits());
                     builder.result(head_loss(x, head, large.ids_with_outsiders(builder)));
                   }});
  // Logits past 88 overflow a float32 exponential. The operands are exact in bf16, where rounding them would change
  // the probabilities by tenths.
  const auto large_logits = [s](Builder& builder) {
    const Value x = builder.parameter(s.activations(), on_grid(3, 0.25));
    const Value head = builder.parameter(s.words(), on_grid(3, 0.25));
    builder.result(head_loss(x, head, s.ids(builder)));
  };
  table.push_back({s.name("head_loss/large_logits"), large_logits, 4});
}

void add_loss_forms(Table& table) {
  struct Form {
    std::string name;
    HeadLoss op;
    bool bias;
  };
  for (const Form& form :
       {Form{"bias", {}, true}, Form{"soft_cap", {.soft_cap = 1.5}, false},
        Form{"soft_cap_bias", {.soft_cap = 30}, true}, Form{"squared_error", {.loss = Loss::kSquaredError}, true}}) {
    for (const Sizes s : {Sizes{13, 5, 65}, Sizes{49, 601, 33}, Sizes{1100, 19, 3}}) {
      table.push_back({s.name("head_loss/" + form.name), [s, form](Builder& builder) {
                         const Value x = builder.parameter(s.activations());
                         const Value head = builder.parameter(s.words(), s.for_unit_logits());
                         const Value bias = form.bias ? builder.parameter({s.vocabulary}) : Value{};
                         builder.result(head_loss(x, head, s.ids_with_outsiders(builder), bias, form.op));
                       }});
    }
  }
}

}  // namespace

void add_vocabulary_cases(Table& table) {
  add_embeddings(table);
  add_loss_sizes(table);
  add_skipped_tokens(table);
  add_heads(table);
  add_loss_forms(table);
}

}  // namespace treadle::cases
