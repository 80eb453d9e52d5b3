#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/format.h"

namespace timeloom {
namespace {

Error scratch_error(int code) {
  return Error(
      text("cannot write a temporary file in {}: {}. Set TMPDIR to a writable folder with free space.",
           temporary_folder(), errno_text(code)));
}

}  // namespace

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

Mapping::Mapping(const Fd& fd) {
  const uint64_t size = file_size(fd);
  void* data = size > 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0) : MAP_FAILED;
  if (data == MAP_FAILED) return;
  data_ = static_cast<char*>(data);
  size_ = size;
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

std::string errno_text(int code) { return std::generic_category().message(code); }

uint64_t file_size(const Fd& fd) {
  struct stat status{};
  return fstat(fd.get(), &status) == 0 ? static_cast<uint64_t>(status.st_size) : 0;
}

size_t read_at(const Fd& fd, uint64_t offset, void* into, size_t size) {
  size_t done = 0;
  while (done < size) {
    const ssize_t got =
        pread(fd.get(), static_cast<char*>(into) + done, size - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) break;
    done += static_cast<size_t>(got);
  }
  return done;
}

int write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return errno;
    bytes.remove_prefix(static_cast<size_t>(written));
  }
  return 0;
}

std::optional<std::string> read_file(const std::string& path, size_t limit) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return std::nullopt;
  std::string content;
  std::array<char, 4096> chunk{};
  while (content.size() < limit) {
    const ssize_t got = read(fd.get(), chunk.data(), std::min(chunk.size(), limit - content.size()));
    if (got < 0) return std::nullopt;
    if (got == 0) break;
    content.append(chunk.data(), static_cast<size_t>(got));
  }
  return content;
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) return names;
  while (const dirent* entry = readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

Fd if_spare(Fd fd) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t reserved = std::clamp<rlim_t>(limit.rlim_cur * 3 / 8, 12, 16);
  if (!fd || static_cast<rlim_t>(fd.get()) + reserved < limit.rlim_cur) return fd;
  fd = Fd();
  errno = EMFILE;
  return {};
}

Fd duplicate(const Fd& fd) { return Fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0)); }

void allow_many_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Fd open_regular_file(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return if_spare(Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

bool exists(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

bool is_folder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::string temporary_folder() {
  const char* folder = getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

Fd named_scratch_file(std::string& path) {
  path = temporary_folder() + "/timeloom-XXXXXX";
  Fd fd(mkostemp(path.data(), O_CLOEXEC));
  if (!fd) throw scratch_error(errno);
  return fd;
}

Fd scratch_file() {
  std::string path;
  Fd fd = named_scratch_file(path);
  unlink(path.c_str());
  return fd;
}

void write_scratch(const Fd& scratch, std::string_view bytes) {
  if (const int code = write_all(scratch.get(), bytes)) throw scratch_error(code);
}

void read_scratch(const Fd& scratch, uint64_t offset, void* into, size_t size) {
  if (read_at(scratch, offset, into, size) != size) {
    throw Error("cannot read back a temporary file. Set TMPDIR to a folder on a sound disk.");
  }
}

}  // namespace timeloom
