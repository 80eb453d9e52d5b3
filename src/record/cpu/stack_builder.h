// Turns registers and a copy of a stack into frames, native and Python.
#pragma once

#include "record/cpu/address_space.h"
#include "record/cpu/python_stacks.h"
#include "record/functions/catalog.h"
#include "symbols/unwinder.h"

namespace timeloom::record {

// What the collector knows of a process.
struct ObservedProcess {
  pid_t pid = 0;
  std::optional<trace::Nanos> since;
  AddressSpace space;
  std::shared_ptr<Module> jit;
  std::optional<PythonReader> python;
  // Its interpreter is of a version that we cannot read.
  bool has_foreign_python = false;
};

class StackBuilder : private symbols::Target {
 public:
  StackBuilder(const CpuOptions& options, int64_t wall_origin, Locations& locations,
               const FunctionCatalog& functions);

  // Starts a stack. The other calls are about this one.
  void unwind(ObservedProcess& process, trace::Nanos time, const wire::cpu::Registers& registers,
              std::string_view stack, Observations& out);

  // The same where the frame pointer is not known. False if the stack may not be read.
  bool unwind_waiting(ObservedProcess& process, trace::Nanos time, wire::cpu::Registers registers,
                      Observations& out);

  // Whether it should have Python frames.
  bool is_in_python();
  // Reads them from outside, as they are now.
  std::optional<PythonStack> read_python();

  // Appends the frames. `is_of_call` leaves out those of the probe that took it.
  void finish(const PythonStack* python, bool is_of_call, std::vector<StackFrame>& frames);

 private:
  struct Place {
    const Region* region;
    std::shared_ptr<Module> module;
    uint64_t address;
  };

  std::optional<symbols::Origin> origin_of(uint64_t address) override;
  std::optional<symbols::Rule> rule_at(uint64_t address) override;
  std::optional<uint64_t> read_now(uint64_t address) override;
  Region* region_at(uint64_t address);
  bool is_of_interpreter(size_t frame);
  void start_python(const Region& region);
  void add_native(size_t frame, std::vector<StackFrame>& frames);
  std::optional<size_t> frame_holding(uint64_t anchor, size_t from) const;

  const CpuOptions& options_;
  Locations& locations_;
  const FunctionCatalog& functions_;
  const Location* cut_;
  const Location* unknown_;
  Modules modules_;
  RemoteMemory memory_;

  ObservedProcess* process_ = nullptr;
  Observations* out_ = nullptr;
  trace::Nanos time_ = 0;
  std::vector<symbols::NativeFrame> native_;
  std::vector<const Region*> regions_;
  bool is_whole_ = false;
};

}  // namespace timeloom::record
