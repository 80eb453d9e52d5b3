// Runs timeloom-cuda-tool, whose probe/cuda/tool/tool.h says what it answers.
#pragma once

#include <functional>

#include "base/file.h"
#include "record/options.h"
#include "trace/diagnostic.h"

namespace timeloom::record {

class CudaTool {
 public:
  // Its fields, and "" for any that it lacks.
  struct Line {
    std::vector<std::string_view> fields;

    std::string_view operator[](size_t place) const { return place < fields.size() ? fields[place] : ""; }
    // For a line that starts with "problem".
    trace::Diagnostic problem() const;
  };
  using Visit = std::function<void(const Line&)>;

  static bool is_installed();

  // It sees the program's variables, and so the program's GPUs. `cupti` may name the library.
  CudaTool(const std::vector<std::string>& arguments, const Options& options, const std::string& cupti = "");
  CudaTool(const CudaTool&) = delete;
  CudaTool& operator=(const CudaTool&) = delete;
  ~CudaTool();

  // The lines that have come. False once there will be no more.
  bool read(const Visit& visit, int wait_ms = 0);

  // Ends its input and reads the rest. Returns what went wrong with the process itself, or "".
  std::string finish(const Visit& visit, int patience_ms);

 private:
  // A child that the job's supervisor does not see, whose own child is the tool.
  pid_t keeper_ = -1;
  Fd input_;
  Fd output_;
  std::string pending_;
};

}  // namespace timeloom::record
