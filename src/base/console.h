// Messages for the user. All go to stderr, with control characters escaped, and none is said twice.
#pragma once

#include <cstdint>
#include <string_view>

namespace timeloom::console {

// Silences notices and progress. Warnings and errors always show.
void set_quiet(bool quiet);

void notice(std::string_view message);
void warning(std::string_view message);
void error(std::string_view message);

// Shows a line that updates in place, on a terminal, once the program has run for a second.
void progress(std::string_view what, uint64_t done, uint64_t total);
void end_progress();

}  // namespace timeloom::console
