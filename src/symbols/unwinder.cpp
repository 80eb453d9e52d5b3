#include "symbols/unwinder.h"

#include "base/bytes.h"

namespace timeloom::symbols {
namespace {

using Value = Rule::Value;

constexpr Rule by_frame_pointer = {Rule::call,
                                   {Value::computed, Registers::bp, 0, 16},
                                   {Value::loaded, Rule::frame, 0, -8},
                                   {{{Value::loaded, Rule::frame, 0, -16}}}};

class Walk {
 public:
  Walk(const Registers& registers, std::string_view stack, Target& target)
      : values_(registers.values), bottom_(values_[Registers::sp]), stack_(stack), target_(target) {}

  bool run(std::vector<NativeFrame>& frames) {
    bool is_exact = true;
    bool follows_frame_pointers = false;
    while (frames.size() < max_frames) {
      uint64_t address = values_[Registers::ip] - (is_exact ? 0 : 1);
      if (const std::optional<Origin> origin = target_.origin_of(address)) {
        address = values_[Registers::ip] = origin->address;
        values_[Registers::sp] += origin->stack_bytes;
      }
      const std::optional<Rule> rule = target_.rule_at(address);
      if (rule || frames.empty()) frames.push_back({address, values_[Registers::sp], has_read_now_});
      if (!rule) return false;
      if (rule->kind == Rule::outermost) return true;
      const bool has_rule = rule->kind != Rule::unknown;
      // A chain of frame pointers ends in 0. Other code may have that value there by chance.
      if (!has_rule && values_[Registers::bp] == 0) return follows_frame_pointers;
      follows_frame_pointers = !has_rule;
      if (!step(has_rule ? *rule : by_frame_pointer)) return false;
      is_exact = rule->kind == Rule::signal;
    }
    return false;
  }

 private:
  std::optional<uint64_t> read(uint64_t address) {
    const uint64_t offset = address - bottom_;
    if (stack_.size() >= 8 && offset <= stack_.size() - 8) return load<uint64_t>(&stack_[offset]);
    if (address < bottom_ && !has_left_stack_) return std::nullopt;
    has_read_now_ = true;
    return target_.read_now(address);
  }

  std::optional<uint64_t> evaluate(Value value, uint64_t frame) {
    const uint64_t sum = (value.base == Rule::frame ? frame : values_[value.base]) +
                         static_cast<uint64_t>(int64_t{value.offset});
    if (value.form == Value::computed) return sum;
    const std::optional<uint64_t> word = read(sum);
    return word ? std::optional(*word + static_cast<uint64_t>(int64_t{value.then})) : std::nullopt;
  }

  bool step(const Rule& rule) {
    const std::optional<uint64_t> frame = evaluate(rule.frame_address, 0);
    // A handler may have had a stack of its own. vfork keeps its return address in a register.
    const bool may_stay = rule.return_address.form == Value::computed;
    if (!frame || (rule.kind != Rule::signal && *frame + (may_stay ? 1 : 0) <= values_[Registers::sp])) {
      return false;
    }
    const std::optional<uint64_t> caller = evaluate(rule.return_address, *frame);
    if (!caller) return false;
    auto next = values_;
    for (size_t i = 0; i < rule.preserved.size(); ++i) {
      // After a pop, the rule still names the place below the stack pointer, and the register has its value.
      uint64_t& value = next[Registers::preserved[i]];
      if (rule.preserved[i].form != Value::unchanged) {
        value = evaluate(rule.preserved[i], *frame).value_or(value);
      }
    }
    values_ = next;
    values_[Registers::ip] = *caller & Registers::address_mask;
    values_[Registers::sp] = *frame;
    has_left_stack_ |= *frame < bottom_;
    return true;
  }

  std::array<uint64_t, Registers::count> values_;
  uint64_t bottom_;
  std::string_view stack_;
  Target& target_;
  bool has_read_now_ = false;
  bool has_left_stack_ = false;
};

}  // namespace

bool unwind(Registers registers, std::string_view stack, Target& target, std::vector<NativeFrame>& frames) {
  frames.clear();
  if (Walk(registers, stack, target).run(frames)) return true;
  while (frames.back().is_inferred) frames.pop_back();
  return false;
}

}  // namespace timeloom::symbols
