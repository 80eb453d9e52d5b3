// Follows the process tree: fork, the exec family, posix_spawn, system and popen.
// glibc calls execve directly from inside the others, so each needs a hook of its own.
#include <spawn.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "probe/core/calls.h"
#include "probe/core/environment.h"
#include "probe/core/recorder_link.h"

namespace timeloom::probe {
namespace {

using wire::CallType;
using wire::Message;
using Strings = char* const*;

constinit Next<int(const char*, Strings, Strings)> next_execve{"execve"};
constinit Next<int(const char*, Strings, Strings)> next_execvpe{"execvpe"};

// The recorder names a program that was announced like this and never reports in, such as a static one.
void tell(Message message, const char* path) {
  const KeepErrno keep;
  if (!is_recording() || send_now(message, path)) return;
  if (path != nullptr && errno == ECONNREFUSED) count_loss(wire::Loss::unreachable);
}

void begin(TimedCall& call, CallSite& site) {
  if (traces_osrt() && is_recording() && is_own_process()) call.begin(site);
}

TimedCall::Values outcome(long result) {
  return {static_cast<uint64_t>(result), static_cast<uint64_t>(result == -1 ? errno : 0)};
}

template <class Run>
int traced_exec(CallSite& site, const char* path, Strings environment, const Run& run) {
  prepare_for_end(false);
  TimedCall call;
  begin(call, site);
  tell({.kind = Message::exec, .value = static_cast<uint32_t>(getppid())}, path);
  const int result = with_our_variables(environment, run);
  tell({.kind = Message::exec_failed}, nullptr);
  call.end(outcome(result));
  return result;
}

template <class Function>
int exec_path(CallSite& site, Function& next, const char* path, Strings arguments, Strings environment) {
  return traced_exec(site, path, environment, [&](Strings mended) { return next(path, arguments, mended); });
}

template <class Function>
int exec_list(CallSite& site, Function& next, const char* path, const char* first, va_list rest,
              bool has_environment) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 0;
  for (const char* word = first; word != nullptr; word = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto* arguments = static_cast<const char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = first;
  for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, const char*);
  const Strings environment = has_environment ? va_arg(rest, Strings) : environ;
  return exec_path(site, next, path, const_cast<Strings>(arguments), environment);
}

template <class Function>
int traced_spawn(CallSite& site, Function& next, pid_t* pid, const char* path, const void* actions,
                 const void* attributes, Strings arguments, Strings environment) {
  TimedCall call;
  begin(call, site);
  const wire::Ticks start = now();
  pid_t child = 0;
  const int error = with_our_variables(environment, [&](Strings mended) {
    return next(&child, path, actions, attributes, arguments, mended);
  });
  if (error == 0) {
    if (pid != nullptr) *pid = child;
    tell({.kind = Message::spawn, .time = start, .value = static_cast<uint32_t>(child)}, path);
  }
  call.end({static_cast<uint64_t>(error == 0 ? child : -1), static_cast<uint64_t>(error)});
  return error;
}

template <class Run>
auto traced_shell(CallSite& site, const char* command, const Run& run) {
  TimedCall call;
  begin(call, site);
  char* mended = command_with_our_variables(command);
  const auto result = run(mended != nullptr ? mended : command);
  const KeepErrno keep;
  std::free(mended);
  if constexpr (std::is_pointer_v<decltype(result)>) {
    call.end(outcome(result == nullptr ? -1 : 0));
  } else {
    call.end(outcome(result));
  }
  return result;
}

}  // namespace

TIMELOOM_HOOK(pid_t, fork, ()) {
  static constinit Next<pid_t()> next{"fork"};
  static constinit CallSite site{"fork", CallType::os_call};
  TimedCall call;
  begin(call, site);
  const pid_t child = next();
  if (child != 0) call.end(outcome(child));
  return child;
}

TIMELOOM_HOOK(int, execve, (const char* path, Strings arguments, Strings environment)) {
  static constinit CallSite site{"execve", CallType::os_exec};
  return exec_path(site, next_execve, path, arguments, environment);
}

TIMELOOM_HOOK(int, execv, (const char* path, Strings arguments)) {
  static constinit CallSite site{"execv", CallType::os_exec};
  return exec_path(site, next_execve, path, arguments, environ);
}

TIMELOOM_HOOK(int, execvpe, (const char* file, Strings arguments, Strings environment)) {
  static constinit CallSite site{"execvpe", CallType::os_exec};
  return exec_path(site, next_execvpe, file, arguments, environment);
}

TIMELOOM_HOOK(int, execvp, (const char* file, Strings arguments)) {
  static constinit CallSite site{"execvp", CallType::os_exec};
  return exec_path(site, next_execvpe, file, arguments, environ);
}

#define TIMELOOM_EXEC_LIST_HOOK(name, next, has_environment)                      \
  TIMELOOM_HOOK(int, name, (const char* path, const char* first, ...)) {          \
    static constinit CallSite site{#name, CallType::os_exec};                     \
    va_list rest;                                                                 \
    va_start(rest, first);                                                        \
    const int result = exec_list(site, next, path, first, rest, has_environment); \
    va_end(rest);                                                                 \
    return result;                                                                \
  }
TIMELOOM_EXEC_LIST_HOOK(execl, next_execve, false)
TIMELOOM_EXEC_LIST_HOOK(execle, next_execve, true)
TIMELOOM_EXEC_LIST_HOOK(execlp, next_execvpe, false)

TIMELOOM_HOOK(int, fexecve, (int fd, Strings arguments, Strings environment)) {
  static constinit Next<int(int, Strings, Strings)> next{"fexecve"};
  static constinit CallSite site{"fexecve", CallType::os_exec};
  return traced_exec(site, arguments != nullptr ? arguments[0] : nullptr, environment,
                     [&](Strings mended) { return next(fd, arguments, mended); });
}

TIMELOOM_NEWER_HOOK(int, execveat,
                    (int folder, const char* path, Strings arguments, Strings environment, int flags)) {
  static constinit Next<int(int, const char*, Strings, Strings, int)> next{"execveat"};
  static constinit CallSite site{"execveat", CallType::os_exec};
  return traced_exec(site, path, environment,
                     [&](Strings mended) { return next(folder, path, arguments, mended, flags); });
}
TIMELOOM_NEWER_VERSION(execveat, "GLIBC_2.34");

#define TIMELOOM_SPAWN_HOOK(name)                                                                            \
  TIMELOOM_HOOK(int, name,                                                                                   \
                (pid_t * pid, const char* path, const void* actions, const void* attributes,                 \
                 Strings arguments, Strings environment)) {                                                  \
    static constinit Next<int(pid_t*, const char*, const void*, const void*, Strings, Strings)> next{#name}; \
    static constinit CallSite site{#name, CallType::os_call};                                                \
    return traced_spawn(site, next, pid, path, actions, attributes, arguments, environment);                 \
  }
TIMELOOM_SPAWN_HOOK(posix_spawn)
TIMELOOM_SPAWN_HOOK(posix_spawnp)

TIMELOOM_HOOK(int, system, (const char* command)) {
  static constinit Next<int(const char*)> next{"system"};
  static constinit CallSite site{"system", CallType::os_wait};
  return traced_shell(site, command, [](const char* line) { return next(line); });
}

TIMELOOM_HOOK(FILE*, popen, (const char* command, const char* mode)) {
  static constinit Next<FILE*(const char*, const char*)> next{"popen"};
  static constinit CallSite site{"popen", CallType::os_call};
  return traced_shell(site, command, [mode](const char* line) { return next(line, mode); });
}

// These skip the exit handlers.
#define TIMELOOM_EXIT_HOOK(name)                  \
  TIMELOOM_HOOK(void, name, (int code)) {         \
    static constinit Next<void(int)> next{#name}; \
    prepare_for_end(true);                        \
    note_exit(code);                              \
    next(code);                                   \
  }
TIMELOOM_EXIT_HOOK(_exit)
TIMELOOM_EXIT_HOOK(_Exit)

}  // namespace timeloom::probe
