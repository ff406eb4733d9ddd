#include "data/example_stream.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "data/documents.h"
#include "data/example_encoder.h"
#include "data/ordered_jobs.h"
#include "data/reading_progress.h"
#include "data/record_kinds.h"

namespace treadle {
namespace {

constexpr int64_t kMostNamedDrops = 5;

struct RecordOrigin {
  const SourceFile* file = nullptr;
  size_t offset = 0;
  bool is_text = false;  // Then it is a part of a document, as the next two say.
  bool first = true;
  bool last = true;

  std::string place() const { return TextFile(file->path).place(offset); }
};

struct RawRecord {
  RecordOrigin origin;
  std::string content;  // JSON, or text.
};

struct FinishedRecord {
  RecordOrigin origin;
  EncodedRecord encoded;
};

class ExampleReader {
 public:
  using Take = std::function<void(const Example&, int64_t)>;

  ExampleReader(const Sources& sources, const DatasetOptions& options, const Take& take)
      : sources_(sources),
        options_(options.tokenizing),
        take_(take),
        encoder_(options),
        progress_(sources, options_),
        cutter_(cut_rules(sources.options, *options.tokenizer), std::bind_front(&ExampleReader::add_text, this)),
        jobs_(options_.threads, std::bind_front(&ExampleReader::encode, this), [this](const auto& records) {
          for (const FinishedRecord& record : records) keep(record);
        }) {}

  DataCounts read() {
    for (const SourceFile& file : sources_.files) {
      require(file.format != FileFormat::kTokenShard,
              "{} is a token shard, which cannot be mixed with chats or prompts; train on one kind at a time",
              file.path.string());
      file_ = &file;
      if (file.has_examples) {
        read_records();
      } else {
        counts_.dropped += read_documents(file, sources_.options, file.bytes, cutter_,
                                          [&](int64_t offset) { progress_.reach(offset); });
      }
      progress_.finish(file);
    }
    jobs_.flush();
    require(counts_.examples > 0, "no example is left to train on or to score; {}", first_drop_);
    if (drops_ > kMostNamedDrops) remark(fmt::format("Dropped {} more records", drops_ - kMostNamedDrops));
    counts_.dropped += drops_ + std::ssize(sources_.skipped);
    return counts_;
  }

 private:
  void read_records() {
    TextFile file(file_->path);
    const std::unique_ptr<Records> records = open_records(file, file_->format, sources_.options.text_field);
    while (const std::optional<Record> record = next_of(*records)) {
      progress_.reach(static_cast<int64_t>(file.position()));
      if (record->text && !is_example(*record, sources_.options)) {
        cutter_.add(*record->text);
        if (!cutter_.finish()) jobs_.add({{file_, record->offset}}, 0);
      } else {
        std::string json = records->json();
        const size_t bytes = json.size();
        jobs_.add({{file_, record->offset}, std::move(json)}, bytes);
      }
    }
  }

  // The first fault in the file is the one that is named, though a thread may not have come to it yet.
  std::optional<Record> next_of(Records& records) {
    try {
      return records.next();
    } catch (const Error&) {
      jobs_.flush();
      throw;
    }
  }

  void add_text(const DocumentPart& part) {
    if (!std::exchange(has_text_, true)) {
      remark(fmt::format("{} has plain text, all of which is a target, beside the examples", file_->path.string()));
    }
    jobs_.add({{.file = file_, .is_text = true, .first = part.first, .last = part.last}, std::string(part.text)},
              part.text.size());
  }

  // On any thread.
  std::vector<FinishedRecord> encode(const std::vector<RawRecord>& records) const {
    std::vector<FinishedRecord> finished;
    for (const auto& [origin, content] : records) {
      try {
        finished.push_back({origin, origin.is_text    ? encoder_.encode_text({content, origin.first, origin.last})
                                    : content.empty() ? EncodedRecord{.why_dropped = "is empty"}
                                                      : encoder_.encode_record(content)});
      } catch (const Error& error) {
        fail("{}: {}", origin.place(), error.what());
      }
    }
    return finished;
  }

  void keep(const FinishedRecord& record) {
    const EncodedRecord& encoded = record.encoded;
    if (!encoded.why_dropped.empty()) return drop(record.origin, encoded.why_dropped);
    if (encoded.examples.empty()) return;
    counts_.examples += record.origin.first ? 1 : 0;
    counts_.cut += encoded.is_cut ? 1 : 0;
    counts_.chats += encoded.is_chat ? 1 : 0;
    for (const Example& example : encoded.examples) {
      counts_.tokens += std::ssize(example.tokens);
      counts_.target_tokens += std::ranges::count(example.trained, true);
      take_(example, counts_.examples - 1);
    }
  }

  void drop(const RecordOrigin& origin, std::string_view reason) {
    if (++drops_ > kMostNamedDrops) return;
    const std::string note = fmt::format("{}: the record {}", origin.place(), reason);
    if (drops_ == 1) first_drop_ = note;
    remark("Dropped " + note);
  }

  void remark(const std::string& note) const {
    if (options_.remark) options_.remark(note);
  }

  const Sources& sources_;
  const TokenizeOptions& options_;
  const Take& take_;
  ExampleEncoder encoder_;
  ReadingProgress progress_;
  DocumentCutter cutter_;

  const SourceFile* file_ = nullptr;  // That is being read.
  DataCounts counts_;
  int64_t drops_ = 0;
  std::string first_drop_;
  bool has_text_ = false;
  OrderedJobs<RawRecord, std::vector<FinishedRecord>> jobs_;  // Last, as its threads use the rest.
};

}  // namespace

DataCounts read_examples(const Sources& sources, const DatasetOptions& options,
                         const std::function<void(const Example&, int64_t record)>& take) {
  return ExampleReader(sources, options, take).read();
}

}  // namespace treadle
