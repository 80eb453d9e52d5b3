// The functions that NVTX calls in place of its own. Each library that was built with NVTX has its own table
// and calls the entry points once. A domain's handle is its domain_head(), and a string's is its wire::Name.
#include <bit>
#include <cwchar>

#include "probe/core/gpu_ring.h"
#include "probe/nvtx/payload.h"

namespace timeloom::probe {
namespace {

using nvtx::Attributes;
using nvtx::PayloadData;
using Handle = uintptr_t;

wire::Head head_of(Handle handle) { return {handle & domain_head(wire::Head::max_aux).bits}; }
uint32_t domain_of(Handle handle) { return head_of(handle).aux(); }

class Utf8 {
 public:
  explicit Utf8(const wchar_t* wide) {
    const size_t length = wide != nullptr ? wcsnlen(wide, wire::max_open_text + 1) : 0;
    if (4 * length >= small_.size()) {
      const KeepErrno keep;
      mapped_size_ = 4 * length + 1;
      mapped_ = raw::map_private(mapped_size_);
    }
    char* next = data();
    for (size_t i = 0; i < length && (mapped_size_ == 0 || mapped_ != nullptr); ++i) {
      next = append(next, static_cast<uint32_t>(wide[i]));
    }
    *next = '\0';
  }
  Utf8(const Utf8&) = delete;
  Utf8& operator=(const Utf8&) = delete;
  ~Utf8() {
    if (mapped_ != nullptr) raw::unmap(mapped_, mapped_size_);
  }

  char* data() { return mapped_ != nullptr ? mapped_ : small_.data(); }

 private:
  static char* append(char* next, uint32_t code) {
    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) code = 0xfffd;
    int more = 0;
    for (const uint32_t limit : {0x80U, 0x800U, 0x10000U}) more += code >= limit ? 1 : 0;
    *next++ = static_cast<char>(more == 0 ? code : 0xff80U >> more | code >> (6 * more));
    while (more-- > 0) *next++ = static_cast<char>(0x80 | ((code >> (6 * more)) & 0x3f));
    return next;
  }

  std::array<char, 384> small_;
  char* mapped_ = nullptr;
  size_t mapped_size_ = 0;
};

wire::Details details_of(const Attributes& attributes) {
  using wire::PayloadKind;
  wire::Details details{.category = attributes.category};
  if (attributes.color_type == nvtx::argb_color) {
    details.color = attributes.color;
    details.flags = wire::Details::has_color;
  }
  const auto set = [&details](PayloadKind kind, auto value) {
    details.payload_kind = kind;
    details.payload = std::bit_cast<uint64_t>(value);
  };
  const auto low = static_cast<uint32_t>(attributes.payload);
  const int32_t type = attributes.payload_type;
  if (type == nvtx::uint64_value) set(PayloadKind::natural, attributes.payload);
  if (type == nvtx::int64_value) set(PayloadKind::integer, attributes.payload);
  if (type == nvtx::double_value) set(PayloadKind::real, attributes.payload);
  if (type == nvtx::uint32_value) set(PayloadKind::natural, uint64_t{low});
  if (type == nvtx::int32_value) set(PayloadKind::integer, int64_t{static_cast<int32_t>(low)});
  if (type == nvtx::float_value) set(PayloadKind::real, double{std::bit_cast<float>(low)});
  return details;
}

// An action is what happens to an annotation once it is a Note.
using Action = uint64_t (*)(uint32_t domain, const Note&);

uint64_t mark(uint32_t domain, const Note& note) {
  write_instant(wire::Kind::mark, domain, note);
  return 0;
}

uint64_t push(uint32_t domain, const Note& note) { return static_cast<uint64_t>(push_range(domain, note)); }

__attribute__((noinline)) uint64_t with_payloads(Action action, uint32_t domain, Note note,
                                                 const PayloadData* payloads, size_t count) {
  FieldBuffer buffer;
  read_payloads(domain, payloads, count, buffer, note);
  return action(domain, note);
}

uint64_t with_details(Action action, uint32_t domain, const Attributes& attributes, const wire::Name* name,
                      const char* text) {
  Note note{.details = details_of(attributes)};
  name != nullptr ? note.set_name(name) : note.set_text(text);
  if (attributes.payload_type != nvtx::extended) return action(domain, note);
  return with_payloads(action, domain, note, reinterpret_cast<const PayloadData*>(attributes.payload),
                       static_cast<size_t>(std::max(attributes.payload_count, 0)));
}

__attribute__((noinline)) uint64_t with_wide_text(Action action, uint32_t domain,
                                                  const Attributes& attributes) {
  return with_details(action, domain, attributes, nullptr,
                      Utf8(static_cast<const wchar_t*>(attributes.message)).data());
}

__attribute__((noinline)) uint64_t annotate(Action action, Handle handle, const Attributes* given) {
  // A name that nobody records should not take one of the places for shared ones.
  if (is_resting()) return action(domain_of(handle), {});
  const Attributes attributes = given != nullptr ? *given : Attributes{};
  const auto message_if = [&](int32_t type) {
    return attributes.message_type == type ? attributes.message : nullptr;
  };
  if (message_if(nvtx::wide) != nullptr) return with_wide_text(action, domain_of(handle), attributes);
  return with_details(action, domain_of(handle), attributes,
                      static_cast<const wire::Name*>(message_if(nvtx::registered)),
                      static_cast<const char*>(message_if(nvtx::ascii)));
}

template <Action action>
uint64_t in_domain(Handle handle, const Attributes* attributes) {
  return annotate(action, handle, attributes);
}

template <Action action>
uint64_t with_attributes(const Attributes* attributes) {
  return annotate(action, 0, attributes);
}

template <Action action, nvtx::MessageType type>
uint64_t with_message(const void* message) {
  const Attributes attributes{.message_type = type, .message = message};
  return annotate(action, 0, &attributes);
}

template <Action action>
uint64_t with_payloads_only(Handle handle, const PayloadData* payloads, size_t count) {
  return with_payloads(action, domain_of(handle), {}, payloads, count);
}

// Category, colour type and payload type are all 0 for a range that has nothing but a name.
uint64_t extras_of(const Attributes& attributes) {
  static_assert(offsetof(Attributes, color_type) == offsetof(Attributes, category) + 4);
  uint64_t category_and_color = 0;
  std::memcpy(&category_and_color,
              reinterpret_cast<const char*>(&attributes) + offsetof(Attributes, category), 8);
  return category_and_color | static_cast<uint32_t>(attributes.payload_type);
}

__attribute__((noinline)) int push_unregistered(Handle handle, const Attributes* attributes) {
  if (attributes != nullptr && attributes->message_type == nvtx::ascii && extras_of(*attributes) == 0) {
    return push_text_range(head_of(handle), static_cast<const char*>(attributes->message));
  }
  return static_cast<int>(annotate(push, handle, attributes));
}

// Every way out but the fastest is a tail call, so that one saves no registers.
int push_in_domain(Handle handle, const Attributes* attributes) {
  if (attributes == nullptr || attributes->message == nullptr ||
      (extras_of(*attributes) | static_cast<uint32_t>(attributes->message_type ^ nvtx::registered)) != 0) {
    [[unlikely]] { return push_unregistered(handle, attributes); }
  }
  return push_plain_range(head_of(handle), static_cast<const wire::Name*>(attributes->message));
}

int pop_with_payloads(Handle handle, const PayloadData* payloads, size_t count) {
  const Action pop = [](uint32_t domain, const Note& more) {
    return static_cast<uint64_t>(pop_range(domain, &more));
  };
  return static_cast<int>(with_payloads(pop, domain_of(handle), {}, payloads, count));
}

void end_with_payloads(Handle handle, uint64_t id, const PayloadData* payloads, size_t count) {
  FieldBuffer buffer;
  Note more;
  read_payloads(domain_of(handle), payloads, count, buffer, more);
  end_range(id, more);
}

const wire::Name* name_of(const char* text) { return register_name(text); }
const wire::Name* name_of(const wchar_t* text) { return name_of(Utf8(text).data()); }

template <class Character>
struct Naming {
  static void category(uint32_t number, const Character* text) { category_in_domain(0, number, text); }
  static void category_in_domain(Handle handle, uint32_t number, const Character* text) {
    name_category(domain_of(handle), number, name_of(text));
  }
  static void thread(uint32_t tid, const Character* text) {
    if (const wire::Name* name = name_of(text)) name_thread(0, tid, name->text());
  }
  template <wire::gpu::Resource resource>
  static void on_gpu(uintptr_t handle, const Character* text) {
    const NameResource pass_on = name_resource.load();
    if (const wire::Name* name = pass_on != nullptr ? name_of(text) : nullptr) {
      pass_on(resource, handle, name->text());
    }
  }
  static const wire::Name* string(Handle /*unused*/, const Character* text) { return name_of(text); }
  static Handle domain(const Character* text) { return domain_head(domain_named(name_of(text))).bits; }
};

class Slots {
 public:
  Slots(const nvtx::Callbacks& callbacks, nvtx::Module module) {
    if (callbacks.get_slots(module, &slots_, &count_) == 0) count_ = 0;
  }

  // NVTX turns the slots that stay unset into no-ops.
  template <class Function>
  void set(unsigned slot, Function* function) {
    if (slot < count_ && slots_[slot] != nullptr) *slots_[slot] = reinterpret_cast<nvtx::Function>(function);
  }

 private:
  nvtx::Function** slots_ = nullptr;
  unsigned count_ = 0;
};

void fill_core(Slots slots) {
  slots.set(nvtx::mark_ex, with_attributes<mark>);
  slots.set(nvtx::mark_a, with_message<mark, nvtx::ascii>);
  slots.set(nvtx::mark_w, with_message<mark, nvtx::wide>);
  slots.set(nvtx::range_start_ex, with_attributes<start_range>);
  slots.set(nvtx::range_start_a, with_message<start_range, nvtx::ascii>);
  slots.set(nvtx::range_start_w, with_message<start_range, nvtx::wide>);
  slots.set(nvtx::range_end, +[](uint64_t id) { end_range(id, {}); });
  slots.set(nvtx::range_push_ex, +[](const Attributes* attributes) { return push_in_domain(0, attributes); });
  slots.set(nvtx::range_push_a, +[](const char* text) { return push_text_range(head_of(0), text); });
  slots.set(nvtx::range_push_w, with_message<push, nvtx::wide>);
  slots.set(nvtx::range_pop, +[] { return pop_plain_range(head_of(0)); });
  slots.set(nvtx::name_category_a, Naming<char>::category);
  slots.set(nvtx::name_category_w, Naming<wchar_t>::category);
  slots.set(nvtx::name_thread_a, Naming<char>::thread);
  slots.set(nvtx::name_thread_w, Naming<wchar_t>::thread);
}

void fill_domains(Slots slots) {
  slots.set(nvtx::domain_mark, in_domain<mark>);
  slots.set(nvtx::domain_range_start, in_domain<start_range>);
  slots.set(nvtx::domain_range_end, +[](Handle /*unused*/, uint64_t id) { end_range(id, {}); });
  slots.set(nvtx::domain_range_push, push_in_domain);
  slots.set(nvtx::domain_range_pop, +[](Handle handle) { return pop_plain_range(head_of(handle)); });
  slots.set(nvtx::domain_name_category_a, Naming<char>::category_in_domain);
  slots.set(nvtx::domain_name_category_w, Naming<wchar_t>::category_in_domain);
  slots.set(nvtx::domain_register_string_a, Naming<char>::string);
  slots.set(nvtx::domain_register_string_w, Naming<wchar_t>::string);
  slots.set(nvtx::domain_create_a, Naming<char>::domain);
  slots.set(nvtx::domain_create_w, Naming<wchar_t>::domain);
}

template <wire::gpu::Resource resource>
void fill_naming(Slots slots, unsigned slot) {
  slots.set(slot, Naming<char>::on_gpu<resource>);
  slots.set(slot + 1, Naming<wchar_t>::on_gpu<resource>);
}

void fill_gpu_names(Slots driver, Slots runtime) {
  using enum wire::gpu::Resource;
  fill_naming<device>(driver, nvtx::name_cu_device);
  fill_naming<context>(driver, nvtx::name_cu_context);
  fill_naming<stream>(driver, nvtx::name_cu_stream);
  fill_naming<device>(runtime, nvtx::name_cuda_device);
  fill_naming<stream>(runtime, nvtx::name_cuda_stream);
}

}  // namespace

extern "C" TIMELOOM_SHARED int InitializeInjectionNvtx2(nvtx::GetExportTable get_table) {
  const auto* callbacks = static_cast<const nvtx::Callbacks*>(get_table(nvtx::callbacks_table));
  if (callbacks == nullptr || !start_recording()) return 0;
  const auto* version = static_cast<const nvtx::VersionInfo*>(get_table(nvtx::version_table));
  if (version != nullptr && version->set_injection_version != nullptr) version->set_injection_version(3);
  fill_core(Slots(*callbacks, nvtx::core_module));
  fill_domains(Slots(*callbacks, nvtx::domain_module));
  fill_gpu_names(Slots(*callbacks, nvtx::driver_module), Slots(*callbacks, nvtx::runtime_module));
  return 1;
}

extern "C" TIMELOOM_SHARED int InitializeInjectionNvtxExtension(nvtx::ExtensionModule* module) {
  if (!start_recording()) return 0;
  if (module->id != nvtx::payload_module || module->segment_count == 0) return 1;
  const nvtx::ExtensionSegment& segment = module->segments[0];
  const auto set = [&segment](size_t slot, auto* function) {
    if (slot < segment.slot_count) segment.slots[slot] = reinterpret_cast<intptr_t>(function);
  };
  set(
      nvtx::schema_register, +[](Handle handle, const nvtx::SchemaAttributes* attributes) {
        return register_schema(domain_of(handle), attributes);
      });
  set(
      nvtx::enum_register, +[](Handle handle, const nvtx::EnumAttributes* attributes) {
        return register_enum(domain_of(handle), attributes);
      });
  set(nvtx::payload_mark, &with_payloads_only<mark>);
  set(nvtx::payload_range_push, &with_payloads_only<push>);
  set(nvtx::payload_range_pop, pop_with_payloads);
  set(nvtx::payload_range_start, &with_payloads_only<start_range>);
  set(nvtx::payload_range_end, end_with_payloads);
  set(nvtx::domain_is_enabled, +[](Handle /*unused*/) -> uint8_t { return 1; });
  return 1;
}

}  // namespace timeloom::probe
