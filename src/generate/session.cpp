#include "generate/session.h"

#include <utility>

#include "ops/pointwise.h"

namespace treadle {
namespace {

StateStore store_for(Backend& backend, const Outline& outline, const SessionOptions& options) {
  assert(options.context_length > 0 && options.slots > 0 && options.chunk_tokens > 0 && options.chunk_rows > 0);
  outline.require_positions(options.context_length);
  return {backend, outline, options.slots, options.context_length};
}

}  // namespace

Session::Session(Backend& backend, const Architecture& architecture, Binder binder, const SessionOptions& options)
    : backend_(backend),
      architecture_(architecture),
      binder_(std::move(binder)),
      options_(options),
      compiler_(backend),
      store_(store_for(backend, Outline(architecture), options)),
      chunk_logits_(backend.allocate(f32({bucket_for(options.chunk_rows), architecture.vocab_size()}))),
      last_row_(chunk_logits_.slice(0, {architecture.vocab_size()})),
      chooser_(backend, chunk_logits_, !backend.device_for(kNoLayer).uses_host_memory()) {}

void Session::restore(int32_t slot, const Snapshot& snapshot) {
  require_room(snapshot.length);
  store_.restore(slot, snapshot);
}

void Session::require_room(int64_t tokens) const {
  require(tokens <= options_.context_length, "{} tokens do not fit in a context of {}; raise it with -c", tokens,
          options_.context_length);
}

void Session::check(const Feed& feed) const {
  assert(feed.slot >= 0 && feed.slot < options_.slots && feed.wanted >= 0 && feed.wanted <= std::ssize(feed.tokens));
  require_room(length(feed.slot) + std::ssize(feed.tokens));
  const int64_t vocab_size = architecture_.vocab_size();
  for (const Token token : feed.tokens) {
    require(token >= 0 && token < vocab_size, "the id {} is outside the model's vocabulary of {}", token, vocab_size);
  }
}

Matrix<const float> Session::run(std::span<const Feed> feeds) {
  const int64_t vocab_size = architecture_.vocab_size();
  logits_.clear();
  run_chunks(feeds, [&](int64_t rows) {
    const size_t filled = logits_.size();
    logits_.resize(filled + rows * vocab_size);
    backend_.read_bytes(chunk_logits_, std::as_writable_bytes(std::span(logits_).subspan(filled)));
  });
  return {logits_.data(), std::ssize(logits_) / vocab_size, vocab_size};
}

std::vector<Token> Session::choose(std::span<const Feed> feeds, std::span<const Choice> choices) {
  std::vector<Token> tokens;
  run_chunks(feeds, [&](int64_t rows) {
    assert(std::ssize(tokens) + rows <= std::ssize(choices));
    std::ranges::copy(chooser_.choose(choices.subspan(tokens.size(), rows)), std::back_inserter(tokens));
  });
  return tokens;
}

Token Session::choose_from(std::span<const float> logits, Choice choice) {
  require(std::ssize(logits) == architecture_.vocab_size(),
          "there are {} saved logits, and the model's vocabulary is {}", logits.size(), architecture_.vocab_size());
  last_row_ = chunk_logits_.slice(0, last_row_.type.shape);
  backend_.write(last_row_, logits);
  return chooser_.choose(std::span(&choice, 1)).front();
}

void Session::run_chunks(std::span<const Feed> feeds, const std::function<void(int64_t rows)>& on_logits) {
  for (const Feed& feed : feeds) check(feed);
  Chunk chunk;
  const auto flush = [&] {
    run_chunk(chunk);
    on_logits(std::ssize(std::exchange(chunk, {}).rows));
  };
  for (const Feed& feed : feeds) {
    for (int64_t left = std::ssize(feed.tokens); const Token token : feed.tokens) {
      const auto row = static_cast<int32_t>(chunk.tokens.size());
      if (chunk.sequences.empty() || chunk.sequences.back().slot != feed.slot) {
        chunk.sequences.push_back({.start = row, .position = store_.length(feed.slot), .slot = feed.slot});
      }
      ++chunk.sequences.back().length;
      chunk.tokens.push_back(token);
      if (left-- <= feed.wanted) chunk.rows.push_back(row);
      if (std::ssize(chunk.tokens) == options_.chunk_tokens || std::ssize(chunk.rows) == options_.chunk_rows) flush();
    }
  }
  if (!chunk.tokens.empty()) flush();
}

void Session::run_chunk(const Chunk& chunk) {
  Pass& pass = pass_for(bucket_for(std::ssize(chunk.tokens)), bucket_for(std::ssize(chunk.rows)));
  store_.extend(chunk.sequences);
  pass.batch.write(chunk.tokens, chunk.sequences);
  if (!chunk.rows.empty()) write_padded(backend_, pass.rows, chunk.rows);

  pass.program->run();

  operations_ += pass.program->operations();
  if (chunk.rows.empty()) return;
  last_row_ = chunk_logits_.slice((std::ssize(chunk.rows) - 1) * last_row_.type.size(), last_row_.type.shape);
}

Session::Pass& Session::pass_for(int64_t tokens, int64_t rows) {
  if (const auto found = passes_.find({tokens, rows}); found != passes_.end()) return found->second;
  Pass pass{BatchTensors(backend_, tokens)};
  Graph graph;
  const Bindings bindings{
      .parameter = std::bind_front(binder_, std::ref(graph)),
      .cache = [&](const std::string& name, int64_t /*width*/) { return store_.cache(graph, name); },
      .state = [&](const std::string& name, int64_t /*width*/) { return store_.state(graph, name); }};
  Batch batch = pass.batch.bind(graph);
  batch.page_table = store_.page_table(graph);
  const Prediction prediction = architecture_.forward({graph, bindings}, batch);
  if (rows > 0) {
    pass.rows = backend_.allocate(i32({rows}));
    const Value logits = prediction.logits(graph.tensor(pass.rows));
    store(graph.tensor(chunk_logits_.slice(0, logits.type().shape)), logits);
  }
  pass.program = compiler_.compile(std::move(graph), store_.untouched_bytes());
  return passes_.emplace(std::pair(tokens, rows), std::move(pass)).first->second;
}

}  // namespace treadle
