#include "hub/repository.h"

#include <fcntl.h>
#include <sys/file.h>

#include <nlohmann/json.hpp>

#include "core/output_file.h"
#include "hub/checksum.h"
#include "hub/download.h"
#include "hub/name.h"

namespace treadle {
namespace {

std::string cache_folder_name(std::string name) { return "models--" + name.replace(name.find('/'), 1, "--"); }

}  // namespace

Repository::Repository(std::string name, HubSettings settings)
    : name_(std::move(name)), settings_(std::move(settings)), folder_(settings_.cache / cache_folder_name(name_)) {
  try {
    list_from_hub();
  } catch (const Error& error) {
    problem_ = error.what();
    list_from_cache();
  }
}

void Repository::list_from_hub() {
  constexpr size_t kLongestListing = 64 << 20;
  require(!settings_.offline, "HF_HUB_OFFLINE is set");
  std::string text;
  client_.emplace(settings_).get(
      {fmt::format("/api/models/{}/revision/main", name_), "?blobs=true", settings_.listing_patience},
      [&](std::string_view bytes) {
        require(text.append(bytes).size() <= kLongestListing, "its list of files is too long");
      });
  try {
    const auto listing = nlohmann::json::parse(text);
    commit_ = listing.at("sha").get<std::string>();
    for (const auto& entry : listing.at("siblings")) {
      const auto file = entry.at("rfilename").get<std::string>();
      const auto lfs = entry.find("lfs");
      const auto& hash = lfs != entry.end() && lfs->is_object() ? lfs->at("sha256") : entry.at("blobId");
      if (is_safe_file_name(file)) files_[file] = {hash.get<std::string>(), entry.at("size").get<int64_t>()};
    }
  } catch (const nlohmann::json::exception&) {
    fail("{} did not answer with a list of files", settings_.endpoint);
  }
  require(is_hash(commit_), "{} named a commit that is not a hash", settings_.endpoint);
}

void Repository::list_from_cache() {
  files_.clear();
  commit_ = exists(reference()) ? read_file(reference()) : "";
  require(is_hash(commit_) && is_directory(snapshot()), "{}, and the cache {} has no copy", problem_,
          settings_.cache.string());
  for (const auto& entry : std::filesystem::recursive_directory_iterator(snapshot())) {
    if (entry.is_regular_file()) files_[entry.path().lexically_relative(snapshot())] = {};
  }
}

std::vector<std::string> Repository::files() const {
  std::vector<std::string> names;
  names.reserve(files_.size());
  for (const auto& entry : files_) names.push_back(entry.first);
  return names;
}

Path Repository::fetch(const std::string& file) {
  require(has(file), "it has no {}", file);
  Path path = snapshot() / file;
  if (exists(path)) return path;
  const Blob& blob = files_.at(file);
  // The Hub hides the hashes of a gated model from those without access.
  require(is_hash(blob.hash) && blob.size >= 0,
          "the Hub lists no checksum for {}; if the model is gated, HF_TOKEN needs access to it", file);
  try {
    download(*client_,
             {.label = fmt::format("{}/{}", name_, file),
              .request = {fmt::format("/{}/resolve/{}/{}", name_, commit_, file), "", settings_.download_patience},
              .size = blob.size,
              .hash = blob.hash,
              .lock = settings_.cache / ".locks" / folder_.filename() / (blob.hash + ".lock"),
              .target = blob_path(blob)});
  } catch (const Error& error) {
    fail("cannot download {}: {}", file, error.what());
  }
  link(file, blob);
  return path;
}

void Repository::link(const std::string& file, const Blob& blob) const {
  const Path path = snapshot() / file;
  make_folder(path.parent_path());
  std::error_code error;
  create_symlink(blob_path(blob).lexically_relative(path.parent_path()), path, error);
  // Some file systems have no links.
  if (error && !exists(path) && !is_symlink(path)) rename(blob_path(blob), path, error);
  require(exists(path), "cannot make {}: {}", path.string(), error.message());
}

void Repository::keep() {
  if (exists(reference()) && read_file(reference()) == commit_) return;
  try {
    // What was fetched for an earlier commit, and has not changed, stays usable offline.
    for (const auto& [file, blob] : files_) {
      if (is_hash(blob.hash) && exists(blob_path(blob))) link(file, blob);
    }
    make_folder(reference().parent_path());
    const Descriptor lock(reference().parent_path(), O_RDONLY, "lock");
    ::flock(lock.number(), LOCK_EX);
    write_file(reference(), commit_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a cache that cannot be written can still be read.
  }
}

}  // namespace treadle
