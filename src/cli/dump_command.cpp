#include <algorithm>
#include <numeric>
#include <ranges>

#include "cli/output.h"
#include "cli/shared_flags.h"
#include "formats/safetensors.h"
#include "generate/session.h"
#include "models/stored_weights.h"
#include "ops/pointwise.h"
#include "passes/gradients.h"

namespace treadle {
namespace {

std::vector<Token> parse_ids(std::string_view text) {
  std::vector<Token> ids;
  for (const auto id : std::views::split(text, ',')) {
    ids.push_back(parse_integer({id.begin(), id.end()}, kNotNegative, "an id in --ids"));
  }
  require(!ids.empty(), "--ids is empty");
  return ids;
}

HostTensor logits_of(Backend& backend, const Model& model, std::span<const Token> ids, int64_t context, int64_t step) {
  Session session(backend, *model.architecture, bind_weights(model.weights),
                  {.context_length = context, .chunk_tokens = step, .chunk_rows = step});
  const Matrix<const float> logits = session.run({.tokens = ids, .wanted = std::ssize(ids)});
  return HostTensor::from_floats({logits.rows, logits.columns}, {logits.data, logits.data + logits.size()});
}

// The mean loss of predicting each id from those before it, and its gradients. As in training, the parameters are
// tensors and no state is kept.
NamedTensors loss_and_gradients(Backend& backend, const Model& model, std::span<const Token> ids) {
  require_memory(backend, 3 * f32({model.architecture->parameter_count()}).bytes(), "--grads");
  const int64_t count = std::ssize(ids) - 1;
  BatchTensors batch(backend, count);
  batch.write(ids.first(count), std::vector{static_cast<int32_t>(count)});
  const auto upload = [&](const TensorType& type, const auto& values) {
    Tensor tensor = backend.allocate(type);
    backend.write(tensor, values);
    return tensor;
  };

  Graph graph;
  std::vector<Trainable> trainables;
  std::map<std::string, Tensor> gradients;
  const Bindings bindings{[&](const Parameter& parameter) {
    const Value value = graph.tensor(upload(f32(parameter.shape), model.weights.at(parameter.name).to_floats()));
    if (parameter.treatment.rate != 0) {
      trainables.push_back({value, graph.tensor(gradients[parameter.name] = backend.allocate(value.type()))});
    }
    return value;
  }};
  const Prediction prediction = model.architecture->forward({graph, bindings}, batch.bind(graph));
  const Value loss = prediction.losses(graph.tensor(upload(i32({count}), ids.subspan(1))));
  const Value seed = graph.tensor(upload(loss.type(), std::vector<float>(count, 1.0F / count)));
  add_gradients(loss, seed, trainables, Recompute::kNothing);
  const Tensor losses = backend.allocate(loss.type());
  store(graph.tensor(losses), loss);
  BudgetedCompiler(backend).compile(std::move(graph))->run();

  const std::vector<float> values = backend.read(losses);
  const auto mean = static_cast<float>(std::accumulate(values.begin(), values.end(), 0.0) / count);
  NamedTensors results{{"loss", HostTensor::from_floats({}, {mean})}};
  const auto weight = [&](const std::string& name) { return model.weights.at(name); };
  NamedTensors downloaded;
  for (const auto& [name, tensor] : gradients) {
    downloaded[name] = HostTensor::from_floats(tensor.type.shape, backend.read(tensor));
  }
  const auto gradient = [&](const std::string& name) { return downloaded.at(name); };
  for (const StoredTensor& stored : model.layout.tensors) {
    if (!downloaded.contains(stored.parts.front().parameter)) continue;
    results["grad." + stored.name] = stored_gradient(stored, weight, gradient);
  }
  return results;
}

class DumpCommand final : public Command {
 public:
  void declare(Flags& flags) override {
    model_.declare(flags);
    flags.text("--ids", "N,N,...", ids_, "One sequence of token ids").required = true;
    flags.text("-o,--output", "FILE", output_, "The safetensors file to write").required = true;
    flags.integer("--step", step_, kPositive, "Tokens in one pass. Default: all");
    flags.toggle("--grads", with_gradients_, "Also write the loss and each parameter's gradient");
  }

  void run(Invocation& invocation) override {
    const std::vector<Token> ids = parse_ids(ids_);
    require(!with_gradients_ || ids.size() > 1, "--grads needs at least two ids: one to read and one to predict");
    invocation.require_writable(output_);
    const Model model = model_.load();
    Backend& backend = invocation.backend();
    if (!invocation.context_length) invocation.context_length = std::ssize(ids);
    const int64_t context = choose_context(invocation, *model.architecture, std::ssize(ids));
    NamedTensors results{{"logits", logits_of(backend, model, ids, context, std::min(step_, std::ssize(ids)))}};
    if (with_gradients_) results.merge(loss_and_gradients(backend, model, ids));

    std::vector<NamedType> entries;
    for (const auto& [name, tensor] : results) entries.push_back({name, tensor.type});
    write_safetensors(output_, entries, [&](const std::string& name) { return results.at(name); });
    Results().add("output", output_.string()).add("tensors", std::ssize(entries)).print(invocation.json);
  }

 private:
  ModelFlags model_;
  std::string ids_;
  Path output_;
  int64_t step_ = kLargestCount;
  bool with_gradients_ = false;
};

}  // namespace

std::unique_ptr<Command> make_dump_command() { return std::make_unique<DumpCommand>(); }

}  // namespace treadle
