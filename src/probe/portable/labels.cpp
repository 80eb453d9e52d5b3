#include "probe/portable/labels.h"

#include "probe/core/ranges.h"

namespace timeloom::portable {
namespace {

constexpr size_t max_open = 4096;

uint32_t domain_of(Api api) {
  static constinit std::array<std::atomic<uint32_t>, record::api_count> domains{};
  std::atomic<uint32_t>& domain = domains[static_cast<size_t>(api)];
  if (domain == 0) {
    domain = probe::domain_named(probe::register_name(record::titles[static_cast<size_t>(api)]));
  }
  return domain;
}

}  // namespace

bool Labels::add(const Label& label) {
  if (!probe::is_recording()) return false;
  if (label.kind == record::Mark::end) {
    if (unrecorded_ == 0 && open_.empty()) return false;
    unrecorded_ > 0 ? void(--unrecorded_) : probe::end_range(open_.take_last(), {});
    return true;
  }
  probe::Note note;
  note.set_text(label.name.data(), label.name.size());
  note.details.color = label.color;
  note.details.flags = label.color != 0 ? wire::Details::has_color : 0;
  if (label.kind == record::Mark::instant) {
    probe::write_instant(wire::Kind::mark, domain_of(label.api), note);
  } else if (unrecorded_ == 0 && open_.size() < max_open && open_.add(0)) {
    open_[open_.size() - 1] = probe::start_range(domain_of(label.api), note);
  } else {
    ++unrecorded_;
    count_untimed(label.api, Reason::no_room);
  }
  return true;
}

void Labels::end_all() {
  unrecorded_ = 0;
  while (!open_.empty()) probe::end_range(open_.take_last(), {});
}

}  // namespace timeloom::portable
