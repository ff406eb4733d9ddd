// The distinct words lie end to end in one linked list, and each pair knows where it occurs. A merge visits only its
// own occurrences and adjusts the counts of their neighbours, however long the words are.
#include "text/bpe_trainer.h"

#include <algorithm>
#include <array>
#include <limits>
#include <tuple>

#include "core/error.h"
#include "text/merger.h"
#include "text/rule_tokenizer.h"
#include "text/spelling.h"
#include "text/utf8.h"

namespace treadle {
namespace {

constexpr int64_t kSmallestVocabulary = 257;
// Once all counts are 1, a huge word would grow one piece with every merge, to a total size quadratic in their number.
constexpr size_t kLongestLearnedPiece = 256;

TokenizerRules rules_without_merges() {
  TokenizerRules rules{.splits = {{std::string(kGpt2Pattern)}}};
  add_end_of_text(rules);
  for (int byte = 0; byte < 256; ++byte) rules.pieces.push_back({{static_cast<char>(byte)}, PieceKind::kText});
  // GPT-2 numbers the bytes in the order of their spellings.
  std::ranges::sort(rules.pieces.begin() + 1, rules.pieces.end(), {},
                    [](const Piece& piece) { return spell(piece, Alphabet::kBytes); });
  return rules;
}

class MergeLearner {
 public:
  explicit MergeLearner(TokenizerRules& rules) : rules_(rules) {
    for (Token id = 0; id < std::ssize(rules.pieces); ++id) {
      const Piece& piece = rules.pieces[id];
      if (piece.kind == PieceKind::kText) byte_tokens_[static_cast<uint8_t>(piece.bytes[0])] = id;
    }
  }

  void add_word(std::string_view word, int64_t count) {
    require(symbols_.size() + word.size() <= std::numeric_limits<int32_t>::max(),
            "the text has over 2 GiB of distinct words; learn the tokenizer from a part of it");
    int32_t previous = kNowhere;
    for (const char byte : word) {
      const auto position = static_cast<int32_t>(symbols_.size());
      symbols_.push_back({count, byte_tokens_[static_cast<uint8_t>(byte)], previous, kNowhere});
      if (previous != kNowhere) symbols_[previous].next = position;
      count_pair_at(previous);
      previous = position;
    }
  }

  // Adds a piece and its merge to the rules. False if no pair is left.
  bool learn_merge() {
    for (const auto& [left, right] : fresh_pairs_) enqueue(left, right);
    fresh_pairs_.clear();
    while (!queue_.empty()) {
      std::ranges::pop_heap(queue_, IsWorse{rules_});
      const Candidate best = queue_.back();
      queue_.pop_back();
      if (pairs_.at(pair_key(best.left, best.right)).count == best.count) {
        merge_everywhere(best.left, best.right);
        return true;
      }
      enqueue(best.left, best.right);
    }
    return false;
  }

 private:
  static constexpr int32_t kNowhere = -1;

  struct Symbol {
    int64_t word_count;
    Token token;  // kNoToken once merged into the one before
    int32_t previous;
    int32_t next;
  };

  // A pair occurs anew only during the merge that makes its newer token. Later its count can only fall.
  struct Occurrences {
    int64_t count = 0;
    std::vector<int32_t> positions;  // of the left token, ascending; some are out of date
  };

  // Its count is an upper bound, checked when it reaches the top of the queue.
  struct Candidate {
    int64_t count;
    Token left;
    Token right;
  };

  struct IsWorse {
    const TokenizerRules& rules;

    auto merit(const Candidate& pair) const {
      return std::tie(pair.count, rules.pieces[pair.left].bytes, rules.pieces[pair.right].bytes);
    }
    bool operator()(const Candidate& first, const Candidate& second) const { return merit(first) < merit(second); }
  };

  bool starts_pair(int32_t position) const { return position != kNowhere && symbols_[position].next != kNowhere; }

  void count_pair_at(int32_t position) {
    if (!starts_pair(position)) return;
    const Symbol& left = symbols_[position];
    const Token right = symbols_[left.next].token;
    Occurrences& pair = pairs_[pair_key(left.token, right)];
    if (pair.positions.empty()) fresh_pairs_.emplace_back(left.token, right);
    pair.count += left.word_count;
    pair.positions.push_back(position);
  }

  void discount_pair_at(int32_t position) {
    if (!starts_pair(position)) return;
    const Symbol& left = symbols_[position];
    const auto pair = pairs_.find(pair_key(left.token, symbols_[left.next].token));
    if (pair != pairs_.end()) pair->second.count -= left.word_count;
  }

  // Forgets a pair that can never be merged.
  void enqueue(Token left, Token right) {
    const auto pair = pairs_.find(pair_key(left, right));
    if (pair->second.count == 0 ||
        rules_.pieces[left].bytes.size() + rules_.pieces[right].bytes.size() > kLongestLearnedPiece) {
      pairs_.erase(pair);
      return;
    }
    queue_.push_back({pair->second.count, left, right});
    std::ranges::push_heap(queue_, IsWorse{rules_});
  }

  void merge_everywhere(Token left, Token right) {
    const auto result = static_cast<Token>(rules_.pieces.size());
    rules_.pieces.push_back({rules_.pieces[left].bytes + rules_.pieces[right].bytes, PieceKind::kText});
    rules_.merges.push_back({left, right, result, static_cast<uint32_t>(rules_.merges.size())});

    const auto pair = pairs_.extract(pair_key(left, right));
    for (const int32_t position : pair.mapped().positions) {
      Symbol& symbol = symbols_[position];
      if (symbol.token != left || !starts_pair(position) || symbols_[symbol.next].token != right) continue;
      discount_pair_at(symbol.previous);
      discount_pair_at(symbol.next);
      symbol.token = result;
      symbols_[symbol.next].token = kNoToken;
      symbol.next = symbols_[symbol.next].next;
      if (symbol.next != kNowhere) symbols_[symbol.next].previous = position;
      count_pair_at(symbol.previous);
      count_pair_at(position);
    }
  }

  TokenizerRules& rules_;
  std::array<Token, 256> byte_tokens_{};
  std::vector<Symbol> symbols_;
  std::unordered_map<uint64_t, Occurrences> pairs_;
  std::vector<std::pair<Token, Token>> fresh_pairs_;  // counted, but not yet in the queue
  std::vector<Candidate> queue_;                      // a heap, with one entry for each pair
};

}  // namespace

BpeTrainer::BpeTrainer() : splitter_(rules_without_merges().splits) {}

void BpeTrainer::add(std::string_view document) {
  require_utf8(document, "the text");
  const Splitter::Visitor count = [&](std::string_view word) {
    auto found = word_counts_.find(word);
    if (found == word_counts_.end()) found = word_counts_.emplace(word, 0).first;
    ++found->second;
  };
  for (size_t start = 0; start < document.size();) {
    const size_t end = std::min(document.find(kEndOfText, start), document.size());
    splitter_.for_each_word(document.substr(start, end - start), count);
    start = end + kEndOfText.size();
  }
}

std::shared_ptr<const Tokenizer> BpeTrainer::train(int64_t vocab_size) const {
  require(vocab_size >= kSmallestVocabulary, "a vocabulary of {} is too small: the 256 bytes and {} need {}",
          vocab_size, kEndOfText, kSmallestVocabulary);
  TokenizerRules rules = rules_without_merges();
  MergeLearner learner(rules);
  for (const auto& [word, count] : word_counts_) learner.add_word(word, count);
  while (std::ssize(rules.pieces) < vocab_size) {
    if (!learner.learn_merge()) break;
  }
  return make_tokenizer(std::move(rules));
}

}  // namespace treadle
