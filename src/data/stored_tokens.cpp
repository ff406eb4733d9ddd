#include "data/stored_tokens.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>

#include "core/error.h"
#include "data/mapped_pages.h"

namespace treadle {
namespace {

// llm.c's header is 256 int32: a magic number, a version and the count of ids.
constexpr int64_t kHeaderBytes = 1024;
struct HeaderKind {
  uint32_t magic;
  uint32_t version;
  int64_t id_bytes;
};
constexpr std::array kHeaderKinds = {HeaderKind{20240520, 1, 2}, HeaderKind{20240801, 7, 4}};

template <class Number>
Number load(const std::byte* numbers, int64_t index) {
  Number number = 0;
  std::memcpy(&number, numbers + index * sizeof(number), sizeof(number));
  return number;
}

void read_header(const HeaderKind& kind, StoredTokens& shard) {
  const std::span<const std::byte> bytes = shard.file->bytes();
  const std::string name = shard.path;
  require(std::ssize(bytes) >= kHeaderBytes, "{} is truncated inside its header; copy or download it again", name);
  const auto version = load<uint32_t>(bytes.data(), 1);
  require(version == kind.version, "{} is version {} of llm.c's token format, and only version {} can be read", name,
          version, kind.version);
  shard.offset = kHeaderBytes;
  shard.id_bytes = kind.id_bytes;
  shard.count = load<uint32_t>(bytes.data(), 2);
  const int64_t expected = kHeaderBytes + shard.count * shard.id_bytes;
  require(std::ssize(bytes) == expected,
          "{} is truncated or damaged: its {} tokens need {} bytes, and it has {}; copy or download it again", name,
          shard.count, expected, bytes.size());
}

// Small uint32 ids read as uint16 would pass every other check, with a 0 after each token.
bool every_second_id_is_zero(const StoredTokens& shard) {
  constexpr int64_t kEvidence = 64;
  if (shard.count < kEvidence) return false;
  for (int64_t index = 1; index < kEvidence; index += 2) {
    if (load<uint16_t>(shard.file->bytes().data(), index) != 0) return false;
  }
  return true;
}

void measure_bare_ids(StoredTokens& shard) {
  const int64_t bytes = std::ssize(shard.file->bytes());
  const std::string name = shard.path;
  require(bytes % 2 == 0, "{} is truncated or not a token shard: {} bytes cannot be uint16 ids", name, bytes);
  shard.count = bytes / 2;
  require(!every_second_id_is_zero(shard),
          "{} seems to hold ids wider than 16 bits; write them as uint16, or as uint32 after llm.c's header", name);
}

}  // namespace

void StoredTokens::read(int64_t first, std::span<Token> out) const {
  const int64_t begin = offset + first * id_bytes;
  const std::byte* ids = file->bytes().data() + begin;
  for (int64_t index = 0; index < std::ssize(out); ++index) {
    const uint32_t id = id_bytes == 2 ? load<uint16_t>(ids, index) : load<uint32_t>(ids, index);
    const bool is_border = std::ranges::contains(border_ids, id);
    if (!is_border && id >= vocab_size) {
      fail("{}: token {} has the id {}, outside the vocabulary of {}; give the tokenizer that made it with --tokenizer",
           path.string(), first + index + 1, id, vocab_size);
    }
    out[index] = is_border ? kBorder : static_cast<Token>(id);
  }
  release_around(*file, begin, begin + out.size() * id_bytes);
}

StoredTokens open_shard(const Path& path, const Tokenizer& tokenizer) {
  StoredTokens shard{.path = path, .file = std::make_shared<MappedFile>(path), .vocab_size = tokenizer.vocab_size()};
  for (const std::optional<Token> id : {tokenizer.bos(), tokenizer.eos()}) {
    if (id) shard.border_ids.push_back(*id);
  }
  const std::span<const std::byte> bytes = shard.file->bytes();
  const uint32_t magic = bytes.size() < sizeof(uint32_t) ? 0 : load<uint32_t>(bytes.data(), 0);
  if (const auto* kind = std::ranges::find(kHeaderKinds, magic, &HeaderKind::magic); kind != kHeaderKinds.end()) {
    read_header(*kind, shard);
  } else {
    measure_bare_ids(shard);
  }
  return shard;
}

// A border is stored as the first id beyond the vocabulary.
ScratchTokens::ScratchTokens(const Path& folder, int64_t vocab_size)
    : path_(folder / (".tokens-" + std::to_string(std::random_device()()))),
      file_(path_, O_RDWR | O_CREAT | O_EXCL, "write"),
      vocab_size_(vocab_size),
      id_bytes_(vocab_size <= UINT16_MAX ? 2 : 4) {
  ::unlink(path_.c_str());
}

void ScratchTokens::write(std::span<const Token> tokens) {
  std::string bytes(tokens.size() * id_bytes_, '\0');
  for (int64_t index = 0; index < std::ssize(tokens); ++index) {
    const int64_t id = tokens[index] == kBorder ? vocab_size_ : tokens[index];
    for (int64_t byte = 0; byte < id_bytes_; ++byte)
      bytes[index * id_bytes_ + byte] = static_cast<char>(id >> 8 * byte);
  }
  if (!file_.write(bytes)) fail_with_errno("write the tokenized data in", path_.parent_path());
  size_ += std::ssize(tokens);
}

StoredTokens ScratchTokens::map_from(int64_t first) const {
  return {.path = path_,
          .file = std::make_shared<MappedFile>("/dev/fd/" + std::to_string(file_.number())),
          .offset = first * id_bytes_,
          .count = size_ - first,
          .id_bytes = id_bytes_,
          .vocab_size = vocab_size_,
          .border_ids = {static_cast<uint32_t>(vocab_size_)}};
}

}  // namespace treadle
