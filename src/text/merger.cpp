#include "text/merger.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <limits>

#include "core/error.h"

namespace treadle {
namespace {

constexpr Merge kNoMerge{.result = kNoToken};

// In letters. A block's heap and the merges it has looked up stay in the level-1 cache.
constexpr size_t kMergeBlock = 256;
constexpr size_t kFirstOverlap = 8;
constexpr size_t kLongestOverlap = 4 * kLongestPiece;

// Falls as the score rises. Adding zero makes -0 equal to 0.
uint32_t rank_of(float score) {
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);
  return score < 0 ? bits : 0x7FFFFFFF - bits;
}

uint64_t candidate_of(const Merge& merge, int32_t position) {
  return uint64_t{merge.rank} << 32 | static_cast<uint32_t>(position);
}

}  // namespace

// Most searches fail, and those are short only in a sparse table.
MergeTable::MergeTable(const TokenizerRules& rules, const TextIndex& text_pieces)
    : rules_(rules), text_pieces_(text_pieces), slots_(std::bit_ceil(3 * rules.merges.size() + 1), kNoMerge) {
  for (const Merge& merge : rules.merges) slots_[slot_of(merge.left, merge.right)] = merge;
}

// Listing every way to make each piece beforehand would take several times as long as the rest of opening a tokenizer.
Merge MergeTable::find_by_score(Token left, Token right) const {
  const Piece& first = rules_.pieces[left];
  const Piece& second = rules_.pieces[right];
  const size_t size = first.bytes.size() + second.bytes.size();
  if (first.kind != PieceKind::kText || second.kind != PieceKind::kText || size > kLongestPiece) return kNoMerge;
  std::array<char, kLongestPiece> joined;
  std::ranges::copy(second.bytes, std::ranges::copy(first.bytes, joined.begin()).out);
  const Token result = text_pieces_.find({joined.data(), size});
  return result == kNoToken ? kNoMerge : Merge{left, right, result, rank_of(rules_.scores[result])};
}

size_t MergeTable::slot_of(Token left, Token right) const {
  const size_t mask = slots_.size() - 1;
  for (size_t slot = pair_key(left, right) * 0x9E3779B97F4A7C15 >> 32;; ++slot) {
    const Merge& merge = slots_[slot & mask];
    if (merge.result == kNoToken || (merge.left == left && merge.right == right)) return slot & mask;
  }
}

size_t Merger::merge(const MergeTable& table, std::span<Token> word) {
  if (word.size() <= kMergeBlock) {
    merge_at_once(table, word);
  } else if (letters_.assign(word.begin(), word.end()); !merge_in_blocks(table, word)) {
    std::ranges::copy(letters_, word.begin());
    merge_at_once(table, word);
  }
  return static_cast<size_t>(std::remove(word.begin(), word.end(), kNoToken) - word.begin());
}

// Whether a merge ever crosses the border between two tokens depends on those two alone. So each block is merged with
// the letters of the last few tokens before it, and if the first of those comes out the same, all before it stand.
bool Merger::merge_in_blocks(const MergeTable& table, std::span<Token> word) {
  for (size_t done = 0; done < word.size(); done += kMergeBlock) {
    const size_t end = std::min(done + kMergeBlock, word.size());
    size_t start = done;
    for (size_t overlap = kFirstOverlap;; overlap *= 2) {
      start -= std::min(start, overlap);
      while (word[start] == kNoToken) --start;
      if (done - start > kLongestOverlap) return false;
      const Token first = word[start];
      std::ranges::copy(std::span(letters_).subspan(start, end - start), &word[start]);
      merge_at_once(table, word.subspan(start, end - start));
      if (start == 0 || word[start] == first) break;
    }
  }
  return true;
}

void Merger::merge_at_once(const MergeTable& table, std::span<Token> word) {
  require(word.size() <= std::numeric_limits<int32_t>::max(), "a word of {} letters is too long to tokenize",
          word.size());
  const auto size = static_cast<int32_t>(word.size());
  const auto merge_at = [&](int32_t position) {
    if (position < 0 || word[position] == kNoToken || links_[position].next == size) return kNoMerge;
    return table.find(word[position], word[links_[position].next]);
  };
  const auto offer = [&](int32_t position) {
    if (const Merge merge = merge_at(position); merge.result != kNoToken) {
      candidates_.push_back(candidate_of(merge, position));
      std::ranges::push_heap(candidates_, std::greater{});
    }
  };

  links_.resize(word.size());
  for (int32_t position = 0; position < size; ++position) links_[position] = {position - 1, position + 1};
  for (int32_t position = 0; position < size; ++position) offer(position);

  while (!candidates_.empty()) {
    std::ranges::pop_heap(candidates_, std::greater{});
    const uint64_t candidate = candidates_.back();
    candidates_.pop_back();
    const auto position = static_cast<int32_t>(candidate & 0xFFFFFFFF);
    const Merge merge = merge_at(position);
    if (merge.result == kNoToken || candidate_of(merge, position) != candidate) continue;

    Links& links = links_[position];
    word[position] = merge.result;
    word[links.next] = kNoToken;
    links.next = links_[links.next].next;
    if (links.next < size) links_[links.next].previous = position;
    offer(links.previous);
    offer(position);
  }
}

}  // namespace treadle
