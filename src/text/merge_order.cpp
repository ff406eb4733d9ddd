#include "text/merge_order.h"

#include <algorithm>
#include <tuple>

#include "core/error.h"
#include "text/text_index.h"

namespace treadle {
namespace {

// Every way to make a piece from two others, without ranks.
std::vector<Merge> possible_merges(std::span<const Piece> pieces) {
  const TextIndex ids = index_text_pieces(pieces);
  std::vector<Merge> merges;
  for (Token result = 0; result < std::ssize(pieces); ++result) {
    const std::string_view bytes = pieces[result].bytes;
    for (size_t cut = 1; pieces[result].kind == PieceKind::kText && cut < bytes.size(); ++cut) {
      const Token left = ids.find(bytes.substr(0, cut));
      const Token right = left == kNoToken ? left : ids.find(bytes.substr(cut));
      if (right != kNoToken) merges.push_back({left, right, result});
    }
  }
  return merges;
}

}  // namespace

// Among equal scores the leftmost pair wins. A list cannot say that, and there the longer left piece, listed first, has
// the same effect: a run grows from its left end.
std::vector<Merge> merges_of(const TokenizerRules& rules) {
  if (rules.scores.empty()) return rules.merges;
  std::vector<Merge> merges = possible_merges(rules.pieces);
  std::ranges::sort(merges, std::greater{}, [&](const Merge& merge) {
    return std::tuple(rules.scores[merge.result], rules.pieces[merge.left].bytes.size(),
                      rules.pieces[merge.right].bytes.size(), -merge.result);
  });
  for (uint32_t rank = 0; rank < merges.size(); ++rank) merges[rank].rank = rank;
  return merges;
}

// Counts down from 0 as SentencePiece does: first the products of merges, then the letters. Products whose merges are
// interleaved, as those of runs of spaces are, share a score.
std::vector<float> scores_of(const TokenizerRules& rules) {
  if (!rules.scores.empty()) return rules.scores;
  require(possible_merges(rules.pieces).size() == rules.merges.size(),
          "that format merges any two pieces that make a third, and this tokenizer does not");
  constexpr int64_t kNeverMade = -1;
  std::vector<int64_t> last_rank(rules.pieces.size(), kNeverMade);
  for (const AddedToken& token : rules.added_tokens) last_rank[token.id] = 0;
  for (const Merge& merge : rules.merges) last_rank[merge.result] = merge.rank;

  std::vector<float> scores(rules.pieces.size());
  int64_t place = -1;
  int64_t tied_until = -1;
  for (const Merge& merge : rules.merges) {
    if (merge.rank > tied_until) ++place;
    tied_until = std::max(tied_until, last_rank[merge.result]);
    scores[merge.result] = -static_cast<float>(place);
  }
  for (size_t id = 0; id < scores.size(); ++id) {
    if (last_rank[id] == kNeverMade && rules.pieces[id].kind == PieceKind::kText) {
      scores[id] = -static_cast<float>(++place);
    }
  }
  return scores;
}

}  // namespace treadle
