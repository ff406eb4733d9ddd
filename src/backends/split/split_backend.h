// A backend made of several devices, each of which runs some consecutive layers.
#pragma once

#include "graph/backend.h"

namespace treadle {

struct Share {
  Backend* device;
  int layers;
};

// In the layers' order. A device appears at most once.
using Shares = std::vector<Share>;

// What precedes the layers goes with the first of them, and everything else with the last. A head that is tied to the
// embeddings draws them to its device, so that their lookups cross the border and their table does not.
// The devices must outlive it. Those without a layer are left out.
std::unique_ptr<Backend> make_split_backend(Shares shares, bool tied_head);

}  // namespace treadle
