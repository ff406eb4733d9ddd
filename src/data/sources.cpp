#include "data/sources.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "core/error.h"
#include "data/record_kinds.h"

namespace treadle {
namespace {

namespace fs = std::filesystem;

struct Refusal {
  std::string_view extensions;  // Each between spaces.
  std::string_view reason;
};

constexpr std::array kRefusals = {
    Refusal{" .gz .tgz .zst .xz .bz2 .lz4 .zip .7z .tar ", "is compressed or an archive; unpack it first"},
    Refusal{" .parquet .arrow ", "is Parquet or Arrow, which cannot be read; export it as JSON Lines"},
    Refusal{" .xls .xlsx .ods ", "is a spreadsheet; save it as CSV in UTF-8"},
    Refusal{" .pdf .doc .docx .odt .rtf .epub ", "is a formatted document; export it as plain text"},
};

bool has_extension(const Path& path, std::string_view extensions) {
  std::string extension = path.extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extensions.contains(' ' + extension + ' ');
}

FileFormat format_of(const Path& path) {
  if (has_extension(path, " .bin ")) return FileFormat::kTokenShard;
  if (has_extension(path, " .csv ")) return FileFormat::kCsv;
  if (has_extension(path, " .tsv ")) return FileFormat::kTsv;
  return has_extension(path, " .json .jsonl .ndjson ") ? FileFormat::kJson : FileFormat::kText;
}

// Text in the wrong encoding is not refused here: in a folder it would be skipped, where it should stop the run.
std::optional<std::string_view> why_not_data(const Path& path, std::string_view contents) {
  for (const Refusal& refusal : kRefusals) {
    if (has_extension(path, refusal.extensions)) return refusal.reason;
  }
  if (contents.empty()) return "is empty";
  const bool claims_to_be_data = format_of(path) != FileFormat::kText || has_extension(path, " .txt .md ") ||
                                 contents.starts_with("\xFF\xFE") || contents.starts_with("\xFE\xFF");
  constexpr size_t kSniffedBytes = 8192;
  if (!claims_to_be_data && contents.substr(0, kSniffedBytes).contains('\0')) {
    return "is not UTF-8 text, JSON or a .bin token shard";
  }
  return std::nullopt;
}

enum class FirstRecords : uint8_t { kNeither, kText, kExamples };

FirstRecords look_at_first_records(const SourceFile& source, const SourceOptions& options) {
  constexpr int kRecordsLookedAt = 100;
  TextFile file(source.path);
  const std::unique_ptr<Records> records = open_records(file, source.format, options.text_field);
  FirstRecords found = FirstRecords::kNeither;
  for (int count = 0; count < kRecordsLookedAt; ++count) {
    const std::optional<Record> record = records->next();
    if (!record) break;
    if (is_example(*record, options)) return FirstRecords::kExamples;
    if (record->text) found = FirstRecords::kText;
  }
  return found;
}

class Finder {
 public:
  explicit Finder(Sources& sources) : sources_(sources) {}

  void add_named(const Path& path) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      const auto reason = add_file(path, /*named=*/true);
      require(!reason, "{} {}", path.string(), reason.value_or(""));
      return;
    }
    require(!is_run_folder(path), "{} is a run folder, not data; keep the data in a folder of its own", path.string());
    const size_t files = sources_.files.size();
    const size_t skipped = sources_.skipped.size();
    visited_.clear();
    add_folder(path);
    if (sources_.files.size() > files) return;
    require(sources_.skipped.size() > skipped, "the folder {} has no files to read", path.string());
    const SkippedFile& first = sources_.skipped[skipped];
    fail("the folder {} has no files that can be read: {} {}", path.string(), first.path.string(), first.reason);
  }

 private:
  // The folder that this run will write, or one that an earlier run wrote.
  bool is_run_folder(const Path& folder) const {
    std::error_code error;
    const auto has = [&](const char* name) { return fs::exists(folder / name, error); };
    return fs::equivalent(folder, sources_.options.run_folder, error) ||
           (has("metrics.jsonl") && (has("checkpoint") || has("config.json") || has("tokenizer.json")));
  }

  // Adds the file, or says why not.
  std::optional<std::string_view> add_file(const Path& path, bool named) {
    const MappedFile file(path);
    if (const auto reason = why_not_data(path, file.text())) return reason;
    SourceFile source{path, format_of(path), std::ssize(file.text())};
    if (source.format != FileFormat::kText && source.format != FileFormat::kTokenShard) {
      const FirstRecords found = look_at_first_records(source, sources_.options);
      // Folders of text often have a table that lists them.
      if (found == FirstRecords::kNeither && !named && source.format != FileFormat::kJson) {
        return "is a table with no column of text or of examples; choose one with --text-field";
      }
      source.has_examples = found == FirstRecords::kExamples;
    }
    sources_.files.push_back(std::move(source));
    return std::nullopt;
  }

  void add_folder(const Path& folder) {
    std::error_code error;
    if (!visited_.insert(fs::canonical(folder, error)).second) return;  // A link has led here again.
    std::vector<Path> entries;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      if (!entry->path().filename().string().starts_with('.')) entries.push_back(entry->path());
    }
    require(!error, "cannot read the folder {}: {}", folder.string(), error.message());
    std::ranges::sort(entries);

    for (const Path& entry : entries) {
      if (fs::is_directory(entry, error)) {
        if (!is_run_folder(entry)) add_folder(entry);
      } else if (const auto reason =
                     fs::is_regular_file(entry, error) ? add_file(entry, /*named=*/false) : "is not a regular file") {
        sources_.skipped.push_back({entry, std::string(*reason)});
      }
    }
  }

  Sources& sources_;
  std::set<Path> visited_;
};

}  // namespace

int64_t Sources::bytes() const {
  int64_t total = 0;
  for (const SourceFile& file : files) total += file.bytes;
  return total;
}

int64_t Sources::text_bytes() const {
  int64_t total = 0;
  for (const SourceFile& file : files) total += file.format == FileFormat::kTokenShard ? 0 : file.bytes;
  return total;
}

bool Sources::has_examples() const { return std::ranges::any_of(files, &SourceFile::has_examples); }

Sources find_sources(SourceOptions options) {
  require(!options.paths.empty(), "no data was given; name files or folders with --data");
  Sources sources{.options = std::move(options)};
  Finder finder(sources);
  for (const Path& path : sources.options.paths) finder.add_named(path);
  return sources;
}

}  // namespace treadle
