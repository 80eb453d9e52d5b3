// Turns context switches into spans of running, preempted and blocked time.
#pragma once

#include "record/cpu/observations.h"

namespace timeloom::record {

class ThreadStates {
 public:
  // The thread is in this state from now on. The span before it is added, if its start was seen.
  void enter(const Who& who, ThreadSpan::State state, uint32_t cpu, trace::Nanos time,
             std::vector<ThreadSpan>& spans) {
    const auto [found, is_new] = current_.try_emplace({who.pid, who.tid});
    Current& thread = found->second;
    if (!is_new) close(thread.span, time, spans);
    const bool runs = state == ThreadSpan::running;
    thread.span = {who, {time, time}, state, cpu, runs && thread.last_cpu.value_or(cpu) != cpu};
    if (runs) thread.last_cpu = cpu;
  }

  void end(const Who& who, trace::Nanos time, std::vector<ThreadSpan>& spans) {
    const auto thread = current_.extract({who.pid, who.tid});
    ThreadSpan last = thread ? thread.mapped().span : ThreadSpan{who, {time, time}};
    last.is_last = true;
    close(last, time, spans);
  }

  // Adds the spans so far. Each thread stays in its state.
  void cut_all(trace::Nanos time, std::vector<ThreadSpan>& spans) {
    for (auto& [who, thread] : current_) {
      close(thread.span, time, spans);
      thread.span.time.start = std::max(thread.span.time.start, time);
      thread.span.has_migrated = false;
    }
  }

  // Of one process, or with pid 0 of all.
  void end_all(pid_t pid, trace::Nanos time, std::vector<ThreadSpan>& spans) {
    for (auto at = current_.lower_bound({pid, 0});
         at != current_.end() && (pid == 0 || at->first.first == pid);) {
      close(at->second.span, time, spans);
      at = current_.erase(at);
    }
  }

 private:
  struct Current {
    ThreadSpan span;
    std::optional<uint32_t> last_cpu;
  };

  static void close(ThreadSpan span, trace::Nanos time, std::vector<ThreadSpan>& spans) {
    span.time.end = std::max(span.time.start, time);
    spans.push_back(span);
  }

  std::map<std::pair<pid_t, pid_t>, Current> current_;
};

}  // namespace timeloom::record
