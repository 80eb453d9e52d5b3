#include "record/launch.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/bytes.h"
#include "base/console.h"
#include "base/format.h"
#include "base/text.h"
#include "record/installation.h"
#include "record/sources.h"

namespace timeloom::record {
namespace {

// Keeps the order of the entries, which a program can see.
class Environment {
 public:
  explicit Environment(const Options& options) {
    for (char** entry = environ; options.inherit_environment && *entry != nullptr; ++entry) {
      entries_.emplace_back(*entry);
    }
    for (const auto& [name, value] : options.variables) set(name, value);
  }

  std::string get(const std::string& name) {
    const auto found = find(name);
    return found != entries_.end() ? found->substr(name.size() + 1) : "";
  }

  void set(const std::string& name, const std::string& value) {
    const auto found = find(name);
    (found != entries_.end() ? *found : entries_.emplace_back()) = name + "=" + value;
  }

  void remove(const std::string& name) {
    if (const auto found = find(name); found != entries_.end()) entries_.erase(found);
  }

  std::vector<std::string> take() { return std::move(entries_); }

 private:
  std::vector<std::string>::iterator find(const std::string& name) {
    return std::ranges::find_if(
        entries_, [start = name + "="](const std::string& entry) { return entry.starts_with(start); });
  }

  std::vector<std::string> entries_;
};

std::string with_colon(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + ":" + second;
}

}  // namespace

std::vector<std::string> plain_environment(const Options& options) { return Environment(options).take(); }

std::vector<std::string> target_environment(const Options& options, const wire::Settings& settings,
                                            bool is_quiet) {
  const std::string folder = preloadable_library_folder();
  std::string preload = text("{}/{}", folder, core_library);
  if (!exists(preload)) {
    throw Error(
        text("{} is missing. Keep Timeloom's bin and lib folders side by side, or build it again.", preload));
  }
  Environment environment(options);
  for (const std::string& name : options.sources) {
    const Source* source = find_source(name);
    if (source == nullptr || source->library == nullptr) continue;
    const bool has_probe = is_installed(*source);
    if (!has_probe && source->fallback == nullptr) continue;
    const std::string library = text("{}/{}", folder, has_probe ? source->library : source->fallback);
    if (source->variable == nullptr) {
      if (preload.find(library) == std::string::npos) preload = with_colon(preload, library);
      continue;
    }
    const std::string other = environment.get(source->variable);
    if (source->entry != nullptr) {
      const std::string entry = text("{}/{}", folder, source->entry);
      if (other.find(entry) == std::string::npos) {
        environment.set(source->variable, with_colon(other.empty() ? source->unset_value : other, entry));
      }
      continue;
    }
    if (!other.empty() && other.find("/libtimeloom-") == std::string::npos) {
      if (!has_probe || options.implies(name)) continue;
      if (!is_quiet) {
        console::warning(text("{} named {}, which Timeloom replaces. Leave {} out of --trace to keep it.",
                              source->variable, other, name));
      }
    }
    environment.set(source->variable, library);
    if (name == "kokkos") environment.set(wire::old_kokkos_variable, library);
  }
  // Any program may have been rewritten, or built with the compiler's hooks.
  if (const std::string library = folder + "/libtimeloom-functions.so"; exists(library)) {
    preload += ":" + library;
  }
  if (options.causal) preload += text(":{}/libtimeloom-causal.so", folder);
  if (settings.timer_period_ns != 0) preload += text(":{}/libtimeloom-timers.so", folder);
  environment.remove(wire::pytorch_variable);
  if (const CpuOptions& cpu = options.cpu; cpu.wants_pytorch()) {
    environment.set("PYTHONPATH", with_colon(folder + "/timeloom-pytorch", environment.get("PYTHONPATH")));
    environment.set(wire::pytorch_variable, text("{},{}", cpu.pytorch_operators ? "operators" : "",
                                                 cpu.pytorch_modules ? "modules" : ""));
  }
  environment.set("LD_PRELOAD", with_colon(preload, environment.get("LD_PRELOAD")));
  environment.set(wire::preload_variable, preload);
  environment.set(wire::settings_variable, in_hexadecimal(bytes_of(settings)));
  environment.set(wire::asan_variable, with_colon(environment.get(wire::asan_variable), wire::asan_option));
  environment.remove(wire::counters_variable);
  if (!options.gpu.counters.empty()) {
    environment.set(wire::counters_variable, join(options.gpu.counters, ","));
  }
  environment.remove(wire::trigger_variable);
  if (options.capture.trigger == CaptureOptions::Trigger::nvtx ||
      (options.starts_later && !options.capture.range.empty())) {
    environment.set(wire::trigger_variable, options.capture.range);
    environment.set(wire::trigger_domain_variable, options.capture.domain);
  }
  return environment.take();
}

pid_t launch(const std::string& program, const Options& options,
             const std::vector<std::vector<std::string>>& environments, const Signals& signals,
             const std::function<uint8_t(pid_t)>& prepare) {
  const std::vector<char*> arguments = c_strings(options.command);
  std::vector<std::vector<char*>> variables(environments.size());
  std::ranges::transform(environments, variables.begin(), c_strings);
  const auto cannot_start = [&](int code) {
    const char* advice = code == ENOENT
                             ? "The interpreter in its first line, or its loader, is missing: check that "
                               "line, also for a Windows line ending."
                             : "Check that it runs without Timeloom.";
    return Error(text("cannot run {}: {}. {}", program, errno_text(code), advice),
                 code == ENOENT ? Error::Kind::program_not_found : Error::Kind::program_not_runnable);
  };

  // The socket carries the choice of environment. It closes on a successful exec, or carries the errno.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw cannot_start(errno);
  const Fd from_child(ends[0]);
  Fd to_parent(ends[1]);
  const pid_t child = fork();
  if (child < 0) throw cannot_start(errno);
  if (child == 0) {
    uint8_t choice = 0;
    close(from_child.get());
    if (TEMP_FAILURE_RETRY(read(to_parent.get(), &choice, 1)) != 1) _exit(127);
    signals.restore_in_child();
    if (const int null = options.show_output ? -1 : open("/dev/null", O_WRONLY | O_CLOEXEC); null >= 0) {
      dup2(null, STDOUT_FILENO);
      dup2(null, STDERR_FILENO);
    }
    execvpe(program.c_str(), arguments.data(), variables[choice].data());
    const int code = errno;
    std::ignore = write_all(to_parent.get(), bytes_of(code));
    _exit(127);
  }
  to_parent = Fd();
  std::ignore = write_all(from_child.get(), bytes_of(prepare ? prepare(child) : uint8_t{0}));
  int code = 0;
  if (TEMP_FAILURE_RETRY(read(from_child.get(), &code, sizeof code)) != sizeof code) return child;
  waitpid(child, nullptr, 0);
  throw cannot_start(code);
}

}  // namespace timeloom::record
