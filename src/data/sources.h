// From the paths that a user names to the files that hold the data.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/input_file.h"

namespace treadle {

struct SourceOptions {
  std::vector<Path> paths;                   // Files and folders, read in this order.
  std::string document_separator = "[CLR]";  // Ends a document. Empty for none.
  std::string text_field = "text";           // The field of a record that holds its text.
  Path run_folder;                           // Left out of every folder. It need not exist.
  // Whether a record that has a "text" and also an example's fields is an example. A resumed run needs the same.
  bool prefer_examples = false;
};

enum class FileFormat : uint8_t { kText, kJson, kCsv, kTsv, kTokenShard };

struct SourceFile {
  Path path;
  FileFormat format = FileFormat::kText;
  int64_t bytes = 0;
  bool has_examples = false;  // As far as its first records show.
};

// A file that was found in a folder and is not data.
struct SkippedFile {
  Path path;
  std::string reason;  // Follows the name in a sentence: "is not text".
};

struct Sources {
  SourceOptions options;
  std::vector<SourceFile> files;  // At least one.
  std::vector<SkippedFile> skipped;

  int64_t bytes() const;
  // Without the token shards.
  int64_t text_bytes() const;
  bool has_examples() const;
};

// Looks only at the start of each file, so a fault further in is found by whatever reads it.
Sources find_sources(SourceOptions options);

}  // namespace treadle
