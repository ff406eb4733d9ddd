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

std::set<std::string> files_under(const Path& folder) {
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.insert(entry.path().lexically_relative(folder));
  }
  return files;
}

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
      {fmt::format("/api/models/{}/revision/main", name_), settings_.listing_patience}, [&](std::string_view bytes) {
        require(text.append(bytes).size() <= kLongestListing, "its list of files is too long");
      });
  try {
    const auto listing = nlohmann::json::parse(text);
    commit_ = listing.at("sha").get<std::string>();
    for (const auto& entry : listing.at("siblings")) {
      const auto file = entry.at("rfilename").get<std::string>();
      if (is_safe_file_name(file)) files_.insert(file);
    }
  } catch (const nlohmann::json::exception&) {
    fail("{} did not answer with a list of files", settings_.endpoint);
  }
  require(is_hash(commit_), "{} named a commit that is not a hash", settings_.endpoint);
}

void Repository::list_from_cache() {
  commit_ = kept_commit();
  require(!commit_.empty(), "{}, and the cache {} has no copy", problem_, settings_.cache.string());
  files_ = files_under(snapshot());
}

std::string Repository::kept_commit() const {
  const std::string commit = exists(reference()) ? read_file(reference()) : "";
  return is_hash(commit) && is_directory(snapshot_of(commit)) ? commit : "";
}

HubClient::Request Repository::request_for(const std::string& file, int64_t patience) const {
  return {fmt::format("/{}/resolve/{}/{}", name_, commit_, file), patience};
}

Path Repository::fetch(const std::string& file) {
  Path path = snapshot() / file;
  if (has(file) && exists(path)) return path;
  require(has(file) && problem_.empty(), "it has no {}", file);
  try {
    const Blob blob = client_->describe(request_for(file, settings_.listing_patience));
    download(*client_, {.label = fmt::format("{}/{}", name_, file),
                        .request = request_for(file, settings_.download_patience),
                        .blob = blob,
                        .lock = settings_.cache / ".locks" / folder_.filename() / (blob.hash + ".lock"),
                        .target = blob_path(blob)});
    link(file, blob);
  } catch (const Error& error) {
    fail("cannot download {}: {}", file, error.what());
  }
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
  const std::string old = kept_commit();
  if (old == commit_ || !problem_.empty()) return;
  try {
    // What was fetched for the old commit, and has not changed, stays usable offline.
    for (const std::string& file : old.empty() ? std::set<std::string>() : files_under(snapshot_of(old))) {
      if (!has(file) || exists(snapshot() / file)) continue;
      const Blob blob = client_->describe(request_for(file, settings_.listing_patience));
      if (exists(blob_path(blob))) link(file, blob);
    }
    make_folder(reference().parent_path());
    const Descriptor lock(reference().parent_path(), O_RDONLY, "lock");
    ::flock(lock.number(), LOCK_EX);
    write_file(reference(), commit_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the model can run, even from a read-only cache.
  }
}

}  // namespace treadle
