// One GPU's primary context, and the stream that orders all its copies and runs.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "backends/cuda/api.h"

namespace treadle::cuda {

// Something of the driver's, which must be dropped before its Context.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

class Context {
 public:
  // `id` names the device in errors.
  Context(CUdevice device, std::string id);

  // Calls to the driver act on the calling thread's current context, so every entry into the backend starts with this.
  void make_current() const;
  // `action` completes "failed to".
  void check(CUresult result, std::string_view action) const;

  CUstream stream() const { return stream_.get(); }
  void finish() const;
  // For destructors. A failure lasts, so the next call that checks will report it.
  void finish_quietly() const;

  Owned<CUstream> create_stream() const;
  Owned<CUevent> create_event(CUevent_flags flags = CU_EVENT_DISABLE_TIMING) const;

  // Failures to destroy are ignored: they only repeat an earlier one.
  template <class Handle, class Destroy>
  Owned<Handle> own(Handle handle, Destroy destroy) const {
    return {handle, [context = context_.get(), destroy](Handle owned) {
              api().set_context(context);
              destroy(owned);
            }};
  }

 private:
  std::string id_;
  Owned<CUcontext> context_;
  Owned<CUstream> stream_;
};

}  // namespace treadle::cuda
