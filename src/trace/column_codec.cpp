#include "trace/column_codec.h"

#include <algorithm>
#include <vector>

#include "base/bytes.h"
#include "trace/bin_coder.h"
#include "trace/compress.h"

namespace timeloom::trace {
namespace {

enum Encoding : uint8_t { constant = 0, varints = 1, planes = 2, bins = 3 };
constexpr uint8_t delta_flag = 0x10;

// Under this many values, no table or frame pays for itself.
constexpr size_t few_values = 24;

bool all_equal(std::span<const uint64_t> values) {
  return values.size() < 2 || std::memcmp(values.data(), &values[1], values.size_bytes() - 8) == 0;
}

// Judges by a sample whether the steps between values are much shorter than the values.
bool counts_up(std::span<const uint64_t> values) {
  const size_t stride = values.size() / 256 + 1;
  size_t value_bits = 0;
  size_t step_bits = 0;
  size_t repeats = 0;
  size_t samples = 0;
  for (size_t i = 1; i < values.size(); i += stride, ++samples) {
    value_bits += std::bit_width(values[i]);
    step_bits += std::bit_width(zigzag(static_cast<int64_t>(values[i] - values[i - 1])));
    repeats += values[i] == values[i - 1] ? 1 : 0;
  }
  return step_bits * 2 < value_bits && (repeats * 2 < samples || value_bits > 16 * samples);
}

void encode_planes(std::span<const uint64_t> values, std::string& out) {
  uint64_t all = 0;
  for (const uint64_t value : values) all |= value;
  const size_t width = (std::bit_width(all) + 7) / 8;
  thread_local std::string bytes;
  bytes.resize(width * values.size());
  char* next = bytes.data();
  for (size_t plane = 0; plane < width; ++plane) {
    for (const uint64_t value : values) *next++ = static_cast<char>(value >> (8 * plane));
  }
  compress(bytes, out, values.size() >= 512 ? values.size() : 0);
}

void decode_planes(std::string_view frame, std::span<uint64_t> values) {
  thread_local std::string bytes;
  decompress(frame, values.size_bytes(), bytes);
  if (bytes.empty() || bytes.size() % values.size() != 0) throw Error("a column has the wrong length");
  const auto* next = reinterpret_cast<const uint8_t*>(bytes.data());
  for (uint64_t& value : values) value = *next++;
  for (size_t plane = 1; plane < bytes.size() / values.size(); ++plane) {
    for (uint64_t& value : values) value |= uint64_t{*next++} << (8 * plane);
  }
}

// `out` holds one byte, which this leaves for the caller to fill.
Encoding encode_varied(std::span<const uint64_t> values, Content content, std::string& out) {
  if (values.size() < few_values) {
    for (const uint64_t value : values) put_varint(out, value);
    return varints;
  }
  const BinEncoder binned(values);
  if (content == Content::patterned) {
    encode_planes(values, out);
    // Planes decode faster, so they win a near tie.
    if (out.size() <= binned.estimated_bytes() + binned.estimated_bytes() / 1024) return planes;
    out.resize(1);
  }
  binned.encode(out);
  return bins;
}

}  // namespace

void encode_column(std::span<const uint64_t> values, Content content, std::string& out) {
  thread_local std::string body;
  thread_local std::vector<uint64_t> steps;
  body.assign(1, constant);
  uint8_t encoding = constant;
  if (all_equal(values)) {
    if (!values.empty() && values[0] != 0) put_varint(body, values[0]);
  } else if (content == Content::patterned && counts_up(values)) {
    steps.resize(values.size());
    uint64_t previous = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      steps[i] = zigzag(static_cast<int64_t>(values[i] - previous));
      previous = values[i];
    }
    encoding = encode_varied(steps, content, body) | delta_flag;
  } else {
    encoding = encode_varied(values, content, body);
  }
  body[0] = static_cast<char>(encoding);
  put_string(out, body);
}

std::optional<uint64_t> constant_value(std::string_view encoded) {
  ByteReader in(encoded);
  if (in.fixed<uint8_t>() != constant) return std::nullopt;
  return in.done() ? 0 : in.varint();
}

void decode_column(std::string_view encoded, std::span<uint64_t> values) {
  if (values.empty()) return;
  if (const std::optional<uint64_t> value = constant_value(encoded)) {
    std::ranges::fill(values, *value);
    return;
  }
  ByteReader in(encoded);
  const auto encoding = in.fixed<uint8_t>();
  switch (encoding & ~delta_flag) {
    case varints:
      for (uint64_t& value : values) value = in.varint();
      break;
    case planes:
      decode_planes(in.rest(), values);
      break;
    case bins:
      decode_bins(in, values);
      break;
    default:
      throw Error("a column has an unknown encoding");
  }
  if ((encoding & delta_flag) != 0) {
    uint64_t sum = 0;
    for (uint64_t& value : values) value = sum += static_cast<uint64_t>(unzigzag(value));
  }
}

}  // namespace timeloom::trace
