// Owners of descriptors and mappings, and whole reads and writes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace timeloom {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// A shared, writable mapping of a whole file. Empty if the mapping failed.
class Mapping {
 public:
  Mapping() = default;
  explicit Mapping(const Fd& fd);
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  char* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  char* data_ = nullptr;
  size_t size_ = 0;
};

std::string errno_text(int code);

uint64_t file_size(const Fd& fd);

// Returns the bytes read, which are fewer than `size` only at the end of the file or on an error.
size_t read_at(const Fd& fd, uint64_t offset, void* into, size_t size);

// Returns 0, or the errno that stopped the write.
[[nodiscard]] int write_all(int fd, std::string_view bytes);

// At most `limit` bytes from the start of a file, which may be in /proc. Sets errno on failure.
std::optional<std::string> read_file(const std::string& path, size_t limit = size_t{1} << 24);

// The names in a folder, sorted, without "." and "..". Empty if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);

// For what the recorder can do without. The last descriptors are left for the messages of probes.
Fd if_spare(Fd fd);
Fd duplicate(const Fd& fd);
// Raises the limit on descriptors as far as it goes. Children that start later inherit that.
void allow_many_files();
// For reading, and if_spare(). Anything else at the path is not opened, since that could block or have
// effects.
Fd open_regular_file(const std::string& path);

std::string folder_of(const std::string& path);
std::string_view base_name(std::string_view path);
bool exists(const std::string& path);
bool is_folder(const std::string& path);

// $TMPDIR, or /tmp.
std::string temporary_folder();

// A file with no name in the temporary folder. It vanishes with its descriptor, also on a kill.
Fd scratch_file();
// The same with a name, which the caller must remove.
Fd named_scratch_file(std::string& path);
void write_scratch(const Fd& scratch, std::string_view bytes);
void read_scratch(const Fd& scratch, uint64_t offset, void* into, size_t size);

}  // namespace timeloom
