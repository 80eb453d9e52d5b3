// What the collector hands to the namer, and the namer to the recorder's main thread.
#pragma once

#include <mutex>
#include <set>

#include "base/string_table.h"
#include "record/census.h"
#include "wire/python.h"

namespace timeloom::record {

// A trace::Frame with no caller, and with text in place of ids.
struct Location {
  std::string_view function;
  std::string_view module;
  std::string_view file;
  uint32_t line = 0;
  uint32_t flags = 0;
  uint64_t address = 0;
};

// Keeps each distinct location for good, so that any thread can hold on to its address.
class Locations {
 public:
  const Location* intern(const Location& location) {
    const std::scoped_lock lock(mutex_);
    const Key key = {strings_.intern(location.function),
                     strings_.intern(location.module),
                     strings_.intern(location.file),
                     location.line,
                     location.flags,
                     location.address};
    const Location lasting = {strings_[std::get<0>(key)],
                              strings_[std::get<1>(key)],
                              strings_[std::get<2>(key)],
                              location.line,
                              location.flags,
                              location.address};
    return &all_.try_emplace(key, lasting).first->second;
  }

 private:
  using Key = std::tuple<uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint64_t>;

  std::mutex mutex_;
  StringTable strings_;
  std::map<Key, Location> all_;
};

struct Module;

// The namer gives each a location. Until then a native one has only the rest.
struct StackFrame {
  const Location* location = nullptr;
  // Null in the kernel.
  std::shared_ptr<Module> module;
  uint64_t address = 0;
  bool is_inferred = false;
};

struct Sample {
  Who who;
  trace::Nanos time = 0;
  uint32_t cpu = 0;
  uint64_t weight = 0;
  // Innermost first.
  std::vector<StackFrame> stack;
  wire::python::Gil gil;
  // The thread was not running, so this stands for no CPU time.
  bool is_waiting = false;
};

struct ThreadSpan {
  enum State : uint8_t { running, preempted, blocked };

  Who who;
  trace::Interval time;
  State state = running;
  uint32_t cpu = 0;
  bool has_migrated = false;
  bool is_last = false;
};

struct Observations {
  std::vector<Sample> samples;
  std::vector<ThreadSpan> spans;
  // One for each stack of a probe that was handed in, in that order.
  std::vector<std::vector<StackFrame>> answers;
  // Of processes that have no probe to give theirs.
  std::vector<std::pair<pid_t, std::string>> names;
  std::vector<trace::Diagnostic> diagnostics;
  // All from before this has been handed on.
  trace::Nanos until = 0;

  // Adds to the count of one that is there already.
  void report(trace::Diagnostic diagnostic, trace::Nanos time, uint64_t count = 1) {
    diagnostic.time = {time, time};
    diagnostic.count = count;
    merge_diagnostic(diagnostics, diagnostic);
  }
};

}  // namespace timeloom::record
