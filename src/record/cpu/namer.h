// Gives frames their names and lines, on a thread of its own, since reading a debug file can take seconds.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "record/cpu/modules.h"

namespace timeloom::record {

trace::Diagnostic samples_lost();
trace::Diagnostic stacks_failed(const std::exception& failure);

class Namer {
 public:
  // Throws system_error if there can be no thread.
  Namer(const CpuOptions& options, Locations& locations);
  Namer(const Namer&) = delete;
  Namer& operator=(const Namer&) = delete;
  ~Namer() { finish(); }

  // If too much is waiting, what it says is dropped and counted.
  void hand_in(Observations observations);
  std::deque<Observations> take();
  // Waits until all has been named.
  void finish();

 private:
  void run();
  void name_all(Observations& observations);
  void name(std::vector<StackFrame>& stack, Observations& out);
  const std::vector<const Location*>& locate(Module& module, uint64_t address, Observations& out);
  const Location* locate_in_kernel(uint64_t address);
  const Location* locate_in_jit(Module& module, uint64_t address, trace::Nanos now);
  const Location* unnamed(const Module& module, uint64_t start, uint64_t address);

  const CpuOptions& options_;
  Locations& locations_;
  std::optional<symbols::SymbolTable> kernel_;
  std::unordered_map<uint64_t, const Location*> in_kernel_;
  // The run was so short that lines and the kernel's names would take longer than it did.
  bool is_brief_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Observations> waiting_;
  std::deque<Observations> named_;
  size_t size_held_ = 0;
  size_t size_named_ = 0;
  bool must_stop_ = false;
  std::thread thread_;
};

}  // namespace timeloom::record
