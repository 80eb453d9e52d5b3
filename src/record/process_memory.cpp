#include "record/process_memory.h"

#include <vector>

#include "base/bytes.h"

namespace timeloom::record {

std::string ProcessMemory::name(wire::NameId id) const {
  const size_t offset = static_cast<size_t>(id) * 8;
  if (offset < sizeof(wire::ProcessMemory) || offset + sizeof(wire::Name) > mapping_.size()) return "";
  const size_t size = load<wire::Name>(mapping_.data() + offset).size;
  const size_t start = offset + sizeof(wire::Name);
  return {mapping_.data() + start, std::min({size, mapping_.size() - start, wire::max_open_text})};
}

const std::string& ProcessMemory::category_name(uint32_t domain, uint32_t category) {
  const wire::NameId newest = header().newest_category.load(std::memory_order_acquire);
  std::vector<wire::CategoryName> added;
  for (wire::NameId id = newest; id > newest_category_;) {
    const std::string bytes = name(id);
    if (bytes.size() != sizeof(wire::CategoryName)) break;
    added.push_back(load<wire::CategoryName>(bytes.data()));
    if (added.back().older >= id) break;
    id = added.back().older;
  }
  newest_category_ = newest;
  for (size_t i = added.size(); i-- > 0;) {
    categories_[{added[i].domain, added[i].category}] = name(added[i].name);
  }

  static const std::string none;
  const auto found = categories_.find({domain, category});
  return found != categories_.end() ? found->second : none;
}

}  // namespace timeloom::record
