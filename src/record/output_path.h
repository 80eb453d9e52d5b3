// Turns -o into a new, empty file that no one else has.
#pragma once

#include <functional>
#include <string>

#include "base/error.h"
#include "base/file.h"

namespace timeloom::record {

// Expands %h, %p, %n, %q{VARIABLE} and %%, and drops a .tloom or .nsys-rep suffix. Throws Error.
std::string expand_output_pattern(std::string_view pattern, uint64_t number);

// A new name in the same folder, for what is to take the place of `path`.
std::string hidden_path_beside(const std::string& path);

// For a file that nothing has depended on yet.
Error cannot_write(const std::string& path, int code);

// Until keep(), an old file of that name is untouched, and the destructor removes the new one.
class NewOutput {
 public:
  // Throws Error if the file exists and is not to be overwritten, or cannot be made.
  // A relative name starts from `folder`, if there is one.
  NewOutput(const std::string& given, bool overwrite, const std::string& folder = "");
  // The next of NAME-1, NAME-2 and so on, after the other's NAME.
  struct After {
    const std::string& name;
    bool is_of_rank;
  };
  explicit NewOutput(After other);
  // To take the place of this file.
  struct InPlaceOf {
    const std::string& path;
  };
  explicit NewOutput(InPlaceOf other);
  NewOutput(const NewOutput&) = delete;
  NewOutput& operator=(const NewOutput&) = delete;
  ~NewOutput();

  const std::string& path() const { return path_; }
  // Whether it is one of a folder of ranks.
  bool is_of_rank() const { return is_of_rank_; }
  // The path without its suffix or, for a rank, its folder.
  const std::string& name() const { return name_; }
  const Fd& fd() const { return fd_; }
  // False once it has been removed or replaced.
  bool has_its_name() const;
  void keep();

 private:
  bool create(const std::string& path);
  // False if the name is taken.
  bool create_first_free(const std::function<std::string(uint64_t)>& name_of);
  void create_hidden();

  std::string name_;
  std::string path_;
  std::string created_;
  Fd fd_;
  bool is_of_rank_ = false;
};

}  // namespace timeloom::record
