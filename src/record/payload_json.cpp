#include "record/payload_json.h"

#include <cmath>

#include "base/bytes.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::record {
namespace {

using wire::FieldHeader;

std::string number_json(std::string_view bytes, FieldHeader::Form form) {
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), bytes.size());
  const size_t unused = 64 - 8 * bytes.size();
  if (form == FieldHeader::integer) return std::to_string(static_cast<int64_t>(bits << unused) >> unused);
  if (form != FieldHeader::real) return std::to_string(bits);
  const auto finite = [](auto value) { return std::isfinite(value) ? text("{}", value) : "null"; };
  return bytes.size() == 4 ? finite(load<float>(&bits)) : finite(load<double>(&bits));
}

std::string value_json(const FieldHeader& field, std::string_view bytes) {
  if (field.form == FieldHeader::string) return json_string(bytes);
  if (field.item_size == 0 || field.item_size > 8) return "null";
  std::vector<std::string> items;
  for (; bytes.size() >= field.item_size; bytes.remove_prefix(field.item_size)) {
    items.push_back(number_json(bytes.substr(0, field.item_size), field.form));
  }
  return items.size() == 1 ? items[0] : "[" + join(items, ",") + "]";
}

}  // namespace

std::string payload_json(std::string_view fields, const ProcessMemory& memory) {
  std::vector<std::string> members;
  while (fields.size() >= sizeof(FieldHeader)) {
    const auto field = load<FieldHeader>(fields.data());
    const std::string_view bytes = fields.substr(sizeof field, field.size);
    fields.remove_prefix(sizeof field + bytes.size());
    std::string name = memory.name(field.name);
    if (name.empty()) name = std::to_string(members.size());
    members.push_back(json_string(name) + ":" + value_json(field, bytes));
  }
  return members.empty() ? "" : "{" + join(members, ",") + "}";
}

}  // namespace timeloom::record
