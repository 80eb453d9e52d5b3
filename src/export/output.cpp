#include "export/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"

namespace timeloom::exports {
namespace {

std::atomic<const char*> being_written = nullptr;

void remove_and_end(int number) {
  if (const char* path = being_written) unlink(path);
  signal(number, SIG_DFL);
  raise(number);
}

void remove_all(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

}  // namespace

bool is_stream(const std::string& path) {
  struct stat status{};
  return path == "-" || path == "/dev/stdout" ||
         (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

bool is_replaceable_folder(const std::string& path) {
  const std::vector<std::string> names = list_folder(path);
  return names.empty() || names == std::vector<std::string>{"traces", "traces.def", "traces.otf2"};
}

Output::Output(std::string path, bool is_folder)
    : path_(std::move(path)), name_(path_ == "-" ? "the standard output" : path_) {
  if (is_stream(path_)) {
    fd_ = Fd(path_ == "-" || path_ == "/dev/stdout" ? dup(STDOUT_FILENO)
                                                    : open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    if (!fd_) fail(errno_text(errno));
    return;
  }
  std::string temporary = text("{}.{}.part", path_, getpid());
  if (!is_folder) fd_ = Fd(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (is_folder ? mkdir(temporary.c_str(), 0777) != 0 : !fd_) fail(errno_text(errno));
  temporary_ = std::move(temporary);
  being_written = temporary_.c_str();
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (signal(number, remove_and_end) == SIG_IGN) signal(number, SIG_IGN);
  }
  signal(SIGXFSZ, SIG_IGN);
  if (!path_.ends_with(".gz")) return;
  gzip_ = std::make_unique<z_stream>();
  if (deflateInit2(gzip_.get(), 3, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

Output::~Output() {
  being_written = nullptr;
  if (gzip_) deflateEnd(gzip_.get());
  if (!temporary_.empty()) remove_all(temporary_);
}

void Output::fail(std::string_view cause) const {
  throw Error(text("cannot write {}: {}. Check the folder and its free space, or choose another with -o.",
                   name_, cause));
}

void Output::flush(bool is_last) {
  const auto put = [this](std::string_view bytes) {
    if (const int code = write_all(fd_.get(), bytes)) fail(errno_text(code));
  };
  if (gzip_) {
    std::string packed(size_t{64} << 10, '\0');
    gzip_->next_in = reinterpret_cast<Bytef*>(buffer_.data());
    gzip_->avail_in = static_cast<uInt>(buffer_.size());
    do {
      gzip_->next_out = reinterpret_cast<Bytef*>(packed.data());
      gzip_->avail_out = static_cast<uInt>(packed.size());
      deflate(gzip_.get(), is_last ? Z_FINISH : Z_NO_FLUSH);
      put({packed.data(), packed.size() - gzip_->avail_out});
    } while (gzip_->avail_out == 0);
  } else {
    put(buffer_);
  }
  buffer_.clear();
}

void Output::commit() {
  console::end_progress();
  flush(true);
  if (temporary_.empty()) return;
  if (!fd_ && (!is_folder(path_) || is_replaceable_folder(path_))) remove_all(path_);
  if (rename(temporary_.c_str(), path_.c_str()) != 0) fail(errno_text(errno));
  being_written = nullptr;
  temporary_.clear();
}

}  // namespace timeloom::exports
