#pragma once

#include <stdexcept>
#include <string>

namespace timeloom {

// The one error type outside the probes. Its message names the file, the cause and the fix.
class Error : public std::runtime_error {
 public:
  // The command line turns these into exit codes.
  enum class Kind { failure, wrong_call, program_not_found, program_not_runnable };

  explicit Error(const std::string& message, Kind kind = Kind::failure)
      : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

inline Error wrong_call(const std::string& message) { return Error(message, Error::Kind::wrong_call); }

}  // namespace timeloom
