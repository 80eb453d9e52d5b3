#include "cli/recording_flags.h"

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/export_command.h"

namespace timeloom::cli {
namespace {

using record::CaptureOptions;

constexpr int64_t second = 1'000'000'000;
constexpr uint64_t least_size = 128 << 10;

int kill_signal(const std::string& value) {
  const std::optional<int64_t> number = parse_integer(value);
  if (number && *number >= 1 && *number <= SIGRTMAX) return static_cast<int>(*number);
  if (number) {
    throw wrong_call(text("--kill cannot be {}. A signal's number is from 1 to {}.", *number, SIGRTMAX));
  }
  constexpr std::array signals = {0, SIGTERM, SIGKILL, SIGINT};
  return signals.at(choose("kill", value, {"none", "sigterm", "sigkill", "sigint"}));
}

void set_range_end(CaptureOptions& capture, const std::string& value) {
  enum : uint8_t { none, stop, stop_shutdown, repeat, repeat_shutdown };
  const std::vector<std::string_view> parts = split(value, ':');
  const size_t choice =
      choose("capture-range-end", parts[0], {"none", "stop", "stop-shutdown", "repeat", "repeat-shutdown"});
  const int64_t count = parts.size() == 2 ? parse_integer(parts[1]).value_or(0) : 0;
  if (parts.size() > 1 ? choice < repeat || count < 1 : choice == repeat_shutdown) {
    throw wrong_call(
        text("--capture-range-end cannot be \"{}\". A count goes with repeat[:N] and repeat-shutdown:N, from "
             "1 up.",
             value));
  }
  capture.closes = choice != none;
  capture.max_windows = choice >= repeat ? static_cast<uint64_t>(count) : 1;
  capture.shuts_down = choice == stop_shutdown || choice == repeat_shutdown;
}

Words parse_exports(const std::string& value) {
  Words exports;
  for (const std::string& type : comma_list(lower_case(value))) {
    const bool is_of_nsys_only = type == "hdf" || type == "text" || type.starts_with("arrow") ||
                                 type == "parquetdir" || type == "jsonlines";
    if (is_of_nsys_only) {
      console::warning(text("--export={} is not a type of Timeloom, and is ignored.", type));
    }
    if (is_of_nsys_only || type == "none" || type == "tloom") continue;
    check_export_type(type);
    exports.push_back(type);
  }
  return exports;
}

// A small m is minutes, and a capital one megabytes.
void set_keep_last(record::FlightOptions& flight, const std::string& value) {
  const std::optional<int64_t> time = value.ends_with('M') ? std::nullopt : parse_time(value, second);
  flight.time = std::min(time.value_or(0), trace::time_limit);
  flight.bytes = time ? 0 : parse_size(value).value_or(0);
  if (flight.time >= second / 2 || flight.bytes >= least_size) return;
  throw wrong_call(
      text("--keep-last cannot be \"{}\". Give a time from 0.5s up, such as 30s or 5m, or a size from 128K "
           "up, such as 100M.",
           value));
}

void add_trigger(record::FlightOptions& flight, const std::string& value) {
  const std::string name = lower_case(trim(value));
  if (const size_t sign = value.rfind('>'); sign != std::string::npos) {
    const std::string_view span = trim(std::string_view(value).substr(0, sign));
    const std::string_view length = trim(std::string_view(value).substr(sign + 1));
    const int64_t least = parse_real(length) ? 0 : parse_time(length, 1).value_or(0);
    if (least > 0 && !span.empty()) {
      return flight.slow_spans.push_back({std::string(span), std::min(least, trace::time_limit)});
    }
  }
  for (const auto& [word, number] : {std::pair("usr1", SIGUSR1),
                                     {"usr2", SIGUSR2},
                                     {"hup", SIGHUP},
                                     {"quit", SIGQUIT},
                                     {"alrm", SIGALRM},
                                     {"xcpu", SIGXCPU}}) {
    if (name == text("sig{}", word)) return void(flight.signal = number);
  }
  throw wrong_call(
      text("--save-on cannot be \"{}\". Give a name and a time with its unit, in quotes, as in 'step>200ms', "
           "or one of SIGUSR1, SIGUSR2, SIGHUP, SIGQUIT, SIGALRM and SIGXCPU.",
           value));
}

}  // namespace

void add_output_flags(std::vector<Flag>& flags, record::RecordingOptions& options) {
  flags.push_back(value_flag(
      "output", 'o', "NAME",
      "The file's name, with %h for the host, %p for the pid, %n for the next free number, %q{VAR} for a "
      "variable and %% for a %. The default is report%n. Under a launcher that sets a rank, a name with no "
      "% is a folder with a file for each rank.",
      [&options](const std::string& value) { options.output = value; }));
  flags.push_back(boolean_flag("force-overwrite", 'f', "Replace the file if it exists.", options.overwrite));
}

void add_limit_flags(std::vector<Flag>& flags, record::RecordingOptions& options) {
  record::FlightOptions& flight = options.flight;
  flags.push_back(value_flag("keep-last", 0, "TIME|SIZE",
                             "Be a flight recorder, which holds only the recent past, such as 30s or 100M. "
                             "`timeloom save`, SIGUSR2 or a crash "
                             "saves that as NAME-1.tloom and so on.",
                             [&flight](const std::string& value) { set_keep_last(flight, value); }));
  flags.push_back(value_flag("save-on", 0, "TRIGGER",
                             "Also save it when a range, call or kernel takes too long, as in 'step>200ms', "
                             "or on another signal, such as SIGUSR1. May be repeated.",
                             [&flight](const std::string& value) { add_trigger(flight, value); }));
  flags.push_back(value_flag("max-saves", 0, "N", "How many files crashes and --save-on may make (10).",
                             [&flight](const std::string& value) {
                               const int64_t count = parse_integer(value).value_or(-1);
                               if (count < 0) {
                                 throw wrong_call(
                                     text("--max-saves cannot be \"{}\". Give a number from 0 up.", value));
                               }
                               flight.max_saves = static_cast<uint64_t>(count);
                             }));
  flags.push_back(value_flag(
      "max-size", 0, "SIZE",
      "End the recording before its file is this large, as in 500M. The program runs on.",
      [&options](const std::string& value) {
        options.max_bytes = parse_size(value).value_or(0);
        if (options.max_bytes >= least_size) return;
        throw wrong_call(text("--max-size cannot be \"{}\". Give a size from 128K up, such as 500M.", value));
      }));
}

void check_limits(const record::RecordingOptions& options) {
  const record::FlightOptions& flight = options.flight;
  if (flight.is_on() && options.max_bytes != 0) {
    throw wrong_call(
        "--keep-last and --max-size do not go together. For the last of a size, write --keep-last 100M.");
  }
  if (!flight.is_on() && (!flight.slow_spans.empty() || flight.signal != record::FlightOptions().signal)) {
    throw wrong_call("--save-on is for a flight recorder. Add --keep-last, as in --keep-last 30s.");
  }
}

void add_window_flags(std::vector<Flag>& flags, CaptureOptions& capture) {
  flags.push_back(value_flag(
      "delay", 'y', "SECONDS", "Start recording this much later.",
      [&capture](const std::string& value) { capture.delay = time_value("delay", value, second); }));
  flags.push_back(value_flag(
      "capture-range", 'c', "TRIGGER",
      "Record only while the range of -p is open (nvtx), or from cudaProfilerStart to cudaProfilerStop "
      "(cudaProfilerApi). The default is none.",
      [&capture](const std::string& value) {
        capture.trigger = static_cast<CaptureOptions::Trigger>(
            choose("capture-range", value, {"none", "nvtx", "cudaProfilerApi"}));
      }));
  flags.push_back(
      value_flag("capture-range-end", 0, "WHAT",
                 text("What the range's end does: stop-shutdown stops recording and ends the program, stop "
                      "lets it run, none goes on recording, and repeat[:N] and repeat-shutdown:N take N "
                      "ranges. The default is {}.",
                      capture.shuts_down ? "stop-shutdown" : "stop"),
                 [&capture](const std::string& value) { set_range_end(capture, value); }));
}

void add_follow_up_flags(std::vector<Flag>& flags, record::RecordingOptions& options) {
  flags.push_back(boolean_flag("stats", 0, "Print the summary tables at the end.", options.wants_stats));
  flags.push_back(value_flag(
      "export", 0, "TYPE,...",
      "Also write these at the end, as `timeloom export -t` does: sqlite, perfetto, json and so on.",
      [&options](const std::string& value) { options.exports = parse_exports(value); }));
}

void follow_up(const record::Ending& ending) {
  if (ending.path.empty()) return;
  if (ending.wants_stats) run_stats({"--", ending.path});
  if (!ending.exports.empty()) {
    run_export(
        {"--type", join(ending.exports, ","), ending.overwrite ? "-f=true" : "-f=false", "--", ending.path});
  }
}

Flag duration_flag(CaptureOptions& capture, const char* description) {
  return value_flag("duration", 'd', "SECONDS", description, [&capture](const std::string& value) {
    const int64_t duration = time_value("duration", value, second);
    capture.duration = duration > 0 ? std::optional(duration) : std::nullopt;
  });
}

Flag kill_flag(int& signal) {
  return value_flag(
      "kill", 0, "SIGNAL",
      "How to end the program's processes: sigterm (the default), sigkill, sigint, a number, or none to "
      "leave them running.",
      [&signal](const std::string& value) { signal = kill_signal(value); });
}

pid_t parse_pid(const std::string& value) {
  const int64_t pid = parse_integer(value).value_or(0);
  if (pid > 0 && pid <= INT32_MAX) return static_cast<pid_t>(pid);
  throw wrong_call(
      text("--pid cannot be \"{}\". Give the number of a process, as `pgrep NAME` prints it.", value));
}

}  // namespace timeloom::cli
