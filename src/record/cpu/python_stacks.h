// Python's frames: read from outside, or taken from a probe's record.
#pragma once

#include "record/cpu/observations.h"
#include "record/cpu/remote_memory.h"

namespace timeloom::record {

struct PythonStack {
  // One native call of the interpreter, which runs the frames before `end` that no earlier call does.
  struct Call {
    uint64_t anchor;
    size_t end;
  };

  // Innermost first.
  std::vector<const Location*> frames;
  std::vector<Call> calls;
  wire::python::Gil gil;
};

// The PythonEntries of a wire::cpu::Stack, which are not trusted.
PythonStack parse_python_stack(std::string_view entries, Locations& locations);

class PythonReader {
 public:
  explicit PythonReader(const wire::python::Layout& layout) : layout_(layout) {}

  // Of the thread with this stack pointer. Nothing if it changed too much while it was read.
  std::optional<PythonStack> read(RemoteMemory& memory, uint64_t stack_pointer, Locations& locations);

 private:
  // A code object may be freed, and another take its place.
  using Identity = std::array<uint64_t, 4>;
  struct Code {
    Identity identity{};
    std::string name;
    std::string file;
    std::unordered_map<int64_t, const Location*> by_offset;
  };

  uint64_t find_thread(RemoteMemory& memory, uint64_t stack_pointer);
  Identity identity_of(RemoteMemory& memory, uint64_t address) const;
  Code read_code(RemoteMemory& memory, uint64_t address) const;
  const Location* locate(RemoteMemory& memory, uint64_t address, int64_t offset, Locations& locations);

  wire::python::Layout layout_;
  std::unordered_map<uint64_t, Code> codes_;
  RemoteMemory later_;
  // Thread states by their pthread_t, which lies at the top of the stack of each thread but the first.
  std::map<uint64_t, uint64_t> threads_;
  uint64_t first_thread_ = 0;
  uint64_t newest_thread_ = 0;
};

}  // namespace timeloom::record
