#include "import/perfetto/sequence.h"

#include "trace/perfetto_fields.h"

namespace timeloom::import::perfetto {

namespace tag = trace::perfetto;

void Sequence::read_interned(std::string_view data) {
  each_field(data, [this](const ProtoField& table) {
    if (table.tag > argument_name && table.tag != argument_text) return;
    interned_[table.tag][field_of(table.bytes, tag::interned::id).number] =
        field_of(table.bytes, tag::interned::text).bytes;
  });
}

std::string_view Sequence::text(Interned table, uint64_t id) const {
  const auto names = interned_.find(table);
  if (names == interned_.end()) return trace::SegmentNames::lost;
  const auto found = names->second.find(id);
  return found != names->second.end() ? found->second : trace::SegmentNames::lost;
}

void Sequence::read_defaults(std::string_view defaults) {
  default_clock_ = field_of(defaults, tag::packet::clock).number;
  default_track_ = field_of(field_of(defaults, tag::packet::event).bytes, tag::event::track).number;
}

void Sequence::read_thread(std::string_view descriptor) {
  thread_ = {field_of(descriptor, tag::thread::pid).integer(),
             field_of(descriptor, tag::thread::tid).integer()};
  microseconds_ = field_of(descriptor, tag::thread::reference_time).number;
}

// The first reading of a shared clock fixes its offset, so that no span changes its length.
void Sequence::read_clocks(std::string_view snapshot, ClockOffsets& shared) {
  std::map<uint64_t, Clock> read;
  each_field(snapshot, [&read](const ProtoField& field) {
    if (field.tag != tag::snapshot::clock) return;
    const auto number = [&field](uint32_t inner) { return field_of(field.bytes, inner).number; };
    read[number(tag::clock::id)] = {number(tag::clock::reading),
                                    std::max<uint64_t>(number(tag::clock::unit), 1),
                                    number(tag::clock::is_incremental) != 0};
  });
  const auto is_own = [](uint64_t id) { return id >= tag::first_own_clock && id < 2 * tag::first_own_clock; };
  auto known = std::ranges::find_if(read, [&](const auto& entry) { return shared.contains(entry.first); });
  if (known == read.end()) known = read.find(tag::boot_clock);
  if (known == read.end()) known = read.begin();
  if (known == read.end()) return;
  const uint64_t now =
      known->second.reading * known->second.unit + (is_own(known->first) ? 0 : shared[known->first]);
  for (auto& [id, clock] : read) {
    clock.offset = now - clock.reading * clock.unit;
    is_own(id) ? void(clocks_[id] = clock) : void(shared.try_emplace(id, clock.offset));
  }
}

int64_t Sequence::time(uint64_t stamp, std::optional<uint64_t> clock, const ClockOffsets& shared) {
  const uint64_t id = clock.value_or(default_clock_);
  if (const auto own = clocks_.find(id); own != clocks_.end()) {
    if (own->second.is_incremental) stamp = own->second.reading += stamp;
    return static_cast<int64_t>(stamp * own->second.unit + own->second.offset);
  }
  const auto offset = shared.find(id != 0 ? id : tag::boot_clock);
  return static_cast<int64_t>(stamp + (offset != shared.end() ? offset->second : 0));
}

}  // namespace timeloom::import::perfetto
