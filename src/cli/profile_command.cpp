#include <algorithm>
#include <array>
#include <bit>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/number_set.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/cpu_flags.h"
#include "cli/function_flags.h"
#include "cli/gpu_flags.h"
#include "cli/launch_flags.h"
#include "cli/nsys_flags.h"
#include "cli/reading.h"
#include "cli/recording_flags.h"
#include "instrument/starter.h"
#include "record/gpu/gpu_status.h"
#include "record/parallel/openmp_runtime.h"
#include "record/parallel/ranks.h"
#include "record/profile.h"
#include "record/program_file.h"
#include "record/session/address.h"
#include "record/sources.h"
#include "trace/standard_types.h"

namespace timeloom::cli {
namespace {

using record::CaptureOptions;

constexpr std::string_view help_start =
    R"(Runs a program and records it, with every process that it starts, into NAME.tloom.
The file is written as the program runs, and opens whatever happens to either.

Usage: timeloom profile [flags] [--] PROGRAM [ARGUMENTS]
       timeloom profile [flags] --pid PID

Flags:
)";

constexpr std::string_view help_end = R"(
A flag without a value is a boolean, which also takes true or false. Other flags of `nsys profile`
get a warning and are ignored.

The exit code is the program's, or 128 plus its signal; 0 if Timeloom ended it on purpose; 125 if
Timeloom failed or was called wrongly; 126 or 127 if the program could not start.

Examples:
  timeloom profile -o run --trace=cuda,nvtx --stats=true python3 train.py
  timeloom profile -f -o run --trace=nvtx,osrt --stats=true python3 app.py
  timeloom profile -o run --export=sqlite,flamegraph make -j8
  timeloom profile -o run --instrument '^solver::' --stats=true ./app
  timeloom profile --delay 30 --duration 10 --kill none ./server
  timeloom profile -o box --keep-last 30s --save-on 'request>200ms' ./server
  timeloom profile -o now --pid 1234 --duration 10
  timeloom profile -c nvtx -p step --capture-range-end repeat:3 ./train
  mpirun -n 8 timeloom profile -t mpi,openmp -o run ./app      (writes run/rank-0.tloom and so on)
)";

constexpr std::string_view launch_help_start =
    R"(Runs a program with the probes dormant, which costs next to nothing. `timeloom start` and `timeloom stop`,
or the program itself, then take any number of recordings. It stays until the program ends.

Usage: timeloom launch [flags] [--] PROGRAM [ARGUMENTS]

Flags:
)";

constexpr std::string_view launch_help_end = R"(
-o, --keep-last and --max-size serve the recordings that name none of their own. The exit code is as for `profile`.

Examples:
  timeloom launch --session-new web ./server &
  timeloom start --session web -o slow
  timeloom stop --session web
  timeloom shutdown --session web
)";

size_t ring_size(const std::string& value) {
  const uint64_t size = parse_size(value).value_or(0);
  if (size < 4096 || size > 1 << 30) {
    throw wrong_call(text("--ring-size cannot be \"{}\". Give a size from 4K to 1024M.", value));
  }
  return std::bit_ceil(size);
}

class ProfileCall {
 public:
  explicit ProfileCall(bool is_launch) : is_launch_(is_launch) {
    options_.sources = record::default_sources();
    options_.starts_later = is_launch;
    add_flags();
    add_session_flags();
    add_capture_flags();
    cpu_flags_.add_to(flags_);
    add_gpu_flags(flags_, options_);
    add_function_flags();
    add_inactive_flags(flags_, ignored_);
  }

  const std::vector<Flag>& flags() const { return flags_; }

  int run(const Words& words) {
    parse_all(words);
    options_.functions.choice = function_flags_.settle();
    if (is_dry_run_ && !options_.command.empty()) return dry_run();
    if (!options_.pids.empty()) record::prepare_attach(options_);
    check();
    const record::Outcome outcome =
        options_.pids.empty() ? record::profile(options_) : record::attach(options_);
    if (!outcome.ending) return outcome.exit_code;
    try {
      follow_up(*outcome.ending);
    } catch (const Error& error) {
      // The program's own failure matters more.
      if (outcome.exit_code == 0) throw;
      console::error(error.what());
    }
    if (!outcome.ending->is_whole && outcome.exit_code == 0) return 125;
    return outcome.exit_code;
  }

 private:
  void add(const char* name, char letter, const char* placeholder, const char* description,
           std::function<void(const std::string&)> set) {
    flags_.push_back(value_flag(name, letter, placeholder, description, std::move(set)));
  }

  void add_flags() {
    add("trace", 't', "SOURCES",
        "What to record: cuda, nccl, cublas, cudnn, hip, hsa, roctx, rccl, rocdecode, rocjpeg, vulkan, "
        "opengl, dx12, opencl, mpi, ucx, openmp, kokkos, nvtx, osrt or none. The "
        "default is cuda,nvtx,osrt,opengl,hip,roctx. cuda implies nccl, hip implies rccl, and dx12 implies "
        "vulkan.",
        [this](const std::string& value) { set_sources(value); });
    add_launch_flags(flags_, options_);
    add_limit_flags(flags_, options_);
    if (!is_launch_) add_follow_up_flags(flags_, options_);
    add("wait", 0, "WHAT",
        "Record until all the processes have ended (all, the default), or only the first (primary).",
        [this](const std::string& value) {
          options_.wait_for_all = choose("wait", value, {"primary", "all"}) == 1;
        });
    add("command-file", 0, "FILE", "Read flags from a file. Those on the command line win.",
        [this](const std::string& value) { command_files_.push_back(value); });
    add("osrt-threshold", 0, "NS", "Leave out OS calls shorter than this (1000).",
        [this](const std::string& value) {
          options_.osrt_threshold = time_value("osrt-threshold", value, 1);
        });
    add("nvtx-domain-include", 0, "DOMAINS", "Record only these domains. `default` is the unnamed one.",
        [this](const std::string& value) { set_domains(value, false); });
    add("nvtx-domain-exclude", 0, "DOMAINS", "Record all domains but these.",
        [this](const std::string& value) { set_domains(value, true); });
    add("on-full", 0, "WHAT",
        "What a thread does when its ring is full: wait (the default), for a second at most, or drop.",
        [this](const std::string& value) {
          options_.drop_when_full = choose("on-full", value, {"wait", "drop"}) == 1;
        });
    add("ring-size", 0, "SIZE", "The memory for each thread's events on their way to the recorder (2M).",
        [this](const std::string& value) { options_.ring_bytes = ring_size(value); });
    add("clock", 0, "CLOCK",
        "auto (the default) reads the CPU's counter where the kernel trusts it, and monotonic never does.",
        [this](const std::string& value) {
          options_.allow_cycle_counter = choose("clock", value, {"auto", "monotonic"}) == 0;
        });
    flags_.push_back(
        boolean_flag("trace-fork-before-exec", 0, "Accepted. Forks are always followed.", unused_));
  }

  void add_session_flags() {
    const auto set_session = [this](const std::string& name) {
      record::check_session_name(name);
      options_.session = name;
    };
    add("session-new", 0, "NAME",
        "The name by which `start`, `stop` and the like find it. --session is the same.", set_session);
    add("session", 0, "", "", set_session);
    if (is_launch_) return;
    flags_.push_back(boolean_flag("start-later", 'Y', "Leave the probes dormant, as `timeloom launch` does.",
                                  options_.starts_later));
    add("pid", 0, "PID,...",
        "In place of a program: sample these running processes and their children, until they end, "
        "--duration or Ctrl-C. They are left as they were.",
        each_item("pid", [this](const std::string& item) { options_.pids.push_back(parse_pid(item)); }));
  }

  void add_capture_flags() {
    CaptureOptions& capture = options_.capture;
    add("ranks", 0, "RANKS", "Under a launcher, record only these, as in 0,8-15. The others run untouched.",
        [this](const std::string& value) {
          if (!NumberSet::parse(value)) {
            throw wrong_call(text("--ranks cannot be \"{}\". Give numbers and ranges, as in 0,8-15.", value));
          }
          options_.ranks = value;
        });
    add("mpi-impl", 0, "NAME", "Accepted. The MPI is recognised as it loads.",
        [](const std::string& value) { choose("mpi-impl", value, {"openmpi", "mpich"}); });
    if (!is_launch_) {
      add_window_flags(flags_, capture);
      add_duration_flags(flags_, options_);
    }
    add("nvtx-capture", 'p', "RANGE[@DOMAIN]", "The range for -c nvtx. The domain * is any.",
        [&capture](const std::string& value) {
          std::tie(capture.range, capture.domain) = trace::parse_range_and_domain(value);
        });
  }

  void add_function_flags() {
    function_flags_.add_to(flags_, true);
    flags_.push_back(throttle_flag(options_.functions));
    flags_.push_back(boolean_flag(
        "dry-run", 0, "List what --instrument would do to the program's own functions, and run nothing.",
        is_dry_run_));
    // A rewritten program passes this. Its own arguments may give it any name.
    add(instrument::restart_flag, 0, "", "", [this](const std::string& path) { started_by_ = path; });
  }

  int dry_run() {
    if (!options_.functions.choice) {
      throw wrong_call("--dry-run goes with --instrument. Add it, as in --instrument '^solve'.");
    }
    print_dry_run(record::find_program(options_), *options_.functions.choice, options_.cpu.debug_folders, {});
    console::notice("For a library, run `timeloom instrument --dry-run` on its file.");
    return 0;
  }

  // The variables go, or a rank that is not recorded would start us again.
  void take_flags_from_environment(const std::string& program) {
    const auto take = [](const char* name) {
      const char* value = getenv(name);
      const std::string copy = value != nullptr ? value : "";
      unsetenv(name);
      return copy;
    };
    if (!base_name(program).starts_with("ld-")) options_.program = program;
    options_.output = take(instrument::output_variable);
    parse_more(split_variable(instrument::flags_variable, take(instrument::flags_variable)),
               instrument::flags_variable);
  }

  void set_sources(const std::string& value) {
    Words known = foreign_sources();
    known.emplace_back("none");
    for (const record::Source& source : record::all_sources()) known.emplace_back(source.name);
    options_.sources.clear();
    options_.sources_were_named = true;
    foreign_.clear();
    if (comma_list(value).empty()) throw wrong_call("--trace needs a source, such as nvtx, osrt or none.");
    for (std::string name : comma_list(lower_case(value))) {
      // Waits for the GIL are OS calls.
      if (name == "python-gil") name = "osrt";
      // These choose how nsys records a source.
      for (const char* variant : {"cuda-sw", "cuda-hw", "cublas-verbose", "vulkan-annotations",
                                  "opengl-annotations", "dx12-annotations"}) {
        if (name == variant) name.resize(name.find('-'));
      }
      if (std::ranges::count(known, name) == 0) {
        throw wrong_call(text("--trace has no source \"{}\".{} `timeloom status` lists them.", name,
                              suggestion(name, known)));
      }
      Words& list = record::find_source(name) != nullptr ? options_.sources : foreign_;
      if (name != "none" && std::ranges::count(list, name) == 0) list.push_back(name);
    }
  }

  void set_domains(const std::string& value, bool excluded) {
    if (!options_.domains.empty() && options_.domains_are_excluded != excluded) {
      throw wrong_call("--nvtx-domain-include and --nvtx-domain-exclude do not go together. Give one.");
    }
    options_.domains_are_excluded = excluded;
    options_.domains = comma_list(value);
    std::ranges::replace(options_.domains, std::string("default"), std::string());
  }

  void parse_more(Words words, const std::string& origin) {
    // A boolean takes its value only if something follows.
    words.emplace_back("--");
    try {
      Words rest = parse(words, flags_, true);
      if (!rest.empty()) rest.pop_back();
      if (!rest.empty() && !options_.command.empty()) {
        throw wrong_call(text("\"{}\" is not a flag. Start a comment with #.", rest[0]));
      }
      if (!rest.empty()) options_.command = rest;
    } catch (const Error& error) {
      throw wrong_call(text("in {}: {}", origin, error.what()));
    }
  }

  // The command line is read a second time after the files, so that it wins.
  void parse_all(const Words& words) {
    options_.command = parse_or_help(words, flags_, true, is_launch_ ? launch_help_start : help_start,
                                     is_launch_ ? launch_help_end : help_end);
    if (started_by_) take_flags_from_environment(*started_by_);
    const Words files = std::exchange(command_files_, {});
    for (const std::string& path : files) {
      parse_more(read_command_file(path), "the command file " + path);
      if (!command_files_.empty()) {
        throw wrong_call(text(
            "in the command file {}: it names another command file. Give both on the command line.", path));
      }
    }
    if (!files.empty()) parse(words, flags_, true);
  }

  void need_source(const char* name, const char* reason) {
    if (options_.traces(name)) return;
    console::notice(text("{} is added to --trace, since {} needs it.", name, reason));
    options_.sources.emplace_back(name);
  }

  void check() {
    if (options_.command.empty()) {
      throw wrong_call(text("no program was given. Write it after the flags: `timeloom {} ./app`.",
                            is_launch_ ? "launch --session-new NAME" : "profile -o run"));
    }
    check_limits(options_);
    if (options_.starts_later && (options_.capture.delay != 0 || options_.capture.duration ||
                                  options_.capture.trigger != CaptureOptions::Trigger::none)) {
      throw wrong_call(
          "with --start-later, give --delay, --duration and --capture-range to `timeloom start`.");
    }
    CaptureOptions& capture = options_.capture;
    if (capture.trigger == CaptureOptions::Trigger::nvtx && capture.range.empty()) {
      throw wrong_call("--capture-range=nvtx needs the range's name. Add --nvtx-capture=RANGE[@DOMAIN].");
    }
    if (capture.trigger == CaptureOptions::Trigger::nvtx && !options_.traces("roctx")) {
      need_source("nvtx", "the capture range");
    }
    if (capture.trigger == CaptureOptions::Trigger::cuda_profiler_api && !options_.traces("hip") &&
        !options_.traces("roctx")) {
      need_source("cuda", "the capture range");
    }
    // All ranks run on the same runtime, also those that are not recorded.
    if (options_.traces("openmp")) record::choose_openmp_runtime(options_);
    record::step_aside_unless_chosen(options_);
    record::choose_amd_counters(options_);
    const bool counts_cuda_kernels = !options_.gpu.counters.empty() && !options_.gpu.counts_on_amd;
    if (counts_cuda_kernels) need_source("cuda", "--gpu-counters");
    if (counts_cuda_kernels && options_.gpu.samples_counters) {
      throw wrong_call(
          "--gpu-counters and --gpu-metrics-devices need the same hardware. Record them in two runs.");
    }
    record::add_implied_sources(options_);
    cpu_flags_.settle();
    if (counts_cuda_kernels) record::resolve_gpu_counters(options_);
    if (capture.trigger == CaptureOptions::Trigger::none && !capture.range.empty() &&
        !options_.starts_later) {
      console::warning("--nvtx-capture is ignored, and the whole run is recorded. Add --capture-range=nvtx.");
    }
    for (const std::string& name : ignored_) {
      console::warning(text("--{} has no effect in this version of Timeloom, and is ignored.", name));
    }
    for (const std::string& name : foreign_) {
      console::warning(text("--trace={} has no meaning in Timeloom, and is ignored.", name));
    }
  }

  bool is_launch_;
  record::Options options_;
  CpuFlags cpu_flags_{options_};
  FunctionFlags function_flags_;
  std::optional<std::string> started_by_;
  std::vector<Flag> flags_;
  Words command_files_;
  Words ignored_;
  Words foreign_;
  bool is_dry_run_ = false;
  bool unused_ = false;
};

}  // namespace

int run_profile(const Words& words) { return ProfileCall(false).run(words); }
int run_launch(const Words& words) { return ProfileCall(true).run(words); }

std::vector<Flag> flags_of_launch() {
  std::vector<Flag> flags = ProfileCall(true).flags();
  for (Flag& flag : flags) flag.set = nullptr;
  return flags;
}

}  // namespace timeloom::cli
