// The flags that are about one recording, which `profile` and `start` share.
#pragma once

#include "cli/command_line.h"
#include "record/ending.h"
#include "record/options.h"

namespace timeloom::cli {

// -o and -f.
void add_output_flags(std::vector<Flag>& flags, record::RecordingOptions& options);
// --keep-last, --save-on, --max-saves and --max-size. The second throws Error for those that do not go
// together.
void add_limit_flags(std::vector<Flag>& flags, record::RecordingOptions& options);
void check_limits(const record::RecordingOptions& options);
// --delay, -c and --capture-range-end.
void add_window_flags(std::vector<Flag>& flags, record::CaptureOptions& capture);
// --stats and --export, and what carries them out. That throws Error.
void add_follow_up_flags(std::vector<Flag>& flags, record::RecordingOptions& options);
void follow_up(const record::Ending& ending);

Flag duration_flag(record::CaptureOptions& capture, const char* description);
Flag kill_flag(int& signal);

// Throws Error.
pid_t parse_pid(const std::string& value);

// Those that cannot change once the program runs. They cannot be set.
std::vector<Flag> flags_of_launch();

}  // namespace timeloom::cli
