#include "record/cpu/address_space.h"

#include "base/text.h"

namespace timeloom::record {
namespace {

// "START-END PERMISSIONS OFFSET DEVICE INODE PATH".
std::optional<Region> parse_line(std::string_view line) {
  std::array<std::string_view, 5> fields;
  for (std::string_view& field : fields) {
    field = line.substr(0, line.find(' '));
    line.remove_prefix(std::min(field.size() + 1, line.size()));
  }
  const std::optional<uint64_t> start = take_hexadecimal(fields[0]);
  if (!start || !fields[0].starts_with('-') || fields[1].find('x') == std::string_view::npos) {
    return std::nullopt;
  }
  fields[0].remove_prefix(1);
  return Region{*start, take_hexadecimal(fields[0]).value_or(0), take_hexadecimal(fields[2]).value_or(0),
                static_cast<uint64_t>(parse_integer(fields[4]).value_or(0)), std::string(trim(line))};
}

}  // namespace

void AddressSpace::retire(uint64_t start, const Part& part, trace::Nanos time) {
  constexpr size_t most_remembered = 4096;
  constexpr trace::Nanos longest_remembered = 5'000'000'000;
  past_.push_back({start, part, time});
  while (past_.size() > most_remembered || past_.front().until < time - longest_remembered) past_.pop_front();
}

void AddressSpace::add(Region region) {
  if (region.end <= region.start) return;
  auto at = current_.lower_bound(region.start);
  if (at != current_.begin() && std::prev(at)->second.end > region.start) --at;
  while (at != current_.end() && at->first < region.end) {
    const auto [start, part] = *at;
    at = current_.erase(at);
    retire(start, part, region.since);
    if (start < region.start) current_[start] = {region.start, part.region};
    if (part.end > region.end) at = current_.emplace(region.end, part).first;
  }
  const auto added = std::make_shared<Region>(std::move(region));
  current_[added->start] = {added->end, added};
}

void AddressSpace::set_all(std::string_view maps, trace::Nanos time) {
  std::map<uint64_t, Part> before = std::exchange(current_, {});
  for (const std::string_view line : split(maps, '\n')) {
    std::optional<Region> region = parse_line(line);
    if (!region) continue;
    const auto old = before.find(region->start);
    const auto identity = [](const Region& of) { return std::tie(of.start, of.end, of.offset, of.inode); };
    // A file that has been deleted since has a word more in its path.
    if (old != before.end() && identity(*old->second.region) == identity(*region) &&
        region->path.starts_with(old->second.region->path)) {
      current_.insert(before.extract(old));
    } else {
      region->since = time;
      add(std::move(*region));
    }
  }
  for (const auto& [start, part] : before) retire(start, part, time);
}

void AddressSpace::start_anew(trace::Nanos time, const AddressSpace* parent) {
  for (const auto& [start, part] : std::exchange(current_, {})) retire(start, part, time);
  if (parent != nullptr) current_ = parent->current_;
}

Region* AddressSpace::find(uint64_t address, trace::Nanos time) const {
  Region* found = nullptr;
  if (const auto after = current_.upper_bound(address); after != current_.begin()) {
    if (const Part& part = std::prev(after)->second; address < part.end) found = part.region.get();
  }
  for (auto past = past_.rbegin(); past != past_.rend() && past->until > time; ++past) {
    if (address >= past->start && address < past->part.end) found = past->part.region.get();
  }
  return found;
}

}  // namespace timeloom::record
