#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace timeloom {

// Gives each distinct string a dense number. The empty string is 0. Views stay valid as the table grows.
class StringTable {
 public:
  StringTable();
  StringTable(StringTable&&) noexcept = default;
  StringTable& operator=(StringTable&&) noexcept = default;

  uint32_t intern(std::string_view text);
  std::string_view operator[](uint32_t id) const { return strings_[id]; }
  size_t size() const { return strings_.size(); }
  size_t bytes() const { return bytes_; }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t id = 0;  // 0 marks a free slot
  };

  std::string_view store(std::string_view text);
  void grow();

  std::vector<std::string_view> strings_;
  std::vector<Slot> slots_;
  std::vector<std::vector<char>> chunks_;
  size_t bytes_ = 0;
};

}  // namespace timeloom
