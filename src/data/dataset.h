// The data as training and evaluation see it: running text, or examples of which only some tokens are targets.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/example.h"
#include "core/token_batch.h"
#include "data/sources.h"
#include "text/tokenizer.h"

namespace treadle {

struct DataCounts {
  int64_t examples = 0;       // Documents and records that were kept.
  int64_t tokens = 0;         // Theirs, with the EOS after each document.
  int64_t target_tokens = 0;  // Those that are predicted.
  int64_t dropped = 0;        // Skipped files, and records with no target.
  int64_t cut = 0;            // Of `examples`, those that lost their end to the limit.
  int64_t chats = 0;          // Of `examples`, those that went through the chat template.

  bool operator==(const DataCounts&) const = default;
};

// Windows of at most `seq_len` inputs. Each epoch has every target exactly once. A window depends only on the seed and
// its numbers, so a counter is all that resuming needs.
class TrainingWindows {
 public:
  virtual ~TrainingWindows() = default;

  virtual int64_t windows_per_epoch() const = 0;
  // 0 <= index < windows_per_epoch().
  virtual void append(int64_t epoch, int64_t index, TokenBatch& batch) const = 0;
};

// In order, with every target exactly once. In running text, the EOS after a document is kIgnoredTarget.
class EvaluationWindows {
 public:
  virtual ~EvaluationWindows() = default;

  virtual int64_t size() const = 0;
  // 0 <= index < size().
  virtual void append(int64_t index, TokenBatch& batch) const = 0;
};

// Immutable, and safe to read from several threads. Its parts and windows may outlive it.
class Dataset {
 public:
  struct Split {
    std::shared_ptr<const Dataset> training;
    std::shared_ptr<const Dataset> held_out;  // Null if nothing can be.
  };

  virtual ~Dataset() = default;

  // The number of input tokens. Positive.
  virtual int64_t size() const = 0;
  // These two describe the whole data, also in a part made by split().
  virtual const DataCounts& counts() const = 0;
  virtual uint64_t fingerprint() const = 0;  // Of the tokens, targets and borders, not of the files' names.

  // Sets aside at most `tokens`: the end of running text, or whole records that `seed` picks.
  virtual Split split(int64_t tokens, uint64_t seed) const = 0;

  // Throws if `seq_len` cannot hold the longest example.
  virtual std::unique_ptr<TrainingWindows> training_windows(int64_t seq_len, uint64_t seed, bool shuffle) const = 0;
  // An example that is longer than `seq_len` has a window to itself.
  virtual std::unique_ptr<EvaluationWindows> evaluation_windows(int64_t seq_len) const = 0;

  bool has_examples() const { return longest_example() > 0; }
  // In tokens. Zero for running text.
  virtual int64_t longest_example() const = 0;
  // In the files' order. None past the last, and none for running text.
  virtual std::optional<Example> example(int64_t index) const = 0;
};

struct TokenizeOptions {
  int threads = 1;  // The result does not depend on it.
  // Called on the caller's thread with the bytes read so far, out of Sources::bytes(). It may throw to cancel.
  std::function<void(int64_t)> progress;
  // Told, on the caller's thread, of the first few records that are dropped and the like.
  std::function<void(const std::string&)> remark;
};

struct DatasetOptions {
  std::shared_ptr<const Tokenizer> tokenizer;
  std::optional<std::string> chat_template;  // In Jinja, instead of the tokenizer's.
  // Longer examples are cut. Zero for no limit. Lowering it to longest_example() gives the same data.
  int64_t most_example_tokens = 0;
  Path scratch_folder;  // It must exist. The tokens go into a file there that has no name.
  TokenizeOptions tokenizing;
};

// Throws at the first bad record, naming its file and line, and if there is no target.
std::shared_ptr<const Dataset> open_dataset(const Sources& sources, const DatasetOptions& options);

struct DataSurvey {
  DataCounts counts;
  int64_t size = 0;  // As Dataset's, or for running text about that.
  int64_t longest_example = 0;
  std::optional<Example> first_example;
};

// What open_dataset() would find. Writes nothing, and needs no scratch folder.
DataSurvey survey_dataset(const Sources& sources, const DatasetOptions& options);

// The bytes of text that the targets stand for, which is what bits per byte divides by.
int64_t target_bytes(const TokenBatch& batch, const Tokenizer& tokenizer);

}  // namespace treadle
