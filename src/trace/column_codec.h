// Stores a column of 64-bit values in whichever of four encodings suits it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace timeloom::trace {

enum class Content {
  measured,   // times: never the same twice, so no search is made for repeats
  patterned,  // names, sizes and ids: often repeating or counting up
};

// Appends the column with its length in front, so that a reader can skip it. No values stand for zeros.
void encode_column(std::span<const uint64_t> values, Content content, std::string& out);

// Takes the column without its length. Throws Error if it is malformed.
void decode_column(std::string_view encoded, std::span<uint64_t> values);

// The value of a column that is the same throughout.
std::optional<uint64_t> constant_value(std::string_view encoded);

}  // namespace timeloom::trace
