// From what a user asked for to a recipe with every choice made, and the data that goes with it.
#pragma once

#include "data/dataset.h"
#include "report/display.h"
#include "train/checkpoint.h"

namespace treadle {

// What is unset is chosen by the rules in defaults.h.
struct Request {
  Settings settings;  // Its sizes, length and learning rate may be zero for unset.
  bool accumulate_given = false;
  bool momentum_given = false;
  bool on_gpu = false;

  std::shared_ptr<const Architecture> architecture;  // If null, one of `family` with about `parameters`.
  std::string family = "llama";
  int64_t parameters = 0;
  bool pretrained = false;        // Training starts from weights that are worth keeping.
  std::vector<Token> end_tokens;  // These two are as in a Recipe.
  std::shared_ptr<const Model> frozen;

  std::shared_ptr<const Tokenizer> tokenizer;  // If null, one of `vocab_size` is learned.
  int64_t vocab_size = 0;
};

// What preparing data needs of its surroundings.
struct Workshop {
  Display& display;
  int threads;
  std::function<void()> check_interrupt;  // Called often. It may throw.

  // The scratch folder is the run's, and no example is longer than the settings' `seq_len`, if that is set.
  DatasetOptions reading(const Sources& sources, const Settings& settings,
                         std::shared_ptr<const Tokenizer> tokenizer) const;
};

struct TrainingData {
  std::shared_ptr<const Dataset> training;
  std::shared_ptr<const Dataset> validation;  // May be null.
  int64_t files = 0;

  uint64_t fingerprint() const;  // Of the tokens of both.
};

struct DataSources {
  Sources training;
  std::optional<Sources> validation;
};

// Finds the files, and tells of those that are not data. A validation file inside a folder of data is not trained on.
DataSources find_data(const Settings& settings, const Workshop& workshop);

// Sets the request's length and tokenizer if they are unset.
void choose_length_and_tokenizer(Request& request, const Sources& sources, double peak_operations,
                                 const Workshop& workshop);
// Makes the other choices, once the data's size in tokens is known.
Recipe choose_recipe(const Request& request, int64_t data_tokens, int64_t longest_example, double peak_operations,
                     Display& display);

// Sets aside the recipe's held-out end, or reads its validation files.
TrainingData split_data(const std::shared_ptr<const Dataset>& whole, const DataSources& sources, const Recipe& recipe,
                        const Workshop& workshop);

}  // namespace treadle
