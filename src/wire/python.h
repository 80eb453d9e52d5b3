// Reads the frames of CPython 3.10 to 3.14. The recorder does it from outside, and a probe for its own
// thread.
//
// A Memory has `bool read(uint64_t address, void* into, size_t size)`. The interpreter does not stop for it,
// so any pointer may be stale. Nothing here allocates.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

namespace timeloom::wire::python {

inline constexpr const char* runtime_symbol = "_PyRuntime";
inline constexpr const char* code_type_symbol = "PyCode_Type";
// The first came in 3.11, and the second in 3.10.
inline constexpr const char* version_symbol = "Py_Version";
inline constexpr const char* symbol_of_3_10 = "Py_NewRef";

inline constexpr size_t gil_size = 208;
inline constexpr size_t max_frames = 2048;

// Addresses in the process, or 0.
struct Symbols {
  uint64_t runtime = 0;
  uint64_t code_type = 0;
  uint64_t version = 0;
  uint64_t of_3_10 = 0;
};

// Offsets of fields, which stay the same within a minor version.
struct Layout {
  uint32_t minor;
  uint32_t interpreters, next_interpreter, threads, gil;
  uint32_t thread_id, thread_frame, cframe_frame, cframe_previous;
  uint32_t frame_previous, frame_code, frame_instruction, frame_owner;
  uint32_t code_file, code_name, code_lines, code_first_line, code_instructions;
  uint32_t ascii_size, compact_size;
  Symbols symbols{};
};

inline constexpr uint32_t next_thread = 8;
inline constexpr uint32_t thread_interpreter = 16;

inline constexpr std::array<Layout, 3> fixed_layouts = {{
    {10, 32, 0, 8, 352, 176, 24, 48, 8, 24, 32, 96, 99, 104, 112, 120, 40, 0, 48, 72},
    {11, 40, 0, 16, 360, 152, 56, 8, 16, 48, 32, 56, 68, 112, 128, 136, 72, 184, 48, 72},
    {12, 40, 0, 72, 384, 136, 56, 0, 8, 8, 0, 56, 70, 112, 128, 136, 68, 192, 40, 56},
}};

// 0 if it cannot be read.
template <class Word = uint64_t, class Memory>
Word word_at(Memory& memory, uint64_t address) {
  Word word = 0;
  return memory.read(address, &word, sizeof word) ? word : 0;
}

// From 3.13 on the runtime starts with a table of its offsets. 3.14 added entries in between.
template <class Memory>
std::optional<Layout> read_published_layout(Memory& memory, uint64_t runtime, uint32_t minor) {
  const auto at = [&](uint32_t in_3_13, uint32_t in_3_14) {
    return word_at<uint32_t>(memory, runtime + (minor == 13 ? in_3_13 : in_3_14));
  };
  const bool is_free_threaded = at(16, 16) != 0;
  const Layout layout = {minor,
                         at(40, 40),
                         at(64, 64),
                         at(72, 72),
                         at(112, 120),
                         at(192, 216),
                         at(184, 208),
                         0,
                         0,
                         at(232, 256),
                         at(240, 264),
                         at(248, 272),
                         at(264, 288),
                         at(280, 320),
                         at(296, 336),
                         at(304, 344),
                         at(312, 352),
                         at(344, 384),
                         40,
                         56};
  return is_free_threaded || layout.interpreters == 0 ? std::nullopt : std::optional(layout);
}

template <class Memory>
std::optional<Layout> read_layout(Memory& memory, const Symbols& symbols) {
  const uint32_t version = symbols.version != 0 ? word_at<uint32_t>(memory, symbols.version) >> 16
                                                : (symbols.of_3_10 != 0 ? 0x30a : 0);
  std::optional<Layout> layout;
  if (version >= 0x30a && version <= 0x30c) layout = fixed_layouts[version - 0x30a];
  if (version == 0x30d || version == 0x30e) {
    layout = read_published_layout(memory, symbols.runtime, version & 0xff);
  }
  if (layout) layout->symbols = symbols;
  return layout;
}

struct Gil {
  uint64_t address = 0;
  bool is_held = false;
};

template <class Memory>
Gil read_gil(Memory& memory, const Layout& layout, uint64_t thread) {
  const uint64_t gil = layout.minor <= 11
                           ? layout.symbols.runtime + layout.gil
                           : word_at(memory, word_at(memory, thread + thread_interpreter) + layout.gil);
  return {gil, gil != 0 && word_at(memory, gil + 8) == thread && word_at<int32_t>(memory, gil + 16) == 1};
}

// Calls on_frame(code, offset of the instruction) for each frame, innermost first, and on_call(anchor) after
// those that one native call of the interpreter runs. The anchor is an address in that call's native frame.
// It stops, and is false, if the first returns false or the chain is broken.
template <class Memory, class OnFrame, class OnCall>
bool walk(Memory& memory, const Layout& layout, uint64_t thread, const OnFrame& on_frame,
          const OnCall& on_call) {
  const uint32_t minor = layout.minor;
  uint64_t frame = word_at(memory, thread + layout.thread_frame);
  uint64_t cframe = minor == 10 ? word_at(memory, thread + layout.cframe_frame) : frame;
  if (minor == 11 || minor == 12) frame = word_at(memory, cframe + layout.cframe_frame);
  for (size_t count = 0; frame != 0; ++count) {
    const auto owner = word_at<uint8_t>(memory, frame + layout.frame_owner);
    constexpr uint8_t first_owner_in_c = 3;
    if (count == max_frames) return false;
    if (minor >= 12 && owner >= first_owner_in_c) {
      on_call(frame);
    } else {
      // From 3.14 on, the low bits are tags.
      const uint64_t code = word_at(memory, frame + layout.frame_code) & ~uint64_t{3};
      const uint64_t place = word_at(memory, frame + layout.frame_instruction);
      const int64_t offset = minor == 10 ? int64_t{static_cast<int32_t>(place)} * 2
                                         : static_cast<int64_t>(place - code - layout.code_instructions);
      if (word_at(memory, code + 8) != layout.symbols.code_type || !on_frame(code, offset)) return false;
      if (minor == 10 || (minor == 11 && owner != 0)) {
        on_call(cframe);
        cframe = word_at(memory, cframe + layout.cframe_previous);
      }
    }
    frame = word_at(memory, frame + layout.frame_previous);
  }
  return true;
}

// Writes as much of a str as fits, as UTF-8, and returns the size.
template <class Memory>
size_t read_text(Memory& memory, const Layout& layout, uint64_t object, std::span<char> into) {
  constexpr uint8_t compact = 0x20;
  constexpr uint8_t ascii = 0x40;
  const uint64_t length = word_at(memory, object + 16);
  const auto state = word_at<uint8_t>(memory, object + 32);
  const size_t width = state >> 2 & 7;
  if ((state & compact) == 0 || width == 0 || width > 4) return 0;
  size_t size = std::min<size_t>(length, into.size());
  if ((state & ascii) != 0) return memory.read(object + layout.ascii_size, into.data(), size) ? size : 0;
  size = 0;
  for (uint64_t i = 0; i < length && size + 4 <= into.size(); ++i) {
    uint32_t point = 0;
    if (!memory.read(object + layout.compact_size + i * width, &point, width)) return 0;
    const int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    into[size++] = static_cast<char>(more == 0 ? point : 0xff80U >> more | point >> 6 * more);
    for (int left = more; left-- > 0;) into[size++] = static_cast<char>(0x80 | (point >> 6 * left & 63));
  }
  return size;
}

// The line of the instruction at `offset`, from the code's table. One with no line gets the last before it.
template <class Memory>
uint32_t read_line(Memory& memory, const Layout& layout, uint64_t code, int64_t offset) {
  constexpr uint64_t longest_table = 1 << 20;
  const uint64_t table = word_at(memory, code + layout.code_lines);
  const uint64_t size = std::min(word_at(memory, table + 16), longest_table);
  auto line = word_at<uint32_t>(memory, code + layout.code_first_line);
  uint64_t at = 0;
  const auto next = [&]() -> uint32_t { return at < size ? word_at<uint8_t>(memory, table + 32 + at++) : 0; };
  for (int64_t end = 0; end <= offset && at < size;) {
    const uint32_t first = next();
    if (layout.minor == 10) {
      const auto step = static_cast<int8_t>(next());
      end += first;
      line += step == -128 ? 0 : static_cast<uint32_t>(int32_t{step});
      continue;
    }
    // Only an entry's first byte has the top bit. The forms from 10 to 14 change the line.
    if (first < 0x80) continue;
    const uint32_t form = first >> 3 & 15;
    end += ((first & 7) + 1) * 2;
    if (form >= 10 && form <= 12) line += form - 10;
    if (form != 13 && form != 14) continue;
    uint32_t step = 0;
    for (uint32_t shift = 0, byte = 64; (byte & 64) != 0 && shift < 32; shift += 6) {
      byte = next();
      step |= (byte & 63) << shift;
    }
    line += (step & 1) != 0 ? 0 - (step >> 1) : step >> 1;
  }
  return line;
}

}  // namespace timeloom::wire::python
