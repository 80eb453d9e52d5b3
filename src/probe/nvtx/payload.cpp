#include "probe/nvtx/payload.h"

#include <cstdlib>

namespace timeloom::probe {
namespace {

using nvtx::SchemaEntry;
using Form = wire::FieldHeader::Form;

constexpr size_t max_entries = 4096;

// An entry of a schema, or a value of an enumeration in `detail`.
struct Entry {
  const wire::Name* name;
  uint64_t flags;
  uint64_t type;
  uint64_t detail;
  uint64_t offset;
};

// Its entries follow it. Schemas are never freed.
struct Schema {
  const Schema* older;
  uint32_t domain;
  uint64_t id;
  size_t enum_size;  // 0 for a structure
  size_t pack_alignment;
  size_t entry_count;

  const Entry* entries() const { return reinterpret_cast<const Entry*>(this + 1); }
};

std::atomic<const Schema*> newest_schema = nullptr;
std::atomic<uint64_t> next_dynamic_id = nvtx::first_dynamic_id;

const Schema* find_schema(uint32_t domain, uint64_t id) {
  const Schema* schema = newest_schema.load(std::memory_order_acquire);
  while (schema != nullptr && (schema->id != id || schema->domain != domain)) schema = schema->older;
  return schema;
}

template <class MakeEntry>
uint64_t add_schema(Schema description, const MakeEntry& make_entry) {
  const KeepErrno keep;
  if (description.id == 0) description.id = next_dynamic_id++;
  if (description.entry_count > max_entries) return description.id;
  auto* schema = static_cast<Schema*>(std::malloc(sizeof(Schema) + description.entry_count * sizeof(Entry)));
  if (schema == nullptr) return description.id;
  *schema = description;
  for (size_t i = 0; i < description.entry_count; ++i) {
    reinterpret_cast<Entry*>(schema + 1)[i] = make_entry(i);
  }
  while (!newest_schema.compare_exchange_weak(schema->older, schema)) {
  }
  return description.id;
}

struct Scalar {
  size_t size = 0;  // 0 if the type is not one that we read
  Form form = Form::natural;
};

Scalar scalar_of(uint64_t type) {
  // Types 1 to 18 are the signed and the unsigned form of char, short, int, long, long long and int8 to
  // int64.
  constexpr std::array<uint8_t, 9> integer_sizes = {1, 2, 4, 8, 8, 1, 2, 4, 8};
  if (type >= 1 && type <= 18) {
    return {integer_sizes[(type - 1) / 2], type % 2 == 1 ? Form::integer : Form::natural};
  }
  const auto is_any = [type](std::initializer_list<uint64_t> types) {
    return std::ranges::count(types, type) > 0;
  };
  if (is_any({19, 43})) return {4, Form::real};
  if (is_any({20, 44})) return {8, Form::real};
  if (is_any({22, 23, 70, 72, 74, SchemaEntry::registered_string})) return {8};  // size, address, scope, ids
  if (is_any({68, 69, 71, 73})) return {4};                                      // category, colour, ids
  if (type == 32) return {1};                                                    // byte
  if (is_any({SchemaEntry::c_string, SchemaEntry::utf8_string})) return {1, Form::string};
  return {};
}

uint64_t load_natural(const char* bytes, size_t size) {
  uint64_t value = 0;
  std::memcpy(&value, bytes, std::min(size, sizeof value));
  return value;
}

// Reads one payload. Each step returns false where the rest of it cannot be read.
class Flattener {
 public:
  Flattener(uint32_t domain, const nvtx::PayloadData& payload, FieldBuffer& buffer, Note& note)
      : domain_(domain),
        bytes_(static_cast<const char*>(payload.bytes)),
        size_(payload.size),
        buffer_(buffer),
        note_(note) {}

  bool read(uint64_t type) {
    if (bytes_ == nullptr) return false;
    if (const Schema* schema = find_schema(domain_, type); schema != nullptr && schema->enum_size == 0) {
      pack_alignment_ = schema->pack_alignment;
      for (index_ = 0; index_ < schema->entry_count; ++index_) {
        if (!read_entry(schema->entries()[index_])) return false;
      }
      return true;
    }
    // A predefined type may stand for a schema, and then the payload is one value or an array of them.
    const Scalar scalar = scalar_of(type);
    if (scalar.form == Form::string) return add_text({}, bytes_, strnlen(bytes_, size_));
    const bool is_array = scalar.size > 0 && size_ > scalar.size;
    return read_entry({nullptr, is_array ? SchemaEntry::fixed_array : uint64_t{0}, type,
                       is_array ? size_ / scalar.size : 0, 0});
  }

 private:
  bool read_entry(const Entry& entry) {
    const Schema* names = entry.type > UINT16_MAX ? find_schema(domain_, entry.type) : nullptr;
    const Scalar scalar = names != nullptr ? Scalar{names->enum_size} : scalar_of(entry.type);
    if (scalar.size == 0 || scalar.size > 8 || (entry.flags & SchemaEntry::is_offset) != 0) return false;
    const uint64_t array = entry.flags & SchemaEntry::array_mask;
    const bool is_text = scalar.form == Form::string;
    // A string with no stated length is a pointer.
    const bool is_pointer =
        (entry.flags & SchemaEntry::is_pointer) != 0 || (is_text && array == 0 && entry.detail == 0);

    const size_t natural_alignment = is_pointer ? sizeof(void*) : scalar.size;
    const size_t alignment =
        pack_alignment_ != 0 ? std::min(pack_alignment_, natural_alignment) : natural_alignment;
    const size_t offset =
        entry.offset != 0 ? entry.offset : (cursor_ + alignment - 1) / alignment * alignment;
    if (offset > size_) return false;
    const char* value = bytes_ + offset;

    size_t items = 1;
    if (array == SchemaEntry::fixed_array || (is_text && array == 0)) items = entry.detail;
    if (array == SchemaEntry::length_in_entry) {
      if (entry.detail >= std::min(index_, earlier_.size())) return false;
      items = earlier_[entry.detail];
    }
    if (array == SchemaEntry::zero_terminated && is_text && !is_pointer) {
      items = strnlen(value, size_ - offset) + 1;
    }
    if (array > SchemaEntry::length_in_entry || (array == SchemaEntry::zero_terminated && !is_text)) {
      return false;
    }
    if (is_pointer ? sizeof(void*) > size_ - offset : items > (size_ - offset) / scalar.size) return false;
    const size_t size = is_pointer ? sizeof(void*) : items * scalar.size;
    cursor_ = offset + size;
    const uint64_t number = load_natural(value, size);
    if (index_ < earlier_.size()) earlier_[index_] = number;

    if (is_text) {
      const char* text = is_pointer ? reinterpret_cast<const char*>(number) : value;
      const size_t longest =
          is_pointer && (items == 0 || array == SchemaEntry::zero_terminated) ? wire::max_open_text : items;
      return text == nullptr || add_text(entry, text, strnlen(text, longest));
    }
    if (is_pointer) return add(entry, {sizeof(void*)}, value, size);
    const wire::Name* label = array == 0 ? label_of(entry, names, number) : nullptr;
    return label != nullptr ? add_text(entry, label->text(), label->size) : add(entry, scalar, value, size);
  }

  static const wire::Name* label_of(const Entry& entry, const Schema* names, uint64_t number) {
    if (entry.type == SchemaEntry::registered_string) return reinterpret_cast<const wire::Name*>(number);
    for (size_t i = 0; names != nullptr && i < names->entry_count; ++i) {
      if (names->entries()[i].detail == number) return names->entries()[i].name;
    }
    return nullptr;
  }

  bool add_text(const Entry& entry, const char* text, size_t size) {
    if ((entry.flags & SchemaEntry::meaning_mask) != SchemaEntry::is_message) {
      return add(entry, {1, Form::string}, text, size);
    }
    note_.details.name_size = 0;
    note_.set_text(text, size);
    return true;
  }

  bool add(const Entry& entry, Scalar scalar, const char* value, size_t size) {
    if ((entry.flags & SchemaEntry::hidden) != 0) return true;
    const size_t used = note_.details.fields_size;
    if (used + sizeof(wire::FieldHeader) + size > buffer_.size()) return false;
    const wire::FieldHeader header = {entry.name != nullptr ? entry.name->id : wire::NameId::none,
                                      static_cast<uint16_t>(size), scalar.form,
                                      static_cast<uint8_t>(scalar.size)};
    std::memcpy(&buffer_[used], &header, sizeof header);
    std::memcpy(buffer_.data() + used + sizeof header, value, size);
    note_.details.fields_size = static_cast<uint16_t>(used + sizeof header + size);
    return true;
  }

  uint32_t domain_;
  const char* bytes_;
  size_t size_;
  FieldBuffer& buffer_;
  Note& note_;
  size_t pack_alignment_ = 0;
  size_t cursor_ = 0;
  size_t index_ = 0;
  // The values of the first entries, one of which may be the length of a later array.
  std::array<uint64_t, 16> earlier_{};
};

}  // namespace

uint64_t register_schema(uint32_t domain, const nvtx::SchemaAttributes* attributes) {
  using Attributes = nvtx::SchemaAttributes;
  if (attributes == nullptr || attributes->entries == nullptr) return 0;
  const auto has = [attributes](uint64_t field) { return (attributes->fields & field) != 0; };
  Schema schema{.domain = domain, .id = has(Attributes::has_id) ? attributes->id : 0};
  if (has(Attributes::has_alignment)) schema.pack_alignment = attributes->pack_alignment;
  schema.entry_count = has(Attributes::has_count) ? attributes->entry_count : 0;
  if (schema.entry_count == 0) {
    while (attributes->entries[schema.entry_count].type != 0) ++schema.entry_count;
  }
  // A union gets an id but no entry here, so its payloads are counted as skipped.
  if (has(Attributes::has_type) && attributes->type > Attributes::dynamic_layout) {
    schema.entry_count = max_entries + 1;
  }
  return add_schema(schema, [attributes](size_t i) {
    const SchemaEntry& entry = attributes->entries[i];
    return Entry{register_name(entry.name), entry.flags, entry.type, entry.detail, entry.offset};
  });
}

uint64_t register_enum(uint32_t domain, const nvtx::EnumAttributes* attributes) {
  if (attributes == nullptr || attributes->entries == nullptr) return 0;
  const Schema schema{.domain = domain,
                      .id = (attributes->fields & nvtx::EnumAttributes::has_id) != 0 ? attributes->id : 0,
                      .enum_size = attributes->size != 0 ? attributes->size : sizeof(int),
                      .entry_count = attributes->entry_count};
  return add_schema(schema, [attributes](size_t i) {
    return Entry{.name = register_name(attributes->entries[i].name), .detail = attributes->entries[i].value};
  });
}

void read_payloads(uint32_t domain, const nvtx::PayloadData* payloads, size_t count, FieldBuffer& buffer,
                   Note& note) {
  note.fields = buffer.data();
  for (size_t i = 0; payloads != nullptr && i < count; ++i) {
    if (!Flattener(domain, payloads[i], buffer, note).read(payloads[i].schema)) {
      count_loss(wire::Loss::payload_skipped);
    }
  }
}

}  // namespace timeloom::probe
