// A command's description. --help, the manual page and the completions are all made from it.
#pragma once

#include "cli/command_line.h"

namespace timeloom::cli {

// A command throws this in place of running, so that its flags are defined once, where they take effect.
struct Help : std::exception {
  Help(std::string_view start, std::vector<Flag> all, std::string_view end);

  // What it does and its usage. It ends in the heading of the flags.
  std::string before;
  // Only those that are listed. They cannot be set.
  std::vector<Flag> flags;
  std::string after;
};

// As parse(), with -h and --help, for which it throws the Help.
Words parse_or_help(const Words& words, std::vector<Flag> flags, bool stop_at_word,
                    std::string_view help_start, std::string_view help_end);

// As --help prints it.
std::string help_text(const Help& help);

}  // namespace timeloom::cli
