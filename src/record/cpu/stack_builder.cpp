#include "record/cpu/stack_builder.h"

#include "base/bytes.h"
#include "base/format.h"

namespace timeloom::record {

using Backtrace = CpuOptions::Backtrace;
using symbols::Rule;

StackBuilder::StackBuilder(const CpuOptions& options, int64_t wall_origin, Locations& locations,
                           const FunctionCatalog& functions)
    : options_(options),
      locations_(locations),
      functions_(functions),
      cut_(locations.intern({.function = "[cut]", .flags = trace::Frame::cut})),
      unknown_(locations.intern({.function = "[unknown]", .flags = trace::Frame::unnamed})),
      modules_(wall_origin) {}

Region* StackBuilder::region_at(uint64_t address) {
  Region* region = process_->space.find(address, time_);
  if (region != nullptr && !region->module && region->has_file()) {
    modules_.resolve(*region, process_->pid, memory_, *out_);
  }
  return region;
}

std::optional<symbols::Origin> StackBuilder::origin_of(uint64_t address) {
  const Region* region = functions_.has_stubs() ? region_at(address) : nullptr;
  if (region == nullptr) return std::nullopt;
  return region->module ? functions_.origin_in_module(region->module->inode, address, region->bias)
                        : functions_.origin_in_stubs(region->path, address, region->start - region->offset);
}

std::optional<Rule> StackBuilder::rule_at(uint64_t address) {
  const Region* region = region_at(address);
  regions_.push_back(region);
  if (region == nullptr) return std::nullopt;
  if (options_.backtrace == Backtrace::none) return Rule{Rule::outermost};
  if (!region->module) return Rule{};
  std::optional<symbols::UnwindTable>& rules = region->module->rules;
  // The probes have no frame pointers.
  const bool uses_rules = options_.backtrace != Backtrace::frame_pointers || region->module->is_probe;
  return uses_rules && rules ? rules->rule_at(address - region->bias) : Rule{};
}

std::optional<uint64_t> StackBuilder::read_now(uint64_t address) {
  uint64_t word = 0;
  return memory_.read(address, &word, sizeof word) ? std::optional(word) : std::nullopt;
}

void StackBuilder::unwind(ObservedProcess& process, trace::Nanos time, const wire::cpu::Registers& registers,
                          std::string_view stack, Observations& out) {
  process_ = &process;
  out_ = &out;
  time_ = time;
  memory_.look_at(process.pid);
  regions_.clear();
  is_whole_ = symbols::unwind({registers}, stack, *this, native_);
}

// Most inner frames have saved it. If none has, it points to a word above that has a return address beside
// it. The first such from which the walk reaches the thread's start is taken.
bool StackBuilder::unwind_waiting(ObservedProcess& process, trace::Nanos time, wire::cpu::Registers registers,
                                  Observations& out) {
  using symbols::Registers;
  constexpr int most_guesses = 32;
  const uint64_t bottom = registers[Registers::sp];
  memory_.look_at(process.pid);
  const std::string stack = memory_.read_stack(bottom);
  if (memory_.is_denied()) return false;
  unwind(process, time, registers, stack, out);
  const size_t sure = native_.size();
  int guesses = 0;
  for (uint64_t at = native_.back().stack_pointer - bottom;
       !is_whole_ && at + 16 <= stack.size() && guesses < most_guesses; at += 8) {
    if (region_at(load<uint64_t>(&stack[at + 8])) == nullptr) continue;
    ++guesses;
    registers[Registers::bp] = bottom + at;
    unwind(process, time, registers, stack, out);
  }
  if (guesses > 0 && !is_whole_) {
    registers[Registers::bp] = 0;
    unwind(process, time, registers, stack, out);
  }
  for (size_t frame = sure; frame < native_.size(); ++frame) native_[frame].is_inferred = true;
  return true;
}

bool StackBuilder::is_of_interpreter(size_t frame) {
  const Region* region = regions_[frame];
  return region != nullptr && region->module && region->module->python.runtime != 0;
}

void StackBuilder::start_python(const Region& region) {
  wire::python::Symbols symbols = region.module->python;
  for (uint64_t* address : {&symbols.runtime, &symbols.code_type, &symbols.version, &symbols.of_3_10}) {
    if (*address != 0) *address += region.bias;
  }
  if (const auto layout = wire::python::read_layout(memory_, symbols)) {
    process_->python.emplace(*layout);
  } else if (uint64_t word = 0; memory_.read(symbols.runtime, &word, sizeof word) && word != 0) {
    process_->has_foreign_python = true;
    out_->report(
        {"python_not_read",
         text("Stacks have no Python frames for {}. Those take CPython 3.10 to 3.14, built with the GIL.",
              region.module->path),
         "cpu", false},
        time_);
  }
}

bool StackBuilder::is_in_python() {
  if (!options_.python || options_.backtrace == Backtrace::none || process_->has_foreign_python) return false;
  for (size_t frame = 0; frame < native_.size(); ++frame) {
    if (!is_of_interpreter(frame)) continue;
    if (!process_->python) start_python(*regions_[frame]);
    return process_->python || memory_.is_denied();
  }
  return !is_whole_ && process_->python;
}

std::optional<PythonStack> StackBuilder::read_python() {
  std::optional<PythonStack> stack;
  for (int tries = 0; tries < 2 && !stack && process_->python && !memory_.is_denied(); ++tries) {
    memory_.look_at(process_->pid);
    stack = process_->python->read(memory_, native_[0].stack_pointer, locations_);
  }
  if (!memory_.is_denied()) return stack;
  process_->has_foreign_python = true;
  out_->report(
      {"python_denied",
       "Samples have no Python frames, as the recorder may not read the program's memory. That takes the "
       "same user and kernel.yama.ptrace_scope of 1 or less. --sampling-method=timer needs neither.",
       "cpu"},
      time_);
  return PythonStack();
}

void StackBuilder::add_native(size_t frame, std::vector<StackFrame>& frames) {
  const Region* region = regions_[frame];
  const symbols::NativeFrame& found = native_[frame];
  if (region == nullptr) return frames.push_back({unknown_});
  if (region->module) {
    return frames.push_back({nullptr, region->module, found.address - region->bias, found.is_inferred});
  }
  if (!process_->jit) {
    process_->jit = modules_.for_jit(process_->pid, process_->since.value_or(-trace::time_limit / 4));
  }
  frames.push_back({nullptr, process_->jit, found.address, found.is_inferred});
}

// The number of frames for an anchor that lies just beyond a cut.
std::optional<size_t> StackBuilder::frame_holding(uint64_t anchor, size_t from) const {
  constexpr uint64_t farthest = 1 << 20;
  for (size_t frame = from; frame + 1 < native_.size(); ++frame) {
    if (anchor >= native_[frame].stack_pointer && anchor < native_[frame + 1].stack_pointer) return frame;
  }
  return !is_whole_ && anchor - native_.back().stack_pointer < farthest ? std::optional(native_.size())
                                                                        : std::nullopt;
}

// The Python frames of each call of the interpreter take the place of its native frame. A call that began
// after the sample has no such frame, and is left out.
void StackBuilder::finish(const PythonStack* python, bool is_of_call, std::vector<StackFrame>& frames) {
  const auto is_named = [this](size_t frame, std::string_view part) {
    return regions_[frame] != nullptr &&
           base_name(regions_[frame]->path).find(part) != std::string_view::npos;
  };
  size_t next = 0;
  for (; next < native_.size() && (is_named(next, "libtimeloom-") || is_named(next, "libcupti")); ++next) {
    if (!is_of_call) add_native(next, frames);
  }
  bool has_python = false;
  const auto add_native_until = [&](size_t end) {
    for (; next < end; ++next) {
      // What the interpreter does between two Python frames says nothing.
      const bool is_plumbing = has_python && is_of_interpreter(next) && is_named(next, "python");
      if (!is_plumbing && !is_named(next, "libtimeloom-")) add_native(next, frames);
    }
  };
  const PythonStack none;
  if (python == nullptr) python = &none;
  size_t taken = 0;
  const auto add_python_until = [&](size_t end) {
    for (; taken < end; ++taken) frames.push_back({python->frames[taken]});
    has_python = true;
  };
  for (const PythonStack::Call& call : python->calls) {
    const std::optional<size_t> holder = frame_holding(call.anchor, next);
    if (holder && call.end > taken && (*holder == native_.size() || is_of_interpreter(*holder))) {
      add_native_until(*holder);
      next = std::min(next + 1, native_.size());
      add_python_until(call.end);
    }
    taken = call.end;
  }
  // The outer part of a very deep stack is missing, and with it the anchor.
  const bool is_python_cut = taken < python->frames.size();
  size_t end = is_python_cut ? next : native_.size();
  while (end < native_.size() && !is_of_interpreter(end)) ++end;
  add_native_until(end);
  if (is_python_cut) add_python_until(python->frames.size());
  if (is_python_cut || !is_whole_) frames.push_back({cut_});
}

}  // namespace timeloom::record
