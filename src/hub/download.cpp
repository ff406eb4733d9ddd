#include "hub/download.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <thread>

#include "core/output_file.h"
#include "core/stopwatch.h"
#include "core/units.h"
#include "hub/checksum.h"

namespace treadle {
namespace {

// A line that says what is fetched, and on a terminal another under it that is redrawn.
class DownloadMeter {
 public:
  DownloadMeter(const Download& job, int64_t first) : size_(job.blob.size), first_(first) {
    show(fmt::format("{} {} ({})\n", first > 0 ? "Resuming" : "Downloading", job.label, format_bytes(size_ - first)));
  }
  ~DownloadMeter() { show(""); }
  DownloadMeter(const DownloadMeter&) = delete;
  DownloadMeter& operator=(const DownloadMeter&) = delete;

  void reach(int64_t done) {
    constexpr double kRedrawSeconds = 0.2;
    const double now = clock_.seconds();
    if (!redraws_ || now < drawn_at_ + kRedrawSeconds || done == first_) return;
    drawn_at_ = now;
    const double rate = (done - first_) / now;
    show(fmt::format("{:3.0f}%  {} of {}  {}/s  {} left", 100.0 * done / size_, format_bytes(done), format_bytes(size_),
                     format_bytes(rate), format_duration((size_ - done) / rate)));
  }

 private:
  void show(const std::string& text) const { std::fputs((redraws_ ? "\r\033[K" + text : text).c_str(), stderr); }

  int64_t size_;
  int64_t first_;
  bool redraws_ = ::isatty(STDERR_FILENO) != 0;
  Stopwatch clock_;
  double drawn_at_ = 0;
};

// Where the file system has no locks, the hash still catches two writers.
void wait_for_lock(const Descriptor& lock, std::string_view label) {
  if (::flock(lock.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  std::fputs(fmt::format("Waiting for another process to download {}\n", label).c_str(), stderr);
  while (::flock(lock.number(), LOCK_EX) != 0 && errno == EINTR) {
  }
}

// Tries again for as long as that gets further, and a few times when it does not.
void append_rest(HubClient& client, const Download& job, const Path& partial) {
  constexpr int kMostFruitlessTries = 3;
  constexpr std::chrono::milliseconds kFirstPause(250);
  const Descriptor file(partial, O_WRONLY | O_CREAT | O_APPEND, "write");
  int64_t done = file_size(partial);
  if (done >= job.blob.size) return;
  const auto room = static_cast<double>(space(partial).available);
  require(room >= job.blob.size - done, "it needs {} more, and {} has {} free", format_bytes(job.blob.size - done),
          partial.parent_path().string(), format_bytes(room));

  DownloadMeter meter(job, done);
  HubClient::Request request = job.request;
  for (int fruitless = 0; done < job.blob.size;) {
    request.first_byte = done;
    try {
      client.get(request, [&](std::string_view bytes) {
        require(std::ssize(bytes) <= job.blob.size - done, "the server sends more than the {} bytes that it announced",
                job.blob.size);
        if (!file.write(bytes)) fail_with_errno("write", partial);
        meter.reach(done += std::ssize(bytes));
      });
      if (done < job.blob.size)
        throw PassingError(fmt::format("the server sends only {} of {} bytes", done, job.blob.size));
    } catch (const PassingError&) {
      fruitless = done > request.first_byte ? 0 : fruitless + 1;
      if (fruitless == kMostFruitlessTries) throw;
      std::this_thread::sleep_for(kFirstPause * fruitless * fruitless);
    }
  }
  if (::fsync(file.number()) != 0) fail_with_errno("write", partial);
}

}  // namespace

void download(HubClient& client, const Download& job) {
  make_folder(job.lock.parent_path());
  make_folder(job.target.parent_path());
  const Descriptor lock(job.lock, O_RDWR | O_CREAT, "lock");
  wait_for_lock(lock, job.label);
  const Path partial = job.target.string() + ".incomplete";
  while (!exists(job.target)) {
    const bool resumed = exists(partial);
    append_rest(client, job, partial);
    if (has_hash(partial, job.blob.hash)) return rename(partial, job.target);
    remove(partial);
    require(resumed, "what arrived does not have the checksum {}", job.blob.hash);  // Or the old part may be at fault.
  }
}

}  // namespace treadle
