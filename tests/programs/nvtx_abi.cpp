// Compiles only if our declarations of NVTX's injection interface agree with the real headers.
#include <nvtx3/nvToolsExtPayload.h>

#include "probe/nvtx/abi.h"

namespace timeloom::nvtx {

#define SAME_FIELD(Ours, ours, Theirs, theirs)                      \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(Theirs::theirs))
#define SAME_VALUE(ours, theirs) static_assert(static_cast<int64_t>(ours) == static_cast<int64_t>(theirs))

// NOLINTBEGIN(bugprone-sizeof-expression): the sizes of pointers are meant
static_assert(sizeof(Attributes) == sizeof(nvtxEventAttributes_t) &&
              sizeof(PayloadData) == sizeof(nvtxPayloadData_t) &&
              sizeof(SchemaEntry) == sizeof(nvtxPayloadSchemaEntry_t) &&
              sizeof(EnumEntry) == sizeof(nvtxPayloadEnum_t));
SAME_FIELD(Attributes, category, nvtxEventAttributes_t, category);
SAME_FIELD(Attributes, color_type, nvtxEventAttributes_t, colorType);
SAME_FIELD(Attributes, color, nvtxEventAttributes_t, color);
SAME_FIELD(Attributes, payload_type, nvtxEventAttributes_t, payloadType);
SAME_FIELD(Attributes, payload_count, nvtxEventAttributes_t, reserved0);
SAME_FIELD(Attributes, payload, nvtxEventAttributes_t, payload);
SAME_FIELD(Attributes, message_type, nvtxEventAttributes_t, messageType);
SAME_FIELD(Attributes, message, nvtxEventAttributes_t, message);
SAME_FIELD(Callbacks, get_slots, NvtxExportTableCallbacks, GetModuleFunctionTable);
SAME_FIELD(VersionInfo, set_injection_version, NvtxExportTableVersionInfo, SetInjectionNvtxVersion);
SAME_FIELD(ExtensionSegment, slot_count, nvtxExtModuleSegment_t, slotCount);
SAME_FIELD(ExtensionSegment, slots, nvtxExtModuleSegment_t, functionSlots);
SAME_FIELD(ExtensionModule, id, nvtxExtModuleInfo_t, moduleId);
SAME_FIELD(ExtensionModule, segment_count, nvtxExtModuleInfo_t, segmentsCount);
SAME_FIELD(ExtensionModule, segments, nvtxExtModuleInfo_t, segments);
SAME_FIELD(PayloadData, schema, nvtxPayloadData_t, schemaId);
SAME_FIELD(PayloadData, size, nvtxPayloadData_t, size);
SAME_FIELD(PayloadData, bytes, nvtxPayloadData_t, payload);
SAME_FIELD(SchemaEntry, flags, nvtxPayloadSchemaEntry_t, flags);
SAME_FIELD(SchemaEntry, type, nvtxPayloadSchemaEntry_t, type);
SAME_FIELD(SchemaEntry, name, nvtxPayloadSchemaEntry_t, name);
SAME_FIELD(SchemaEntry, detail, nvtxPayloadSchemaEntry_t, arrayOrUnionDetail);
SAME_FIELD(SchemaEntry, offset, nvtxPayloadSchemaEntry_t, offset);
SAME_FIELD(SchemaAttributes, fields, nvtxPayloadSchemaAttr_t, fieldMask);
SAME_FIELD(SchemaAttributes, type, nvtxPayloadSchemaAttr_t, type);
SAME_FIELD(SchemaAttributes, entries, nvtxPayloadSchemaAttr_t, entries);
SAME_FIELD(SchemaAttributes, entry_count, nvtxPayloadSchemaAttr_t, numEntries);
SAME_FIELD(SchemaAttributes, pack_alignment, nvtxPayloadSchemaAttr_t, packAlign);
SAME_FIELD(SchemaAttributes, id, nvtxPayloadSchemaAttr_t, schemaId);
SAME_FIELD(EnumEntry, name, nvtxPayloadEnum_t, name);
SAME_FIELD(EnumEntry, value, nvtxPayloadEnum_t, value);
SAME_FIELD(EnumAttributes, fields, nvtxPayloadEnumAttr_t, fieldMask);
SAME_FIELD(EnumAttributes, entries, nvtxPayloadEnumAttr_t, entries);
SAME_FIELD(EnumAttributes, entry_count, nvtxPayloadEnumAttr_t, numEntries);
SAME_FIELD(EnumAttributes, size, nvtxPayloadEnumAttr_t, sizeOfEnum);
SAME_FIELD(EnumAttributes, id, nvtxPayloadEnumAttr_t, schemaId);
// NOLINTEND(bugprone-sizeof-expression)

SAME_VALUE(ascii, NVTX_MESSAGE_TYPE_ASCII);
SAME_VALUE(wide, NVTX_MESSAGE_TYPE_UNICODE);
SAME_VALUE(registered, NVTX_MESSAGE_TYPE_REGISTERED);
SAME_VALUE(argb_color, NVTX_COLOR_ARGB);
SAME_VALUE(callbacks_table, NVTX_ETID_CALLBACKS);
SAME_VALUE(version_table, NVTX_ETID_VERSIONINFO);
SAME_VALUE(core_module, NVTX_CB_MODULE_CORE);
SAME_VALUE(domain_module, NVTX_CB_MODULE_CORE2);
SAME_VALUE(driver_module, NVTX_CB_MODULE_CUDA);
SAME_VALUE(runtime_module, NVTX_CB_MODULE_CUDART);
SAME_VALUE(name_cu_device, NVTX_CBID_CUDA_NameCuDeviceA);
SAME_VALUE(name_cu_context, NVTX_CBID_CUDA_NameCuContextA);
SAME_VALUE(name_cu_stream, NVTX_CBID_CUDA_NameCuStreamA);
SAME_VALUE(name_cu_stream + 1, NVTX_CBID_CUDA_NameCuStreamW);
SAME_VALUE(name_cuda_device, NVTX_CBID_CUDART_NameCudaDeviceA);
SAME_VALUE(name_cuda_stream, NVTX_CBID_CUDART_NameCudaStreamA);
SAME_VALUE(payload_module, NVTX_EXT_PAYLOAD_MODULEID);
SAME_VALUE(first_dynamic_id, NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START);
SAME_VALUE(uint64_value, NVTX_PAYLOAD_TYPE_UNSIGNED_INT64);
SAME_VALUE(int64_value, NVTX_PAYLOAD_TYPE_INT64);
SAME_VALUE(double_value, NVTX_PAYLOAD_TYPE_DOUBLE);
SAME_VALUE(uint32_value, NVTX_PAYLOAD_TYPE_UNSIGNED_INT32);
SAME_VALUE(int32_value, NVTX_PAYLOAD_TYPE_INT32);
SAME_VALUE(float_value, NVTX_PAYLOAD_TYPE_FLOAT);
SAME_VALUE(extended, NVTX_PAYLOAD_TYPE_EXT);
SAME_VALUE(mark_ex, NVTX_CBID_CORE_MarkEx);
SAME_VALUE(mark_a, NVTX_CBID_CORE_MarkA);
SAME_VALUE(mark_w, NVTX_CBID_CORE_MarkW);
SAME_VALUE(range_start_ex, NVTX_CBID_CORE_RangeStartEx);
SAME_VALUE(range_start_a, NVTX_CBID_CORE_RangeStartA);
SAME_VALUE(range_start_w, NVTX_CBID_CORE_RangeStartW);
SAME_VALUE(range_end, NVTX_CBID_CORE_RangeEnd);
SAME_VALUE(range_push_ex, NVTX_CBID_CORE_RangePushEx);
SAME_VALUE(range_push_a, NVTX_CBID_CORE_RangePushA);
SAME_VALUE(range_push_w, NVTX_CBID_CORE_RangePushW);
SAME_VALUE(range_pop, NVTX_CBID_CORE_RangePop);
SAME_VALUE(name_category_a, NVTX_CBID_CORE_NameCategoryA);
SAME_VALUE(name_category_w, NVTX_CBID_CORE_NameCategoryW);
SAME_VALUE(name_thread_a, NVTX_CBID_CORE_NameOsThreadA);
SAME_VALUE(name_thread_w, NVTX_CBID_CORE_NameOsThreadW);
SAME_VALUE(domain_mark, NVTX_CBID_CORE2_DomainMarkEx);
SAME_VALUE(domain_range_start, NVTX_CBID_CORE2_DomainRangeStartEx);
SAME_VALUE(domain_range_end, NVTX_CBID_CORE2_DomainRangeEnd);
SAME_VALUE(domain_range_push, NVTX_CBID_CORE2_DomainRangePushEx);
SAME_VALUE(domain_range_pop, NVTX_CBID_CORE2_DomainRangePop);
SAME_VALUE(domain_name_category_a, NVTX_CBID_CORE2_DomainNameCategoryA);
SAME_VALUE(domain_name_category_w, NVTX_CBID_CORE2_DomainNameCategoryW);
SAME_VALUE(domain_register_string_a, NVTX_CBID_CORE2_DomainRegisterStringA);
SAME_VALUE(domain_register_string_w, NVTX_CBID_CORE2_DomainRegisterStringW);
SAME_VALUE(domain_create_a, NVTX_CBID_CORE2_DomainCreateA);
SAME_VALUE(domain_create_w, NVTX_CBID_CORE2_DomainCreateW);
SAME_VALUE(schema_register, NVTX3EXT_CBID_nvtxPayloadSchemaRegister);
SAME_VALUE(enum_register, NVTX3EXT_CBID_nvtxPayloadEnumRegister);
SAME_VALUE(payload_mark, NVTX3EXT_CBID_nvtxMarkPayload);
SAME_VALUE(payload_range_push, NVTX3EXT_CBID_nvtxRangePushPayload);
SAME_VALUE(payload_range_pop, NVTX3EXT_CBID_nvtxRangePopPayload);
SAME_VALUE(payload_range_start, NVTX3EXT_CBID_nvtxRangeStartPayload);
SAME_VALUE(payload_range_end, NVTX3EXT_CBID_nvtxRangeEndPayload);
SAME_VALUE(domain_is_enabled, NVTX3EXT_CBID_nvtxDomainIsEnabled);
SAME_VALUE(SchemaEntry::is_pointer, NVTX_PAYLOAD_ENTRY_FLAG_POINTER);
SAME_VALUE(SchemaEntry::fixed_array, NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE);
SAME_VALUE(SchemaEntry::zero_terminated, NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED);
SAME_VALUE(SchemaEntry::length_in_entry, NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX);
SAME_VALUE(SchemaEntry::hidden, NVTX_PAYLOAD_ENTRY_FLAG_HIDE);
SAME_VALUE(SchemaEntry::is_message, NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE);
SAME_VALUE(SchemaEntry::c_string, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING);
SAME_VALUE(SchemaEntry::utf8_string, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8);
SAME_VALUE(SchemaEntry::registered_string, NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE);
SAME_VALUE(SchemaAttributes::has_type, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE);
SAME_VALUE(SchemaAttributes::has_count, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES);
SAME_VALUE(SchemaAttributes::has_alignment, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT);
SAME_VALUE(SchemaAttributes::has_id, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID);
SAME_VALUE(SchemaAttributes::dynamic_layout, NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC);
SAME_VALUE(EnumAttributes::has_id, NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID);

}  // namespace timeloom::nvtx

int main() {}
