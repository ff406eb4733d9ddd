#include <algorithm>
#include <numeric>
#include <ranges>

#include "cli/output.h"
#include "cli/rehearsals.h"
#include "cli/shared_flags.h"
#include "formats/safetensors.h"
#include "generate/session.h"
#include "models/adapter.h"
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

HostTensor logits_of(Backend& backend, const Model& model, std::span<const Token> ids, const SessionOptions& options) {
  Session session(backend, *model.architecture, bind_weights(model.weights), options);
  const Matrix<const float> logits = session.run({.tokens = ids, .wanted = std::ssize(ids)});
  return HostTensor::from_floats({logits.rows, logits.columns}, {logits.data, logits.data + logits.size()});
}

// The mean loss of predicting each id from those before it, and its gradients. As in training, the parameters are
// tensors and no state is kept.
struct GradientPass {
  GradientPass(Backend& backend, const Architecture& architecture, std::span<const Token> ids)
      : parameters(backend, architecture), losses(backend.allocate(f32({std::ssize(ids) - 1}))) {
    const int64_t count = losses.type.size();
    BatchTensors batch(backend, count);
    batch.write(ids.first(count), std::vector{static_cast<int32_t>(count)});
    Graph graph;
    const auto input = [&](const TensorType& type, const auto& values) {
      const Tensor tensor = backend.allocate(type);
      backend.write(tensor, values);
      return graph.tensor(tensor);
    };
    std::vector<Trainable> trainables;
    const Bindings bindings{parameters.trainable_binder(graph, trainables)};
    const Prediction prediction = architecture.forward({graph, bindings}, batch.bind(graph));
    const Value loss = prediction.losses(input(i32({count}), ids.subspan(1)));
    add_gradients(loss, input(loss.type(), std::vector<float>(count, 1.0F / count)), trainables, Recompute::kNothing);
    store(graph.tensor(losses), loss);
    program = BudgetedCompiler(backend).compile(std::move(graph));
  }

  Parameters parameters;
  Tensor losses;
  std::unique_ptr<Program> program;
};

// The weights and their gradients where they live, and a copy of the gradients on the host.
void require_room_for_gradients(const Backend& backend, const Architecture& architecture) {
  const auto bytes = [&](const Backend& device) {
    int64_t total = 0;
    for (const Parameter& parameter : architecture.parameters()) {
      const int copies = (&backend.device_for(parameter.layer) == &device ? 2 : 0) + int{device.uses_host_memory()};
      total += copies * f32(parameter.shape).bytes();
    }
    return total;
  };
  require_memory(backend, bytes, "--grads");
}

NamedTensors loss_and_gradients(Backend& backend, const Model& model, std::span<const Token> ids) {
  require_room_for_gradients(backend, *model.architecture);
  GradientPass pass(backend, *model.architecture, ids);
  pass.parameters.start_from(model.weights, Random(0));
  pass.program->run();

  const std::vector<float> values = backend.read(pass.losses);
  const auto mean = static_cast<float>(std::accumulate(values.begin(), values.end(), 0.0) / std::ssize(values));
  NamedTensors results{{"loss", HostTensor::from_floats({}, {mean})}};
  const auto weight = [&](const std::string& name) { return model.weights.at(name); };
  NamedTensors downloaded;
  for (const auto& [name, tensor] : pass.parameters.gradients().parts) downloaded[name] = download(backend, tensor);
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
    const Model model = with_gradients_ ? merged(model_.load()) : model_.load();
    if (!invocation.context_length) invocation.context_length = std::ssize(ids);
    const int64_t context = choose_context(invocation, *model.architecture, std::ssize(ids));
    const int64_t step = std::min(step_, std::ssize(ids));
    const SessionOptions options{.context_length = context, .chunk_tokens = step, .chunk_rows = step};
    std::vector<Rehearsal> rehearsals = {session_rehearsal(model, options)};
    if (with_gradients_) {
      rehearsals.emplace_back([&](Backend& backend) { const GradientPass pass(backend, *model.architecture, ids); });
    }
    Backend& backend = invocation.place(*model.architecture, std::move(rehearsals));
    NamedTensors results{{"logits", logits_of(backend, model, ids, options)}};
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
