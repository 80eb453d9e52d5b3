// Reads our variables, and puts them back for a child whose environment was scrubbed.
#pragma once

#include <alloca.h>

#include <cstddef>

#include "probe/core/hook.h"
#include "probe/core/raw.h"

namespace timeloom::probe {

// Fills `settings` and keeps a copy of the variables. False if no recorder started this process.
bool read_environment();

// Whether the source is to be traced, but the program was given another tool for it.
bool nvtx_is_displaced();
bool cuda_is_displaced();

bool is_trigger_name(const char* text, size_t size);
bool is_trigger_domain(const char* name);

// The bytes that mend_environment() needs. 0 if the environment is right as it is.
size_t space_to_mend(char* const* environment);
char* const* mend_environment(char* const* environment, void* space);

// Calls `run` with an environment in which a child is recorded. It is safe in a vfork child.
template <class Run>
auto with_our_variables(char* const* environment, const Run& run) {
  // A mapping made by a vfork child stays in its parent, so the stack serves where it can.
  constexpr size_t stack_limit = 4096;
  const size_t size = space_to_mend(environment);
  if (size == 0) return run(environment);
  if (size <= stack_limit) return run(mend_environment(environment, alloca(size)));
  char* space = raw::map_private(size);
  const auto result = run(space != nullptr ? mend_environment(environment, space) : environment);
  const KeepErrno keep;
  if (space != nullptr) raw::unmap(space, size);
  return result;
}

// For system() and popen(), which take no environment: the command, behind a shell line that sets our
// variables. The result is from malloc, or null if the command is right as it is.
char* command_with_our_variables(const char* command);

}  // namespace timeloom::probe
