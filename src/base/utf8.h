#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace timeloom {

// Each byte that is not UTF-8, and each 0, becomes U+FFFD.
std::string valid_utf8(std::string_view raw);

// Half of a surrogate pair becomes U+FFFD.
inline void append_utf8(std::string& out, uint32_t code) {
  if (code >> 11 == 0x1b) code = 0xfffd;
  if (code < 0x80) return out.push_back(static_cast<char>(code));
  int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out.push_back(static_cast<char>(0xff80 >> more | code >> (6 * more)));
  while (more-- > 0) out.push_back(static_cast<char>(0x80 | (code >> (6 * more) & 0x3f)));
}

}  // namespace timeloom
