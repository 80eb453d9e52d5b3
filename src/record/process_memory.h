// Reads the memory that a process shares. The target may have overwritten it, so every offset is checked.
#pragma once

#include <map>
#include <string>

#include "base/file.h"
#include "wire/shared.h"

namespace timeloom::record {

class ProcessMemory {
 public:
  static bool fits(const Mapping& mapping) { return mapping.size() >= sizeof(wire::ProcessMemory); }

  explicit ProcessMemory(Mapping mapping) : mapping_(std::move(mapping)) {}

  wire::ProcessMemory& header() const { return *reinterpret_cast<wire::ProcessMemory*>(mapping_.data()); }

  // "" for none.
  std::string name(wire::NameId id) const;
  std::string domain_name(uint32_t domain) const {
    return name(header().domains[domain].load(std::memory_order_acquire));
  }
  const std::string& category_name(uint32_t domain, uint32_t category);

 private:
  Mapping mapping_;
  std::map<std::pair<uint32_t, uint32_t>, std::string> categories_;
  wire::NameId newest_category_ = wire::NameId::none;
};

}  // namespace timeloom::record
