// Fetching one file so that a broken connection, a kill or a second process cannot spoil it.
#pragma once

#include "hub/client.h"

namespace treadle {

struct Download {
  std::string label;  // For the person who waits.
  HubClient::Request request;
  Blob blob;
  Path lock;
  Path target;
};

// Does nothing if the target exists once the lock is held. Otherwise it appends to "<target>.incomplete", which gets
// the target's name when it has the right hash. Progress goes to standard error.
void download(HubClient& client, const Download& job);

}  // namespace treadle
