#include "symbols/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdlib>
#include <span>

namespace timeloom::symbols {
namespace {

using Value = Rule::Value;

constexpr size_t most_rules = size_t{1} << 18;

// In the usual PLT, the frame is one word larger after each entry's push.
bool is_of_plt(std::span<const Dwarf_Op> steps) {
  return steps.size() == 9 && steps[1].atom == DW_OP_breg16 && steps[5].atom == DW_OP_ge;
}

// Nothing for an expression that no compiler and no common assembler code has.
std::optional<Value> simplify(std::span<const Dwarf_Op> steps) {
  Value value = {Value::computed, Rule::frame};
  for (const Dwarf_Op& step : steps) {
    const bool is_loaded = value.form == Value::loaded;
    if (step.atom == DW_OP_plus_uconst && is_loaded) {
      value.then = static_cast<int16_t>(step.number);
    } else if (step.atom == DW_OP_plus_uconst) {
      value.offset = static_cast<int32_t>(static_cast<uint64_t>(value.offset) + step.number);
    } else if (step.atom == DW_OP_deref && !is_loaded) {
      value.form = Value::loaded;
    } else if ((step.atom == DW_OP_bregx || step.atom == DW_OP_regx) && step.number < Registers::count) {
      value = {Value::computed, static_cast<uint8_t>(step.number), 0, static_cast<int32_t>(step.number2)};
    } else if (step.atom >= DW_OP_breg0 && step.atom <= DW_OP_breg16) {
      value = {Value::computed, static_cast<uint8_t>(step.atom - DW_OP_breg0), 0,
               static_cast<int32_t>(step.number)};
    } else if (step.atom != DW_OP_call_frame_cfa && step.atom != DW_OP_stack_value) {
      return std::nullopt;
    }
  }
  return value;
}

std::optional<Value> frame_address(Dwarf_Frame* frame, uint64_t address) {
  Dwarf_Op* first = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(frame, &first, &count) != 0 || count == 0) return std::nullopt;
  const std::span<const Dwarf_Op> steps(first, count);
  if (!is_of_plt(steps)) return simplify(steps);
  const bool has_pushed = address % 16 >= static_cast<uint64_t>(steps[4].atom - DW_OP_lit0);
  return Value{Value::computed, Registers::sp, 0, has_pushed ? 16 : 8};
}

std::optional<Value> saved_register(Dwarf_Frame* frame, int number) {
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* first = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(frame, number, room.data(), &first, &count) != 0) return std::nullopt;
  if (count == 0) return Value{};
  std::optional<Value> value = simplify({first, count});
  if (!value || first[count - 1].atom == DW_OP_stack_value || first[count - 1].atom == DW_OP_regx) {
    return value;
  }
  // The expression gives the place of the value.
  return std::exchange(value->form, Value::loaded) == Value::computed ? value : std::nullopt;
}

}  // namespace

UnwindTable::~UnwindTable() { dwarf_cfi_end(frames_); }

Rule UnwindTable::rule_at(uint64_t address) {
  if constexpr (!Registers::reads_tables) return {};
  if (const auto known = rules_.find(address); known != rules_.end()) return known->second;
  if (rules_.size() == most_rules) rules_.clear();
  return rules_[address] = compile(address);
}

Rule UnwindTable::compile(uint64_t address) {
  if (!std::exchange(is_loaded_, true) && file_.handle() != nullptr) {
    frames_ = dwarf_getcfi_elf(file_.handle());
    if (!file_.binary().is_unchanged()) dwarf_cfi_end(std::exchange(frames_, nullptr));
  }
  Dwarf_Frame* frame = nullptr;
  if (frames_ == nullptr || dwarf_cfi_addrframe(frames_, address, &frame) != 0) {
    // The loader's first instructions have no rules.
    constexpr uint64_t start_code_size = 96;
    return {file_.entry() != 0 && address - file_.entry() < start_code_size ? Rule::outermost
                                                                            : Rule::unknown};
  }
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);
  bool is_signal = false;
  const int return_register = dwarf_frame_info(frame, nullptr, nullptr, &is_signal);
  const std::optional<Value> frame_value = frame_address(frame, address);
  const std::optional<Value> return_value = saved_register(frame, return_register);
  if (return_value && return_value->form == Value::unchanged) return {Rule::outermost};
  if (!frame_value || !return_value || frame_value->base == Rule::frame) return {};
  Rule rule = {is_signal ? Rule::signal : Rule::call, *frame_value, *return_value};
  for (size_t i = 0; i < rule.preserved.size(); ++i) {
    rule.preserved[i] = saved_register(frame, Registers::preserved[i]).value_or(Value{});
  }
  return rule;
}

}  // namespace timeloom::symbols
