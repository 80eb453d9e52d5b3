#include "base/string_table.h"

#include <xxhash.h>

#include <algorithm>

namespace timeloom {

StringTable::StringTable() : strings_(1), slots_(256) {}

uint32_t StringTable::intern(std::string_view text) {
  if (text.empty()) return 0;
  const auto hash = static_cast<uint32_t>(XXH3_64bits(text.data(), text.size()));
  const size_t mask = slots_.size() - 1;
  size_t at = hash & mask;
  for (; slots_[at].id != 0; at = (at + 1) & mask) {
    if (slots_[at].hash == hash && strings_[slots_[at].id] == text) return slots_[at].id;
  }
  const auto id = static_cast<uint32_t>(strings_.size());
  slots_[at] = {hash, id};
  strings_.push_back(store(text));
  if (strings_.size() * 2 > slots_.size()) grow();
  return id;
}

std::string_view StringTable::store(std::string_view text) {
  if (chunks_.empty() || chunks_.back().capacity() - chunks_.back().size() < text.size()) {
    chunks_.emplace_back().reserve(std::max<size_t>(text.size(), 64 << 10));
  }
  std::vector<char>& chunk = chunks_.back();
  chunk.insert(chunk.end(), text.begin(), text.end());
  bytes_ += text.size();
  return {chunk.data() + chunk.size() - text.size(), text.size()};
}

void StringTable::grow() {
  std::vector<Slot> larger(slots_.size() * 2);
  const size_t mask = larger.size() - 1;
  for (const Slot& slot : slots_) {
    if (slot.id == 0) continue;
    size_t at = slot.hash & mask;
    while (larger[at].id != 0) at = (at + 1) & mask;
    larger[at] = slot;
  }
  slots_.swap(larger);
}

}  // namespace timeloom
