// The registry of commands.
#pragma once

#include <span>

#include "cli/help.h"

namespace timeloom::cli {

// Each returns its exit code, or throws Error.
int run_profile(const Words& words);
int run_launch(const Words& words);
int run_start(const Words& words);
int run_stop(const Words& words);
int run_save(const Words& words);
int run_cancel(const Words& words);
int run_shutdown(const Words& words);
int run_sessions(const Words& words);
int run_where(const Words& words);
int run_stats(const Words& words);
int run_analyze(const Words& words);
int run_whatif(const Words& words);
int run_diff(const Words& words);
int run_view(const Words& words);
int run_query(const Words& words);
int run_export(const Words& words);
int run_instrument(const Words& words);
int run_causal(const Words& words);
int run_status(const Words& words);
int run_manual(const Words& words);

struct Command {
  const char* name;
  const char* summary;
  int (*run)(const Words&);
  // One that passes a program's exit code on keeps its own failures apart from that.
  bool wraps_program = false;
};

std::span<const Command> all_commands();

// Everything after the program's name. Returns the exit code.
int run(const Words& words);

// To stdout.
void print(std::string_view text);

}  // namespace timeloom::cli
