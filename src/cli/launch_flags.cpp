#include "cli/launch_flags.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/recording_flags.h"

namespace timeloom::cli {
namespace {

// An item with no "=" belongs to the value before it, as in CUDA_VISIBLE_DEVICES=0,1.
void add_variables(record::Options& options, const std::string& value) {
  for (bool is_first = true; const std::string& item : split_escaped(value, ',')) {
    const size_t equals = item.find('=');
    if (equals != std::string::npos && equals > 0) {
      options.variables.emplace_back(item.substr(0, equals), item.substr(equals + 1));
    } else if (is_first) {
      throw wrong_call("--env-var takes NAME=VALUE, or several with commas between.");
    } else {
      options.variables.back().second += "," + item;
    }
    is_first = false;
  }
}

}  // namespace

void add_launch_flags(std::vector<Flag>& flags, record::Options& options) {
  add_output_flags(flags, options);
  flags.push_back(value_flag("env-var", 'e', "A=B,C=D", "Set variables for the program.",
                             [&options](const std::string& value) { add_variables(options, value); }));
  flags.push_back(boolean_flag("inherit-environment", 'n',
                               "With false, the program gets only the variables of -e.",
                               options.inherit_environment));
  flags.push_back(boolean_flag("show-output", 'w', "With false, the program's output is discarded.",
                               options.show_output));
}

void add_duration_flags(std::vector<Flag>& flags, record::Options& options) {
  flags.push_back(
      duration_flag(options.capture, "Stop recording after this long, and end the program as --kill says."));
  flags.push_back(kill_flag(options.kill_signal));
}

}  // namespace timeloom::cli
