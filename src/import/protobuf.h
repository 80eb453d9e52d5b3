// The fields of a protobuf message that is not trusted, whatever their wire types are.
#pragma once

#include <protozero/pbf_reader.hpp>

#include <bit>
#include <string_view>

#include "base/bytes.h"

namespace timeloom::import {

struct ProtoField {
  uint32_t tag = 0;
  bool has_bytes = false;
  uint64_t number = 0;
  std::string_view bytes;

  int64_t integer() const { return static_cast<int64_t>(number); }
  double real() const { return std::bit_cast<double>(number); }

  // The values of a repeated field, packed or not.
  template <class Visit>
  void each_number(const Visit& visit, bool is_fixed = false) const {
    if (!has_bytes) return visit(number);
    for (ByteReader in(bytes); !in.done();) visit(is_fixed ? in.fixed<uint64_t>() : in.varint());
  }
};

// Throws Error where the message is cut or malformed.
template <class Visit>
void each_field(std::string_view message, const Visit& visit) {
  using protozero::pbf_wire_type;
  try {
    for (protozero::pbf_reader in(message.data(), message.size()); in.next();) {
      ProtoField field = {in.tag(), in.wire_type() == pbf_wire_type::length_delimited};
      if (field.has_bytes) {
        const protozero::data_view view = in.get_view();
        field.bytes = {view.data(), view.size()};
      } else if (in.wire_type() == pbf_wire_type::varint) {
        field.number = in.get_uint64();
      } else {
        field.number = in.wire_type() == pbf_wire_type::fixed64 ? in.get_fixed64() : in.get_fixed32();
      }
      visit(field);
    }
  } catch (const protozero::exception&) {
    throw Error("a protobuf message is cut or malformed");
  }
}

// The last field with this tag, or an empty one with the tag 0.
inline ProtoField field_of(std::string_view message, uint32_t tag) {
  ProtoField found;
  each_field(message, [&](const ProtoField& field) { found = field.tag == tag ? field : found; });
  return found;
}

}  // namespace timeloom::import
