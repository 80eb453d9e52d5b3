// The main thread's part of the CPU side: it starts the collector, and writes samples, stacks and thread
// states.
#pragma once

#include <deque>

#include "record/census.h"
#include "record/cpu/observations.h"

namespace timeloom::record {

struct PerfEvents;

class CpuSource {
 public:
  CpuSource(Recording& recording, Census& census);
  CpuSource(const CpuSource&) = delete;
  CpuSource& operator=(const CpuSource&) = delete;
  ~CpuSource();

  // For the first process, before its exec, or for all that the census has. False if there are no perf
  // events.
  bool open(pid_t primary, bool starts_at_exec);
  bool open_for_running();
  // For each recording. `primary` is 0 once the program runs.
  void start(pid_t primary, const FlightOptions& flight);
  void add_settings(wire::Settings& settings, bool has_perf) const;

  // `words` are a wire::cpu::Stack and all that follows it. A sample has no `name`.
  void add_stack(pid_t pid, const std::shared_ptr<Thread>& thread, std::string words, std::string name);
  void add_maps(pid_t pid, trace::Nanos time, std::string maps);

  // Call the first before the rings are marked and the second after they are drained, so that a probe has
  // announced the threads that they are about.
  void fetch();
  void write(bool is_last);
  // Nothing more will be written of the time before this.
  trace::Nanos written_until() const;

  // Asks for the stacks of the threads that wait, and perhaps also for the states that they are in.
  void look(bool ends_states);

  // Returns the slow part, which any thread may run. Call the second after that.
  std::function<void()> begin_stop();
  void end_stop();

 private:
  // A probe's stack that the collector has.
  struct Asked {
    std::shared_ptr<Thread> thread;
    wire::cpu::Stack record;
    std::string name;
  };
  struct Workers;

  bool adopt(PerfEvents events);
  bool wants_perf() const;
  void report_rate();
  void write_answer(const Asked& asked, const std::vector<StackFrame>& stack);
  void write_sample(Thread& thread, const Sample& sample, trace::TypeId type);
  Census::Program* place(const Who& who, trace::Nanos time, bool needs_track, bool is_last);
  bool write_sample(const Sample& sample, bool is_last);
  bool write_span(const ThreadSpan& span, bool is_last);
  trace::StackId intern(const std::vector<StackFrame>& stack);
  void note_gil(const Thread& thread, uint64_t address);

  Recording& recording_;
  Census& census_;
  Locations locations_;
  std::unique_ptr<PerfEvents> events_;
  std::unique_ptr<Workers> workers_;
  std::map<uint32_t, trace::TypeId> call_types_;
  trace::TypeId sample_type_;
  trace::TypeId timer_type_;
  trace::TypeId state_type_;
  bool is_system_wide_ = false;
  bool samples_by_ptrace_ = false;
  std::string refusal_;

  std::deque<Observations> fetched_;
  std::deque<Asked> asked_;
  // Of programs that have not reported in yet.
  Observations unplaced_;
  std::map<pid_t, std::string> names_;
  // The processes that only we know of.
  std::map<pid_t, trace::TrackId> strangers_;
  trace::Nanos until_ = 0;
  trace::Nanos next_retry_ = 0;
  trace::Nanos next_census_ = 0;
  uint64_t stacks_dropped_ = 0;
  uint64_t timer_samples_ = 0;
  uint64_t timer_cpu_ns_ = 0;

  struct HashOfPair {
    size_t operator()(const std::pair<uint64_t, const Location*>& key) const {
      return (key.first * 0x9e3779b97f4a7c15 >> 16) ^ reinterpret_cast<uintptr_t>(key.second);
    }
  };
  std::unordered_map<std::pair<uint64_t, const Location*>, trace::StackId, HashOfPair> stack_ids_;
  uint32_t segment_ = 0;
};

}  // namespace timeloom::record
