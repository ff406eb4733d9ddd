// What holds for adapters on every architecture.
#include <nlohmann/json.hpp>

#include "backends/devices.h"
#include "models/logits.h"
#include "models/outline.h"
#include "models/peft.h"
#include "models/tiny_configs.h"
#include "models/tiny_model.h"
#include "train/finetuning.h"

namespace treadle::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

class AdapterOn : public testing::TestWithParam<TinyConfig> {
 protected:
  AdapterOn() {
    const std::string config = fmt::format(R"({{"vocab_size": 257, {}}})", GetParam().members);
    base.architecture = make_architecture(parse_json(config, "config"), "config");
    base.weights = random_weights(*base.architecture, 1);
    base.source = "base";
  }

  Adapter random_adapter(const TuningRequest& request, std::vector<Token> rows, uint64_t seed) const {
    TuningStart start(base, request);
    if (!rows.empty()) start.add_rows(std::move(rows));
    Adapter adapter{start.frozen->adapter->tuning, random_weights(*start.architecture, seed)};
    std::erase_if(adapter.weights, [&](const auto& entry) { return start.frozen->weights.contains(entry.first); });
    return adapter;
  }

  Floats logits(const Model& model, int64_t step = 40) const {
    Session session(*backend, *model.architecture, bind_weights(model.weights), {40, 1, step, step});
    return feed(session, tokens);
  }

  // Over 30 steps on one batch, as a share of the first loss.
  double loss_left(const TuningRequest& request, double rate) const {
    const TuningStart start(base, request);
    Trainer trainer(*backend, *start.architecture, {40, {OptimizerKind::kAdamW}, {}, start.frozen->weights});
    trainer.parameters().start_from({}, Random(0));
    const TokenBatch batch{tokens, random_tokens(40, 2), {7, 33}};
    const double first = trainer.step({&batch, 1}, 1, rate).loss;
    double last = first;
    for (int64_t step = 2; step <= 30; ++step) last = trainer.step({&batch, 1}, step, rate).loss;
    return last / first;
  }

  std::unique_ptr<Backend> backend = open_device({.device = "cpu", .threads = 1, .precision = Precision::kF32});
  std::vector<Token> tokens = random_tokens(40, 1);
  Model base;
  ScratchFolder folder;
};

TEST_P(AdapterOn, AppliedItEqualsMerged) {
  const Model tuned = adapted(base, random_adapter({.rank = 3, .alpha = 1}, {tokens[3], 256}, 2));
  const Floats expected = logits(merged(tuned));
  EXPECT_THAT(expected, Not(IsClose(logits(base))));
  EXPECT_THAT(logits(tuned), IsClose(expected));
  EXPECT_THAT(logits(tuned, 1), IsClose(expected));
}

TEST_P(AdapterOn, TwoWithScalesEqualMergingEachInTurn) {
  const Adapter first = scaled(random_adapter({.rank = 3}, {tokens[3], 256}, 2), 0.25F);
  const Adapter second = scaled(random_adapter({.rank = 5}, {7, tokens[3]}, 3), -0.125F);
  EXPECT_THAT(logits(adapted(adapted(base, first), second)),
              IsClose(logits(merged(adapted(merged(adapted(base, first)), second)))));
  EXPECT_THAT(logits(adapted(base, scaled(first, 0))), IsClose(logits(base)));
}

TEST_P(AdapterOn, ItComesBackFromItsFolderOnlyOnItsOwnBase) {
  const Model tuned = adapted(base, random_adapter({.rank = 3, .alpha = 1}, {tokens[3], 256}, 2));
  save_adapter_folder(tuned, folder.path());
  EXPECT_THAT(logits(with_adapter(base, folder.path())), IsClose(logits(tuned)));
  Model other = base;
  other.weights = random_weights(*base.architecture, 9);
  EXPECT_THAT([&] { with_adapter(other, folder.path()); }, ThrowsMessage<Error>(HasSubstr("tuned on another model")));
}

TEST_P(AdapterOn, LoraLowersTheLoss) { EXPECT_LT(loss_left({.rank = 4}, 0.02), 0.9); }

TEST_P(AdapterOn, AStateIsTunedWhereThereIsOne) {
  const TuningRequest request{.method = Method::kState};
  if (Outline(*base.architecture).scan_states.empty()) {
    EXPECT_THAT([&] { TuningStart(base, request); }, ThrowsMessage<Error>(HasSubstr("needs a recurrent model")));
    return;
  }
  EXPECT_LT(loss_left(request, 0.3), 0.98);
  const Model tuned = adapted(base, random_adapter(request, {}, 2));
  const Floats expected = logits(tuned);
  EXPECT_THAT(expected, Not(IsClose(logits(base))));
  EXPECT_THAT(logits(tuned, 1), IsClose(expected));
  save_adapter_folder(tuned, folder.path());
  EXPECT_THAT(logits(with_adapter(base, folder.path() / kTunedStateFile)), IsClose(expected));
}

INSTANTIATE_TEST_SUITE_P(, AdapterOn, testing::ValuesIn(tiny_configs()), testing::PrintToStringParamName());

}  // namespace
}  // namespace treadle::test
