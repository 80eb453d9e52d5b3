// Where a table goes: the console, a file, or the input of a command.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/file.h"

namespace timeloom::report {

// Throws Error if the file exists and may not be replaced, or its folder is not writable.
void check_output_file(const std::string& path, bool overwrite);

class Destination {
 public:
  static Destination console();
  // Written under another name, and renamed by close(), so a failure leaves no half table.
  static Destination file(const std::string& path);
  // Split at spaces, and run with no shell.
  static Destination command(const std::string& line);

  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination();

  // These throw Error.
  void write(std::string_view bytes);
  void flush();
  void close();

 private:
  Destination(std::string name, Fd fd, std::string temporary, pid_t child)
      : name_(std::move(name)), fd_(std::move(fd)), temporary_(std::move(temporary)), child_(child) {}

  std::string name_;
  Fd fd_;  // none for the console
  std::string temporary_;
  pid_t child_;
  std::string buffer_;
};

}  // namespace timeloom::report
