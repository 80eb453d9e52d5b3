#include "probe/core/stacks.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>

#include "probe/core/own_memory.h"
#include "probe/core/registers.h"
#include "probe/core/symbol_table.h"
#include "probe/core/watcher.h"
#include "wire/python.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the loader's
extern "C" void* __libc_stack_end;

namespace timeloom::probe {
namespace {

namespace python = wire::python;
using wire::Head;
using wire::Kind;
using wire::words_of;
using wire::cpu::PythonEntry;
using wire::cpu::Stack;

constexpr size_t most_stack_words = 8192;
constexpr size_t most_python_words = 4096;
constexpr size_t longest_text = 400;

constinit std::optional<python::Layout> python_layout;
uint64_t (*python_thread)() = nullptr;

// The last library in the loader's list when the maps were last sent, and what it looked like.
std::atomic<uint64_t> last_library = 0;
std::atomic<uint64_t> last_library_hash = 0;

__thread uint64_t budget_empty_at __attribute__((tls_model("initial-exec"))) = 0;

// It has any new library at its end, so the last entry changes with every change that matters. That entry may
// be freed at any time.
uint64_t hash_of_library(OwnMemory& memory, uint64_t library) {
  link_map entry{};
  if (!memory.read(library, &entry, sizeof entry)) return 0;
  // Each recording starts with no maps.
  uint64_t hash = image.id + current_phase();
  const auto mix = [&hash](uint64_t word) { hash = (hash ^ word) * 0x9e3779b97f4a7c15 + 1; };
  mix(entry.l_addr);
  mix(reinterpret_cast<uintptr_t>(entry.l_ld));
  mix(reinterpret_cast<uintptr_t>(entry.l_next));
  for (auto at = reinterpret_cast<uintptr_t>(entry.l_name);; ++at) {
    const auto c = python::word_at<uint8_t>(memory, at);
    if (c == 0) break;
    mix(c);
  }
  return hash;
}

// Where the kernel does not tell the recorder what is mapped.
void send_maps_if_changed(Lane& lane, OwnMemory& memory) {
  if (last_library != 0 && hash_of_library(memory, last_library) == last_library_hash) return;
  auto last = reinterpret_cast<uintptr_t>(_r_debug.r_map);
  for (int count = 0; count < 1 << 16; ++count) {
    const uint64_t next = python::word_at(memory, last + offsetof(link_map, l_next));
    last = next != 0 ? next : last;
    if (next == 0) break;
  }
  const uint64_t hash = hash_of_library(memory, last);
  const wire::Ticks time = now();
  const raw::Descriptor file(syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC));
  const size_t words = std::min<size_t>(lane.ring.capacity() / 8, 512);
  for (uint32_t is_first = 1;; is_first = 0) {
    if (!lane.ring.has_room(words + 2) && !make_room(lane, words + 2)) return;
    const long size = syscall(SYS_read, file.get(), lane.ring.next() + 1, words * 8);
    if (size <= 0 && is_first != 0) return;
    if (size <= 0) break;
    const Head head = Head::make(Kind::text, is_first, static_cast<uint32_t>(size));
    lane.ring.next()[0] = head.bits;
    lane.ring.publish(wire::record_words(head));
  }
  lane.ring.write(
      std::array{Head::make(Kind::cpu, wire::cpu::Maps::id, 1).bits, static_cast<uint64_t>(time)});
  if (_r_debug.r_state != r_debug::RT_CONSISTENT) return;
  last_library = last;
  last_library_hash = hash;
}

// A thread's stack ends at its descriptor. That of a coroutine ends where memory does.
size_t copy_stack(uint64_t from, uint64_t* into, size_t room) {
  const auto main_end = reinterpret_cast<uintptr_t>(__libc_stack_end);
  const uint64_t end = pthread_self() > from ? pthread_self() : (main_end > from ? main_end + 8 : UINT64_MAX);
  const size_t wanted = std::min<uint64_t>((end - from) / 8, room);
  const auto* words = reinterpret_cast<const volatile uint64_t*>(from);
  size_t count = 0;
  while (count < wanted && from % 8 == 0 && OwnMemory::is_readable(from + count * 8)) {
    const size_t in_page = (OwnMemory::page_size - (from + count * 8) % OwnMemory::page_size) / 8;
    for (const size_t stop = std::min(wanted, count + in_page); count < stop; ++count) {
      into[count] = words[count];
    }
  }
  return count;
}

size_t copy_python(Stack& stack, OwnMemory& memory, std::span<uint64_t> into) {
  const uint64_t thread = python_layout ? python_thread() : 0;
  if (!python_layout || thread == 0) return 0;
  const python::Layout& layout = *python_layout;
  const python::Gil gil = python::read_gil(memory, layout, thread);
  stack.gil = gil.address;
  stack.holds_gil = gil.is_held ? 1 : 0;
  size_t used = 0;
  const auto add = [&](const PythonEntry& entry) {
    std::memcpy(&into[used], &entry, sizeof entry);
    used += words_of<PythonEntry> + (size_t{entry.name_size} + entry.file_size + 7) / 8;
  };
  const auto on_frame = [&](uint64_t code, int64_t offset) {
    if (used + 2 * words_of<PythonEntry> + longest_text / 4 > into.size()) return false;
    char* const text = reinterpret_cast<char*>(&into[used + words_of<PythonEntry>]);
    const auto copy = [&](uint32_t field, char* to) {
      const uint64_t object = python::word_at(memory, code + field);
      return static_cast<uint16_t>(python::read_text(memory, layout, object, {to, longest_text}));
    };
    const uint16_t name_size = copy(layout.code_name, text);
    add({0, python::read_line(memory, layout, code, offset), name_size,
         copy(layout.code_file, text + name_size)});
    return true;
  };
  python::walk(memory, layout, thread, on_frame, [&](uint64_t anchor) {
    if (used + words_of<PythonEntry> <= into.size()) add({anchor});
  });
  return used;
}

void write_stack(Lane& lane, Stack& stack) {
  const KeepErrno keep;
  const size_t capacity = lane.ring.capacity();
  const size_t stack_room = std::min(most_stack_words, capacity / 8);
  const size_t python_room = python_layout ? std::min(most_python_words, capacity / 16) : 0;
  const size_t room = 1 + words_of<Stack> + stack_room + python_room;
  const auto may_write = [&] { return lane.ring.used() <= capacity / 2; };
  OwnMemory memory;
  if (may_write() && (settings.flags & wire::Settings::report_maps) != 0) send_maps_if_changed(lane, memory);
  if (!may_write() || (!lane.ring.has_room(room) && !make_room(lane, room))) {
    return count_loss(wire::Loss::stack_skipped);
  }
  uint64_t* const record = lane.ring.next();
  uint64_t* const rest = record + 1 + words_of<Stack>;
  const size_t stack_words = copy_stack(stack.registers[stack_pointer], rest, stack_room);
  const size_t words =
      words_of<Stack> + stack_words + copy_python(stack, memory, {rest + stack_words, python_room});
  stack.stack_words = static_cast<uint32_t>(stack_words);
  record[0] = Head::make(Kind::cpu, Stack::id, static_cast<uint32_t>(words)).bits;
  std::memcpy(record + 1, &stack, sizeof stack);
  lane.ring.publish(1 + words);
  if (lane.ring.used() > capacity / 4) wake_recorder(lane);
}

}  // namespace

void prepare_stacks() {
  if ((settings.flags & wire::Settings::python_stacks) == 0) return;
  for (const link_map* library = _r_debug.r_map; library != nullptr; library = library->l_next) {
    const SymbolTable table(library->l_addr, library->l_ld);
    const auto find = [&table](const char* name) { return reinterpret_cast<uintptr_t>(table.find(name)); };
    python_thread = reinterpret_cast<uint64_t (*)()>(find("PyGILState_GetThisThreadState"));
    if (python_thread == nullptr) continue;
    OwnMemory memory;
    python_layout = python::read_layout(memory, {find(python::runtime_symbol), find(python::code_type_symbol),
                                                 find(python::version_symbol), find(python::symbol_of_3_10)});
    return;
  }
}

void write_call_stack(Lane& lane, Head call, wire::Ticks start, wire::Ticks end, uint64_t value) {
  if (is_resting()) return;
  Stack stack = {call, start, end, value};
  read_registers(stack.registers);
  write_stack(lane, stack);
}

bool is_in_bounded_sample() {
  constexpr uint64_t cost_ns = 5'000'000;
  constexpr uint64_t full_ns = 32 * cost_ns;
  const uint64_t time = wire::monotonic_ns();
  const uint64_t saved = std::min(time - budget_empty_at, 2 * full_ns);
  // A fixed rhythm could meet the same call of a loop each time.
  if (saved < cost_ns + (time * 0x9e3779b97f4a7c15 >> 32) % full_ns) return false;
  budget_empty_at = time - saved + cost_ns;
  return true;
}

bool write_sample(const wire::cpu::Registers& registers, uint64_t cpu_ns) {
  if (!is_recording() || process_memory->closed.load(std::memory_order_relaxed) != 0) return false;
  if (is_resting()) return true;
  if (watcher != nullptr) {
    watcher->sample(registers, cpu_ns);
    return true;
  }
  const LaneInUse lane;
  const wire::Ticks time = now();
  Stack stack = {{}, time, time, cpu_ns, 0, 0, static_cast<uint16_t>(sched_getcpu()), 0, registers};
  lane ? write_stack(*lane, stack) : count_loss(wire::Loss::stack_skipped);
  return true;
}

}  // namespace timeloom::probe
