// The part of NVTX 3's injection interface that we use. It is stable, and declaring it here lets the probe
// build without CUDA. tests/programs/nvtx_abi.cpp checks it against the real headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace timeloom::nvtx {

enum MessageType : int32_t { ascii = 1, wide = 2, registered = 3 };
enum PayloadType : int32_t {
  uint64_value = 1,
  int64_value,
  double_value,
  uint32_value,
  int32_value,
  float_value,
  extended = static_cast<int32_t>(0xDFBD0009),
};
inline constexpr int32_t argb_color = 1;

struct Attributes {
  uint16_t version;
  uint16_t size;
  uint32_t category;
  int32_t color_type;
  uint32_t color;
  int32_t payload_type;
  int32_t payload_count;  // of an extended payload
  uint64_t payload;
  int32_t message_type;
  const void* message;
};

using Function = void (*)();
using GetExportTable = const void* (*)(uint32_t id);
enum ExportTable : uint32_t { callbacks_table = 1, version_table = 3 };
enum Module : uint32_t { core_module = 1, driver_module = 2, runtime_module = 4, domain_module = 5 };

struct Callbacks {
  size_t size;
  int (*get_slots)(Module module, Function*** slots, unsigned* count);
};

struct VersionInfo {
  size_t size;
  uint32_t version;
  uint32_t reserved;
  void (*set_injection_version)(uint32_t version);
};

enum CoreSlot : uint8_t {
  mark_ex = 1,
  mark_a,
  mark_w,
  range_start_ex,
  range_start_a,
  range_start_w,
  range_end,
  range_push_ex,
  range_push_a,
  range_push_w,
  range_pop,
  name_category_a,
  name_category_w,
  name_thread_a,
  name_thread_w,
};

// The slot after each takes a wide string.
enum DriverSlot : uint8_t { name_cu_device = 1, name_cu_context = 3, name_cu_stream = 5 };
enum RuntimeSlot : uint8_t { name_cuda_device = 1, name_cuda_stream = 3 };

enum DomainSlot : uint8_t {
  domain_mark = 1,
  domain_range_start,
  domain_range_end,
  domain_range_push,
  domain_range_pop,
  domain_name_category_a = 8,
  domain_name_category_w,
  domain_register_string_a,
  domain_register_string_w,
  domain_create_a,
  domain_create_w,
};

// The payload extension.

inline constexpr uint16_t payload_module = 2;

struct ExtensionSegment {
  size_t id;
  size_t slot_count;
  intptr_t* slots;
};

struct ExtensionModule {
  uint16_t nvtx_version;
  uint16_t size;
  uint16_t id;
  uint16_t compatibility;
  size_t segment_count;
  ExtensionSegment* segments;
};

enum PayloadSlot : uint8_t {
  schema_register = 0,
  enum_register,
  payload_mark,
  payload_range_push,
  payload_range_pop,
  payload_range_start,
  payload_range_end,
  domain_is_enabled,
};

struct PayloadData {
  uint64_t schema;
  size_t size;
  const void* bytes;
};

struct SchemaEntry {
  enum Flag : uint64_t {
    is_pointer = 1 << 1,
    is_offset = 3 << 2,
    array_mask = 7 << 4,
    fixed_array = 1 << 4,
    zero_terminated = 2 << 4,
    length_in_entry = 3 << 4,
    hidden = 1 << 9,
    meaning_mask = 3 << 10,
    is_message = 1 << 10,
  };
  enum Type : uint64_t { c_string = 75, utf8_string = 76, registered_string = 80 };

  uint64_t flags;
  uint64_t type;
  const char* name;
  const char* description;
  uint64_t detail;  // the length of an array, or the entry that holds it
  uint64_t offset;
  const void* semantics;
  const void* reserved;
};

struct SchemaAttributes {
  enum Field : uint64_t { has_type = 1 << 2, has_count = 1 << 5, has_alignment = 1 << 7, has_id = 1 << 8 };
  enum Type : uint64_t { static_layout = 1, dynamic_layout = 2 };

  uint64_t fields;
  const char* name;
  uint64_t type;
  uint64_t flags;
  const SchemaEntry* entries;
  size_t entry_count;
  size_t static_size;
  size_t pack_alignment;
  uint64_t id;
};

struct EnumEntry {
  const char* name;
  uint64_t value;
  int8_t is_flag;
};

struct EnumAttributes {
  enum Field : uint64_t { has_id = 1 << 5 };

  uint64_t fields;
  const char* name;
  const EnumEntry* entries;
  size_t entry_count;
  size_t size;
  uint64_t id;
};

inline constexpr uint64_t first_dynamic_id = uint64_t{1} << 32;

}  // namespace timeloom::nvtx
