#include "generate/session.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/arithmetic.h"
#include "ops/paged_cache.h"
#include "ops/pointwise.h"

namespace treadle {

Session::Session(Backend& backend, const Architecture& architecture, Binder binder, const SessionOptions& options)
    : backend_(backend),
      architecture_(architecture),
      binder_(std::move(binder)),
      options_(options),
      compiler_(backend),
      pages_per_slot_(ceil_div(options.context_length, kPageTokens)),
      bytes_per_page_(architecture.cache_bytes_per_token() * kPageTokens) {
  assert(options.context_length > 0 && options.slots > 0 && options.chunk_tokens > 0 && options.chunk_rows > 0);
  const int64_t pages = options.slots * pages_per_slot_;
  int64_t cache_bytes = 0;
  require(pages <= std::numeric_limits<int32_t>::max() / kPageTokens &&
              !__builtin_mul_overflow(pages, bytes_per_page_, &cache_bytes),
          "a context of {} tokens in each of {} sequences is too large", options.context_length, options.slots);
  require_memory(backend, cache_bytes, "the context");
  lengths_.resize(options.slots);
  pages_.resize(pages);
  page_table_ = backend.allocate(i32({options.slots, pages_per_slot_}));
  chunk_logits_ = backend.allocate(f32({bucket_for(options.chunk_rows), architecture.vocab_size()}));
}

void Session::check(const Feed& feed) const {
  assert(feed.slot >= 0 && feed.slot < options_.slots && feed.wanted >= 0 && feed.wanted <= std::ssize(feed.tokens));
  require(std::ssize(feed.tokens) <= room(feed.slot), "{} tokens do not fit in a context of {}; raise it with -c",
          lengths_[feed.slot] + feed.tokens.size(), options_.context_length);
  const int64_t vocab_size = architecture_.vocab_size();
  for (const Token token : feed.tokens) {
    require(token >= 0 && token < vocab_size, "the id {} is outside the model's vocabulary of {}", token, vocab_size);
  }
}

Matrix<const float> Session::run(std::span<const Feed> feeds) {
  for (const Feed& feed : feeds) check(feed);
  logits_.clear();
  Chunk chunk;
  for (const Feed& feed : feeds) {
    for (int64_t left = std::ssize(feed.tokens); const Token token : feed.tokens) {
      const auto row = static_cast<int32_t>(chunk.tokens.size());
      if (chunk.sequences.empty() || chunk.sequences.back().slot != feed.slot) {
        chunk.sequences.push_back({.start = row, .position = lengths_[feed.slot], .slot = feed.slot});
      }
      ++chunk.sequences.back().length;
      chunk.tokens.push_back(token);
      if (left-- <= feed.wanted) chunk.rows.push_back(row);
      if (std::ssize(chunk.tokens) == options_.chunk_tokens || std::ssize(chunk.rows) == options_.chunk_rows) {
        run_chunk(std::exchange(chunk, {}));
      }
    }
  }
  if (!chunk.tokens.empty()) run_chunk(chunk);
  const int64_t vocab_size = architecture_.vocab_size();
  return {logits_.data(), std::ssize(logits_) / vocab_size, vocab_size};
}

void Session::run_chunk(const Chunk& chunk) {
  Pass& pass = pass_for(bucket_for(std::ssize(chunk.tokens)), bucket_for(std::ssize(chunk.rows)));
  bool has_new_pages = false;
  for (const Sequence& sequence : chunk.sequences) has_new_pages |= grow(sequence);
  if (has_new_pages) backend_.write(page_table_, pages_);
  pass.batch.write(chunk.tokens, chunk.sequences);
  if (!chunk.rows.empty()) write_padded(backend_, pass.rows, chunk.rows);

  pass.program->run();

  operations_ += pass.program->operations();
  const size_t first = logits_.size();
  logits_.resize(first + chunk.rows.size() * architecture_.vocab_size());
  backend_.read_bytes(chunk_logits_, std::as_writable_bytes(std::span(logits_).subspan(first)));
}

bool Session::grow(const Sequence& sequence) {
  int32_t& length = lengths_[sequence.slot];
  const int64_t had = ceil_div(length, kPageTokens);
  length += sequence.length;
  const int64_t needs = ceil_div(length, kPageTokens);
  for (int64_t page = had; page < needs; ++page) {
    if (free_pages_.empty()) free_pages_.push_back(touched_pages_++);
    pages_[sequence.slot * pages_per_slot_ + page] = free_pages_.back();
    free_pages_.pop_back();
  }
  return needs > had;
}

void Session::clear(int32_t slot) {
  // Last to first, so that the next sequence gets them in order.
  for (int64_t page = ceil_div(std::exchange(lengths_[slot], 0), kPageTokens); page-- > 0;) {
    free_pages_.push_back(pages_[slot * pages_per_slot_ + page]);
  }
}

Session::Pass& Session::pass_for(int64_t tokens, int64_t rows) {
  if (const auto found = passes_.find({tokens, rows}); found != passes_.end()) return found->second;
  Pass pass{BatchTensors(backend_, tokens)};
  Graph graph;
  const auto cache = [&](const std::string& name, int64_t width) {
    Tensor& tensor = caches_[name];
    if (!tensor.buffer) tensor = backend_.allocate(f32({std::ssize(pages_) * kPageTokens, width}));
    return graph.tensor(tensor);
  };
  const auto state = [&](const std::string& name, int64_t width) {
    Tensor& tensor = states_[name];
    if (!tensor.buffer) tensor = backend_.allocate(f32({options_.slots, width}));
    return graph.tensor(tensor);
  };
  const Bindings bindings{std::bind_front(binder_, std::ref(graph)), cache, state};
  Batch batch = pass.batch.bind(graph);
  batch.page_table = graph.tensor(page_table_);
  const Prediction prediction = architecture_.forward({graph, bindings}, batch);
  if (rows > 0) {
    pass.rows = backend_.allocate(i32({rows}));
    const Value logits = prediction.logits(graph.tensor(pass.rows));
    store(graph.tensor(chunk_logits_.slice(0, logits.type().shape)), logits);
  }
  pass.program = compiler_.compile(std::move(graph), (std::ssize(pages_) - touched_pages_) * bytes_per_page_);
  return passes_.emplace(std::pair(tokens, rows), std::move(pass)).first->second;
}

}  // namespace treadle
