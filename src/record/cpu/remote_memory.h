// Reads the memory of a process that keeps running.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>

#include "base/file.h"

namespace timeloom::record {

// For one moment: what it has read once, it does not read again.
class RemoteMemory {
 public:
  void look_at(pid_t pid);
  pid_t pid() const { return pid_; }
  bool read(uint64_t address, void* into, size_t size);
  // From the stack pointer up, as far as is worth a copy.
  std::string read_stack(uint64_t bottom);

  // Whether both process_vm_readv and /proc/PID/mem were refused, since look_at().
  bool is_denied() const { return is_denied_; }

 private:
  static constexpr size_t piece_size = 1024;

  struct Piece {
    uint64_t address = 0;
    uint64_t moment = 0;
    std::array<char, piece_size> bytes{};
  };

  bool fetch(uint64_t address, Piece& piece);

  pid_t pid_ = 0;
  uint64_t moment_ = 0;
  bool is_denied_ = false;
  Fd file_;
  std::vector<Piece> pieces_ = std::vector<Piece>(127);
};

}  // namespace timeloom::record
