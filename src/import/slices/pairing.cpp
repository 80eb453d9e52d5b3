#include "import/slices/pairing.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/format.h"

namespace timeloom::import {

using trace::Nanos;

class Pairing::Walk {
 public:
  Walk(Pairing& owner, const Visit& visit)
      : owner_(owner), visit_(visit), last_time_(std::max(owner.last_time_, owner.builder_.time().end)) {}

  void add(Lane lane, Nanos time, std::string_view record) {
    if (lane != lane_ || time != time_) retry_early_ends();
    if (lane != lane_) close_lane();
    lane_ = lane;
    time_ = time;
    const auto edge = static_cast<Edge>(record[0]);
    if (edge == whole) emit(time, record, "", 0);
    if (edge == begin) open_.emplace_back(time, record);
    if (edge == end && !close(record, true)) early_ends_.emplace_back(record);
  }

  uint64_t finish() {
    retry_early_ends();
    close_lane();
    return without_beginning_;
  }

 private:
  static uint64_t name_in(std::string_view record) { return ByteReader(record.substr(2)).varint(); }

  // An end with a name closes the innermost of that name. Few writers give ends a name, and some another one.
  bool close(std::string_view ending, bool must_match) {
    constexpr size_t most_searched = 64;
    const uint64_t name = name_in(ending);
    const auto last = open_.rbegin() + static_cast<ptrdiff_t>(std::min(open_.size(), most_searched));
    const auto found = std::find_if(
        open_.rbegin(), last, [&](const auto& entry) { return name == 0 || name_in(entry.second) == name; });
    if (open_.empty() || (found == last && must_match)) return false;
    // What began at this very time is the next slice, and not the one that ends.
    auto closed = std::prev(found != last ? found.base() : open_.end());
    while (found == last && closed != open_.begin() && closed->first == time_ && open_.end() - closed < 64) {
      --closed;
    }
    emit(closed->first, closed->second, ending, 0);
    open_.erase(closed);
    return true;
  }

  // In a shuffled file, the end of a slice with no length may come before its beginning.
  void retry_early_ends() {
    for (const std::string& ending : std::exchange(early_ends_, {})) {
      without_beginning_ += close(ending, false) ? 0 : 1;
    }
  }

  void close_lane() {
    time_ = last_time_;
    for (; !open_.empty(); open_.pop_back()) {
      emit(open_.back().first, open_.back().second, "", trace::unfinished);
    }
  }

  // Returns the slice of this record, and adds its arguments and its extra bytes to those gathered.
  Slice read(std::string_view record) {
    const StringTable& names = owner_.names_;
    ByteReader in(record.substr(2));
    Slice slice = {.form = static_cast<Slice::Form>(record[1]), .name = names[in.varint32()]};
    slice.category = names[in.varint32()];
    slice.place = {unzigzag(in.varint()), unzigzag(in.varint())};
    slice.end = unzigzag(in.varint());
    extra_ += in.string();
    const size_t earlier = arguments_.size();
    while (!in.done()) {
      const JsonMember member = {names[in.varint32()], {in.string(), JsonValue::Kind{in.fixed<uint8_t>()}}};
      const std::span before = std::span(arguments_).first(std::min<size_t>(earlier, 64));
      const auto same = std::ranges::find(before, member.key, &JsonMember::key);
      same != before.end() ? void(*same = member) : arguments_.push_back(member);
    }
    return slice;
  }

  void emit(Nanos start, std::string_view beginning, std::string_view ending, uint8_t flags) {
    arguments_.clear();
    extra_.clear();
    Slice slice = read(beginning);
    if (!ending.empty()) read(ending);
    slice.start = start;
    slice.end += time_;
    slice.flags = flags;
    slice.arguments = arguments_;
    owner_.builder_.between_events();
    visit_(lane_, slice, extra_);
  }

  Pairing& owner_;
  const Visit& visit_;
  Nanos last_time_;
  Lane lane_{};
  Nanos time_ = 0;
  std::vector<std::pair<Nanos, std::string>> open_;
  std::vector<std::string> early_ends_;
  std::vector<JsonMember> arguments_;
  std::string extra_;
  uint64_t without_beginning_ = 0;
};

void Pairing::add(Lane lane, Edge edge, const Slice& slice, std::string_view extra) {
  record_ = {static_cast<char>(edge), static_cast<char>(slice.form)};
  put_varint(record_, names_.intern(slice.name.substr(0, trace::max_string_size)));
  put_varint(record_, names_.intern(slice.category));
  for (const int64_t value :
       {slice.place.pid, slice.place.tid, edge == whole ? slice.end - slice.start : 0}) {
    put_varint(record_, zigzag(value));
  }
  put_string(record_, extra);
  for (const auto& [key, value] : slice.arguments) {
    put_varint(record_, names_.intern(key));
    put_string(record_, value.bytes);
    record_ += static_cast<char>(value.kind);
  }
  edges_.add({lane[0], lane[1], slice.start}, record_);
  last_time_ = std::max(last_time_, slice.start);
}

void Pairing::finish(const Visit& visit) {
  Walk walk(*this, visit);
  edges_.drain([&walk](const KeyedSorter::Key& key, std::string_view record) {
    walk.add({key[0], key[1]}, key[2], record);
  });
  builder_.report(
      {"end_without_begin",
       text("Events of {} that end a span which never began, and are left out: {{count}}. It happens "
            "when a capture starts inside a span.",
            builder_.name()),
       "nvtx", true, walk.finish()});
}

}  // namespace timeloom::import
