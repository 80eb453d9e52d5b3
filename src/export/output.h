// The file or folder of an export. It has another name until commit(), and a failure or Ctrl-C removes it.
#pragma once

#include <memory>
#include <string>

#include "base/file.h"

struct z_stream_s;

namespace timeloom::exports {

// "-", a pipe or a device, which is written in place.
bool is_stream(const std::string& path);
// Whether it is empty or holds nothing but an OTF2 archive of ours.
bool is_replaceable_folder(const std::string& path);

class Output {
 public:
  // A name that ends in .gz is compressed. These all throw Error.
  Output(std::string path, bool is_folder);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  const std::string& name() const { return name_; }
  // For a library that writes by itself.
  const std::string& temporary_path() const { return temporary_; }
  [[noreturn]] void fail(std::string_view cause) const;

  // For appending to. It may be emptied by any call.
  std::string& buffer() {
    if (buffer_.size() >= size_t{256} << 10) flush(false);
    return buffer_;
  }
  void write(std::string_view bytes) { buffer() += bytes; }

  void commit();

 private:
  void flush(bool is_last);

  std::string path_;
  std::string name_;
  std::string temporary_;
  Fd fd_;
  std::string buffer_;
  std::unique_ptr<z_stream_s> gzip_;
};

}  // namespace timeloom::exports
