#include "record/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <chrono>

#include "base/file.h"

namespace timeloom::record {

OutputFile::OutputFile(int fd, std::function<int(std::string_view)> write)
    : fd_(fd), write_(std::move(write)), thread_([this] { run(); }) {}

OutputFile::~OutputFile() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void OutputFile::append(std::string bytes) {
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return queued_bytes_ < max_queued_bytes; });
    queued_bytes_ += bytes.size();
    queue_.push_back(std::move(bytes));
  }
  changed_.notify_all();
}

int OutputFile::flush() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return queued_bytes_ == 0; });
  // A network file system reports a full disk only when a descriptor is closed.
  const int copy = dup(fd_);
  if (copy >= 0 && close(copy) != 0 && error_ == 0) error_ = errno;
  return error_;
}

int OutputFile::error() {
  const std::scoped_lock lock(mutex_);
  return error_;
}

bool OutputFile::is_unlinked() const {
  struct stat status{};
  return fstat(fd_, &status) == 0 && status.st_nlink == 0;
}

void OutputFile::run() {
  // Bounds what the loss of the whole machine takes with it.
  constexpr auto sync_interval = std::chrono::seconds(10);
  auto next_sync = std::chrono::steady_clock::now() + sync_interval;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return !queue_.empty() || is_closing_; });
    if (queue_.empty()) return;
    const std::vector<std::string> taken = std::exchange(queue_, {});
    int error = error_;
    size_t size = 0;
    lock.unlock();
    for (const std::string& bytes : taken) {
      if (error == 0) error = write_ ? write_(bytes) : write_all(fd_, bytes);
      size += bytes.size();
    }
    if (error == 0 && std::chrono::steady_clock::now() > next_sync) {
      if (fdatasync(fd_) != 0 && errno != EINVAL) error = errno;
      next_sync = std::chrono::steady_clock::now() + sync_interval;
    }
    lock.lock();
    error_ = error;
    queued_bytes_ -= size;
    changed_.notify_all();
  }
}

}  // namespace timeloom::record
