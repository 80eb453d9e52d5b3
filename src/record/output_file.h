// Appends to the output from a thread of its own, so that a file system that stalls does not stall the
// draining of rings, and so the program.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace timeloom::record {

class OutputFile {
 public:
  static constexpr size_t max_queued_bytes = size_t{128} << 20;

  // `write` may stand in for a plain write of each piece. It returns 0 or an errno.
  explicit OutputFile(int fd, std::function<int(std::string_view)> write = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Waits only if the queue is full.
  void append(std::string bytes);

  // Waits until all is written. Returns error().
  int flush();

  // 0, or the errno of the write that failed. Nothing is written after that, so the file stays a valid
  // prefix.
  int error();

  // Whether the file no longer has a name.
  bool is_unlinked() const;

 private:
  void run();

  int fd_;
  std::function<int(std::string_view)> write_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::string> queue_;
  size_t queued_bytes_ = 0;
  int error_ = 0;
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace timeloom::record
