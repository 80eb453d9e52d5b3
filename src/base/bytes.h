// Little-endian integers, varints and length-prefixed strings in a byte buffer.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/error.h"

namespace timeloom {

static_assert(std::endian::native == std::endian::little);

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

constexpr uint64_t zigzag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
}
constexpr int64_t unzigzag(uint64_t value) { return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1))); }

template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline void put_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

inline void put_string(std::string& out, std::string_view value) {
  put_varint(out, value.size());
  out.append(value);
}

// Reads untrusted bytes. Throws Error where they end early or break a limit.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(uint64_t size) {
    if (size > rest_.size()) throw Error("a field runs past the end of its data");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class T>
  T fixed() {
    return load<T>(bytes(sizeof(T)).data());
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = fixed<uint8_t>();
      value |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    throw Error("a number is longer than 64 bits");
  }

  uint64_t varint_up_to(uint64_t limit) {
    const uint64_t value = varint();
    if (value > limit) throw Error("a number is over its limit");
    return value;
  }

  uint32_t varint32() { return static_cast<uint32_t>(varint_up_to(UINT32_MAX)); }

  // The length of a list whose items take a byte or more each.
  size_t count() { return varint_up_to(rest_.size()); }

  std::string_view string() { return bytes(varint()); }

 private:
  std::string_view rest_;
};

}  // namespace timeloom
