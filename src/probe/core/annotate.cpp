#include "probe/core/annotate.h"

// Only the table's declaration is wanted here.
#define TIMELOOM_DISABLE
#include <timeloom/annotate.h>

#include <bit>

#include "probe/core/ranges.h"
#include "probe/core/recorder_link.h"

namespace timeloom::probe {
namespace {

constexpr uint32_t domain = wire::annotate_domain;

__attribute__((noinline)) void begin_new_site(timeloom_site* site) {
  // A scope may first run in a signal handler, so its name must not need an allocation.
  const size_t size = std::strlen(site->name);
  const wire::Name* name = remember_name(site->name, size);
  if (name == nullptr && is_recording()) name = append_name(site->name, size);
  __atomic_store_n(&site->state, name, __ATOMIC_RELEASE);
  name != nullptr ? push_named_range(domain, name) : push_unremembered_range(domain, site->name);
}

void begin_site(timeloom_site* site) {
  const auto* name = static_cast<const wire::Name*>(__atomic_load_n(&site->state, __ATOMIC_ACQUIRE));
  if (name == nullptr) [[unlikely]] {
    return begin_new_site(site);
  }
  push_plain_range(domain_head(domain), name);
}

void instant(wire::Kind kind, const char* name, wire::Details details = {}) {
  Note note{.details = details};
  note.set_text(name);
  write_instant(kind, domain, note);
}

int request(timeloom_request what, const char* output) {
  const KeepErrno keep;
  std::byte was_done{};
  if (is_recording()) {
    ask_recorder({.kind = wire::Message::control, .value = what}, -1, {&was_done, 1}, output);
  }
  return was_done != std::byte{} ? 0 : -1;
}

constinit timeloom_api table = {
    .enabled = 0,
    .size = sizeof(timeloom_api),
    .begin_site = begin_site,
    .begin = [](const char* name) { push_text_range(domain_head(domain), name); },
    .end = [] { pop_plain_range(domain_head(domain)); },
    .mark = [](const char* name) { instant(wire::Kind::mark, name); },
    .counter =
        [](const char* name, double value) {
          instant(wire::Kind::counter, name,
                  {.payload = std::bit_cast<uint64_t>(value), .payload_kind = wire::PayloadKind::real});
        },
    .progress = [](const char* name) { instant(wire::Kind::progress, name); },
    .start =
        [](const char* name) {
          Note note{};
          note.set_text(name);
          return start_range(domain, note);
        },
    .stop = [](uint64_t id) { end_range(id, {}); },
    .request = request,
};

}  // namespace

void share_annotation_table() {
  static_assert(offsetof(timeloom_api, size) == 4 && sizeof table <= sizeof process_memory->annotation_table);
  std::memcpy(process_memory->annotation_table.data(), reinterpret_cast<const char*>(&table) + 4,
              sizeof table - 4);
  process_memory->annotations_enabled = has_flag(wire::Settings::trace_annotations) ? 1 : 0;
}

// A library's constructor may ask before ours has run.
extern "C" __attribute__((used)) const timeloom_api* timeloom_table() {
  return is_recording() ? reinterpret_cast<const timeloom_api*>(&process_memory->annotations_enabled)
                        : &table;
}

static_assert(sizeof TIMELOOM_NOTE_NAME == 9 && TIMELOOM_NOTE_TYPE == 1);
__asm__(
    ".pushsection .note.timeloom, \"a\", %note\n"
    ".balign 4\n"
    ".long 9, 4, 1\n"
    ".asciz \"" TIMELOOM_NOTE_NAME
    "\"\n"
    ".balign 4\n"
    ".long timeloom_table - .\n"
    ".popsection");

}  // namespace timeloom::probe
