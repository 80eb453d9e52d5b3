#include "record/cpu/remote_memory.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <cstring>

#include "base/format.h"

namespace timeloom::record {

void RemoteMemory::look_at(pid_t pid) {
  pid_ = pid;
  ++moment_;
  is_denied_ = false;
  file_ = Fd();
}

// A container's seccomp profile may forbid the call and still allow the file.
bool RemoteMemory::fetch(uint64_t address, Piece& piece) {
  if (!file_ && !is_denied_) {
    const iovec ours = {piece.bytes.data(), piece_size};
    const iovec theirs = {reinterpret_cast<void*>(address), piece_size};
    if (process_vm_readv(pid_, &ours, 1, &theirs, 1, 0) == piece_size) return true;
    if (errno == EFAULT || errno == ESRCH) return false;
    file_ = if_spare(Fd(open(text("/proc/{}/mem", pid_).c_str(), O_RDONLY | O_CLOEXEC)));
    is_denied_ = !file_ && (errno == EACCES || errno == EPERM);
  }
  return file_ && read_at(file_, address, piece.bytes.data(), piece_size) == piece_size;
}

bool RemoteMemory::read(uint64_t address, void* into, size_t size) {
  for (auto* next = static_cast<char*>(into); size > 0;) {
    const uint64_t start = address / piece_size * piece_size;
    Piece& piece = pieces_[address / piece_size % pieces_.size()];
    if (piece.address != start || piece.moment != moment_) {
      piece.moment = start != 0 && fetch(start, piece) ? moment_ : 0;
      piece.address = start;
      if (piece.moment == 0) return false;
    }
    const size_t part = std::min<size_t>(size, start + piece_size - address);
    std::memcpy(next, &piece.bytes[address - start], part);
    next += part;
    address += part;
    size -= part;
  }
  return true;
}

std::string RemoteMemory::read_stack(uint64_t bottom) {
  constexpr size_t most = size_t{64} << 10;
  std::string stack;
  for (std::array<char, piece_size> piece{}; stack.size() < most;) {
    const size_t size = piece_size - (bottom + stack.size()) % piece_size;
    if (!read(bottom + stack.size(), piece.data(), size)) break;
    stack.append(piece.data(), size);
  }
  return stack;
}

}  // namespace timeloom::record
