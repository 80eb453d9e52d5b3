// How many bytes a call moves. An argument that MPI ignores may hold anything, so none of those is looked at.
#include "probe/mpi/arguments.h"

namespace timeloom::probe::mpi {
namespace {

using wire::mpi::Flow;
using wire::mpi::Share;

uint64_t times_size(int64_t count, Handle type) {
  // In MPICH's ABI, the handle of a basic type has its size.
  const bool is_basic = library.abi.handle_size == 4 && type >> 24 == mpi_abi::mpich_byte >> 24;
  auto size = static_cast<int64_t>(type >> 8 & 0xff);
  if (count <= 0 || (!is_basic && (library.type_size(type, &size) != 0 || size < 0))) return 0;
  return static_cast<uint64_t>(count) * static_cast<uint64_t>(size);
}

int64_t count_of(const Arguments& arguments, char letter) {
  return arguments.signature.function.is_large ? static_cast<int64_t>(arguments[letter])
                                               : arguments.integer(letter);
}

int64_t count_at(const Arguments& arguments, char letter, size_t index) {
  return arguments.signature.function.is_large ? reinterpret_cast<const int64_t*>(arguments[letter])[index]
                                               : arguments.integer_at(letter, index);
}

struct Side {
  char count;
  char counts;
  char type;
  char types;
};

uint64_t bytes_of_side(const Arguments& arguments, Side side, Share share, const Group& group) {
  if (arguments.has(side.types)) {
    uint64_t bytes = 0;
    for (size_t rank = 0; rank < group.size; ++rank) {
      bytes +=
          times_size(count_at(arguments, side.counts, rank), library.handle_at(arguments[side.types], rank));
    }
    return bytes;
  }
  if (!arguments.has(side.type)) return 0;
  int64_t count = 0;
  if (arguments.has(side.counts)) {
    for (size_t rank = 0; rank < group.size; ++rank) count += count_at(arguments, side.counts, rank);
  } else {
    count = count_of(arguments, side.count) * (share == Share::each ? group.size : 1);
  }
  return times_size(count, library.handle(arguments[side.type]));
}

}  // namespace

uint64_t bytes_of(const Arguments& arguments) {
  if (!arguments.has('t')) return 0;
  return times_size(arguments.has('c') ? count_of(arguments, 'c') : 1, library.handle(arguments['t']));
}

CollectiveBytes bytes_of_collective(const Arguments& arguments, const Group& group) {
  if (group.size == 0 || group.has_remote) return {};
  const wire::mpi::Entry& entry = *arguments.signature.function.entry;
  if (arguments.has('x')) {
    return {bytes_of_side(arguments, {'c', 'x', 't', 'T'}, Share::whole, group),
            times_size(count_at(arguments, 'x', group.own_rank), library.handle(arguments['t']))};
  }
  const bool is_root = arguments.has('p') && arguments.integer('p') == static_cast<int32_t>(group.own_rank);
  const auto is_in_place = [&](char buffer) {
    return arguments.has(buffer) && arguments[buffer] == library.abi.in_place;
  };
  CollectiveBytes bytes;
  if ((entry.flow != Flow::from_root || is_root) && !is_in_place('b')) {
    bytes.sent = bytes_of_side(arguments, {'c', 'v', 't', 'T'}, entry.sends, group);
  }
  if ((entry.flow == Flow::to_root && !is_root) || is_in_place('e')) return bytes;
  if (arguments.has('u') || arguments.has('U')) {
    bytes.received = bytes_of_side(arguments, {'d', 'w', 'u', 'U'}, entry.receives, group);
  } else if (entry.flow != Flow::from_root || !is_root) {
    // One count stands for both buffers.
    bytes.received = bytes.sent != 0 && entry.sends == Share::whole ? bytes.sent : bytes_of(arguments);
  }
  // What each gives is then its own part of the result, or as much as it gets.
  if (is_in_place('b') && entry.flow != Flow::to_root) {
    bytes.sent =
        arguments.has('c') && entry.sends == Share::whole ? bytes.received / group.size : bytes.received;
  }
  return bytes;
}

}  // namespace timeloom::probe::mpi
