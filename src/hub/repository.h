// The main branch of a model on the Hub, seen through the cache that huggingface_hub keeps:
//
//     models--OWNER--NAME/refs/main                 holds a commit
//     models--OWNER--NAME/snapshots/COMMIT/FILE     links to a blob
//     models--OWNER--NAME/blobs/HASH
//     .locks/models--OWNER--NAME/HASH.lock
#pragma once

#include <optional>
#include <set>

#include "hub/client.h"

namespace treadle {

class Repository {
 public:
  // Asks the Hub for the list of files. If there is no answer, the repository is what the cache has of it.
  Repository(std::string name, HubSettings settings);

  const std::set<std::string>& files() const { return files_; }
  bool has(const std::string& file) const { return files_.contains(file); }
  // Why the Hub gave no list. Empty if it did.
  const std::string& problem() const { return problem_; }

  Path snapshot() const { return snapshot_of(commit_); }
  // Its path in the snapshot, after downloading it if need be.
  Path fetch(const std::string& file);
  // Makes this the snapshot that is used offline. Until then, an interrupted update leaves the old one in use.
  void keep();
  // Empty if the cache has no snapshot in use.
  std::string kept_commit() const;

 private:
  void list_from_hub();
  void list_from_cache();
  HubClient::Request request_for(const std::string& file, int64_t patience) const;
  Path snapshot_of(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  Path reference() const { return folder_ / "refs/main"; }
  Path blob_path(const Blob& blob) const { return folder_ / "blobs" / blob.hash; }
  void link(const std::string& file, const Blob& blob) const;

  std::string name_;
  HubSettings settings_;
  Path folder_;
  std::optional<HubClient> client_;
  std::string problem_;
  std::string commit_;
  std::set<std::string> files_;
};

}  // namespace treadle
