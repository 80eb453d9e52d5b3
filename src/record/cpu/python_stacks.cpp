#include "record/cpu/python_stacks.h"

#include "base/bytes.h"
#include "wire/cpu.h"

namespace timeloom::record {
namespace {

namespace python = wire::python;
using python::word_at;

// Null for the shims that the interpreter puts between frames, which are named as their file, and for code
// that was freed as it was read.
const Location* python_location(std::string_view name, std::string_view file, uint32_t line,
                                Locations& locations) {
  return !name.empty() && name != file ? locations.intern({name, file, file, line, trace::Frame::python})
                                       : nullptr;
}

}  // namespace

PythonStack parse_python_stack(std::string_view entries, Locations& locations) {
  PythonStack stack;
  while (entries.size() >= sizeof(wire::cpu::PythonEntry)) {
    const auto entry = load<wire::cpu::PythonEntry>(entries.data());
    entries.remove_prefix(sizeof entry);
    const size_t size = (size_t{entry.name_size} + entry.file_size + 7) / 8 * 8;
    if (size > entries.size()) break;
    if (entry.anchor != 0) {
      stack.calls.push_back({entry.anchor, stack.frames.size()});
    } else if (const Location* location =
                   python_location(entries.substr(0, entry.name_size),
                                   entries.substr(entry.name_size, entry.file_size), entry.line, locations)) {
      stack.frames.push_back(location);
    }
    entries.remove_prefix(size);
  }
  return stack;
}

uint64_t PythonReader::find_thread(RemoteMemory& memory, uint64_t stack_pointer) {
  constexpr int most_threads = 1 << 16;
  const uint64_t first_interpreter = word_at(memory, layout_.symbols.runtime + layout_.interpreters);
  const auto lookup = [&] {
    const auto above = threads_.upper_bound(stack_pointer);
    if (above == threads_.end()) return first_thread_;
    return word_at(memory, above->second + layout_.thread_id) == above->first ? above->second : 0;
  };
  // New threads come first in the list. One may have the address and the place of one that has ended.
  const uint64_t newest = word_at(memory, first_interpreter + layout_.threads);
  const auto above = threads_.upper_bound(stack_pointer);
  const bool is_near = above == threads_.end() || above->first - stack_pointer < (1 << 20);
  if (const uint64_t known = std::exchange(newest_thread_, newest) == newest && is_near ? lookup() : 0) {
    return known;
  }
  threads_.clear();
  int count = 0;
  for (uint64_t interpreter = first_interpreter; interpreter != 0 && ++count < most_threads;
       interpreter = word_at(memory, interpreter + layout_.next_interpreter)) {
    for (uint64_t thread = word_at(memory, interpreter + layout_.threads);
         thread != 0 && ++count < most_threads; thread = word_at(memory, thread + python::next_thread)) {
      threads_.try_emplace(word_at(memory, thread + layout_.thread_id), thread);
      first_thread_ = thread;
    }
  }
  return lookup();
}

// All 0 for code that has been freed. Its count of references is then 0, or a link to the next free block
// nearby.
PythonReader::Identity PythonReader::identity_of(RemoteMemory& memory, uint64_t address) const {
  const uint64_t references = word_at(memory, address);
  if (references == 0 || (references ^ address) >> 20 == 0) return {};
  return {word_at(memory, address + layout_.code_name), word_at(memory, address + layout_.code_file),
          word_at(memory, address + layout_.code_lines),
          word_at<uint32_t>(memory, address + layout_.code_first_line)};
}

PythonReader::Code PythonReader::read_code(RemoteMemory& memory, uint64_t address) const {
  constexpr size_t longest_text = 400;
  const auto text_of = [&](uint64_t object) {
    std::string text(longest_text, '\0');
    text.resize(python::read_text(memory, layout_, object, text));
    return text;
  };
  const Identity identity = identity_of(memory, address);
  return {identity, text_of(identity[0]), text_of(identity[1])};
}

const Location* PythonReader::locate(RemoteMemory& memory, uint64_t address, int64_t offset,
                                     Locations& locations) {
  constexpr size_t most_codes = size_t{1} << 16;
  const Identity identity = identity_of(memory, address);
  if (codes_.size() == most_codes) codes_.clear();
  Code& code = codes_[address];
  if (code.identity != identity || code.name.empty()) {
    // What is freed keeps its type, and its strings' memory may be used again as they are read. So the names
    // count only if they are the same a moment later, and the code was alive before and after.
    code = read_code(memory, address);
    later_.look_at(memory.pid());
    const Code again = read_code(later_, address);
    later_.look_at(memory.pid());
    const bool is_steady = again.identity == identity && again.name == code.name && again.file == code.file;
    if (!is_steady || identity_of(later_, address) != identity) code = {};
  }
  const auto [known, is_new] = code.by_offset.try_emplace(offset);
  if (is_new) {
    known->second =
        python_location(code.name, code.file, python::read_line(memory, layout_, address, offset), locations);
  }
  return known->second;
}

std::optional<PythonStack> PythonReader::read(RemoteMemory& memory, uint64_t stack_pointer,
                                              Locations& locations) {
  PythonStack stack;
  const uint64_t thread = find_thread(memory, stack_pointer);
  if (thread == 0) return std::nullopt;
  stack.gil = python::read_gil(memory, layout_, thread);
  const bool is_whole = python::walk(
      memory, layout_, thread,
      [&](uint64_t code, int64_t offset) {
        if (const Location* location = locate(memory, code, offset, locations)) {
          stack.frames.push_back(location);
        }
        return true;
      },
      [&](uint64_t anchor) { stack.calls.push_back({anchor, stack.frames.size()}); });
  const bool is_too_deep = stack.frames.size() >= python::max_frames / 2;
  return is_whole || is_too_deep ? std::optional(std::move(stack)) : std::nullopt;
}

}  // namespace timeloom::record
