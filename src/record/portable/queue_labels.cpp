#include "record/portable/queue_labels.h"

#include "trace/portable_types.h"

namespace timeloom::record {
namespace {

using wire::portable::Mark;

// A program may never end its labels.
constexpr size_t max_open = 4096;

}  // namespace

void QueueLabels::write(const Open& label, trace::Nanos end, size_t depth, uint8_t flags, bool is_instant) {
  if (!label.start || label.is_untimed) return;
  const auto api = static_cast<size_t>(label.api);
  std::optional<trace::TypeId>& type = types_[2 * api + (is_instant ? 1 : 0)];
  if (!type) {
    type = recording_.writer.declare(
        trace::device_label_type({wire::portable::sources[api], wire::portable::titles[api]}, is_instant));
  }
  const trace::Event event = {queue_, *label.start, std::max(*label.start, end),
                              recording_.writer.intern(label.name), flags};
  const std::array<uint64_t, 2> values = {
      label.color != 0 ? trace::AnnotationValues::has_color | label.color : 0, depth};
  is_kept_ ? recording_.add_whole(*type, event, values.data()) : recording_.add(*type, event, values.data());
}

bool QueueLabels::add(const Mark& mark, std::string_view name, std::optional<trace::Nanos> time) {
  std::deque<Open>& stack = stacks_[mark.timing == Mark::of_queue ? 1 : 0];
  const bool is_untimed = !time && mark.timing < Mark::between;
  const size_t outside = mark.timing == Mark::of_queue ? 0 : stacks_[1].size();
  if (mark.kind == Mark::end) {
    if (stack.empty()) return true;
    const Open label = std::move(stack.back());
    stack.pop_back();
    if (!is_untimed) write(label, time.value_or(last_end_.value_or(0)), outside + stack.size(), 0);
    return !is_untimed && !label.is_untimed;
  }
  Open label = {std::string(name), mark.api, mark.color, time, is_untimed};
  if (mark.kind != Mark::begin) {
    if (!time) label.start = last_end_;
    write(label, 0, 0, 0, true);
    return !is_untimed;
  }
  if (stack.size() == max_open) {
    write(stack.front(), last_end_.value_or(0), 0, trace::unfinished);
    stack.pop_front();
  }
  stack.push_back(std::move(label));
  return true;
}

void QueueLabels::note_work(trace::Interval time, bool is_kept) {
  for (std::deque<Open>& stack : stacks_) {
    for (auto label = stack.rbegin(); label != stack.rend() && !label->start; ++label) {
      label->start = time.start;
    }
  }
  last_end_ = time.end;
  is_kept_ = is_kept;
}

void QueueLabels::finish() {
  for (std::deque<Open>& stack : stacks_) {
    for (; !stack.empty(); stack.pop_back()) {
      write(stack.back(), last_end_.value_or(0), stack.size() - 1, trace::unfinished);
    }
  }
}

}  // namespace timeloom::record
