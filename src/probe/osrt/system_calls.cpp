// Hooks for I/O, waits and memory mapping, all from one table.
//
// Each of these functions takes at most six integers or pointers, which every supported ABI passes in
// registers, variadic or not. So one signature serves them all.
#include <sys/wait.h>

#include <cstdio>
#include <cstring>

#include "probe/core/calls.h"

namespace timeloom::probe {
namespace {

using wire::CallType;
using Word = uint64_t;
using Arguments = std::array<Word, 6>;
using Values = TimedCall::Values;

// Each shape says what a call's columns hold. `first` is also shown while the call is in progress.

Word error_if(bool failed) { return failed ? static_cast<Word>(errno) : 0; }
Word widened(Word value) { return static_cast<Word>(int64_t{static_cast<int>(value)}); }

template <CallType call_type>
struct Returns {
  static constexpr CallType type = call_type;
  static Word first(const Arguments& /*unused*/) { return 0; }
  static Values values(const Arguments& /*unused*/, Word /*unused*/, Word result) {
    return {widened(result), error_if(static_cast<int>(result) == -1)};
  }
};
using Plain = Returns<CallType::os_call>;
using Waits = Returns<CallType::os_wait>;

template <size_t status_place>
struct Reaps : Waits {
  static Values values(const Arguments& arguments, Word first, Word result) {
    const auto* status = reinterpret_cast<const int*>(arguments[status_place]);
    const auto child = static_cast<int>(result);
    if (child > 0 && status != nullptr && WIFSIGNALED(*status)) note_child_killed(child, *status);
    return Waits::values(arguments, first, result);
  }
};

struct UsesFd {
  static constexpr CallType type = CallType::os_io;
  static Word first(const Arguments& arguments) { return widened(arguments[0]); }
  static Values values(const Arguments& /*unused*/, Word fd, Word result) {
    return {fd, 0, error_if(static_cast<int>(result) == -1)};
  }
};

struct MovesBytes : UsesFd {
  static Values values(const Arguments& /*unused*/, Word fd, Word result) {
    const bool failed = static_cast<int64_t>(result) < 0;
    return {fd, failed ? 0 : result, error_if(failed)};
  }
};

struct OpensFd {
  static constexpr CallType type = CallType::os_io;
  static Word first(const Arguments& /*unused*/) { return widened(~Word{0}); }
  static Values values(const Arguments& /*unused*/, Word /*unused*/, Word result) {
    return {widened(result), 0, error_if(static_cast<int>(result) == -1)};
  }
};

// fileno() would set errno for a stream in memory.
Word fd_of_stream(Word stream) {
  return widened(stream != 0 ? reinterpret_cast<FILE*>(stream)->_fileno : -1);
}

struct OpensStream : OpensFd {
  static Values values(const Arguments& /*unused*/, Word /*unused*/, Word result) {
    return {fd_of_stream(result), 0, error_if(result == 0)};
  }
};

template <size_t stream>
struct UsesStream : UsesFd {
  static Word first(const Arguments& arguments) { return fd_of_stream(arguments[stream]); }
};

template <size_t stream, size_t item_size>
struct MovesItems : UsesStream<stream> {
  static Values values(const Arguments& arguments, Word fd, Word result) {
    return {fd, result * arguments[item_size]};
  }
};

template <size_t stream>
struct ReadsLine : UsesStream<stream> {
  static Values values(const Arguments& /*unused*/, Word fd, Word line) {
    return {fd, line != 0 ? std::strlen(reinterpret_cast<const char*>(line)) : 0};
  }
};

template <size_t stream>
struct ReadsDelimited : UsesStream<stream> {
  static Values values(const Arguments& /*unused*/, Word fd, Word result) {
    return {fd, static_cast<int64_t>(result) < 0 ? 0 : result};
  }
};

template <size_t size>
struct Maps {
  static constexpr CallType type = CallType::os_memory;
  static Word first(const Arguments& arguments) { return arguments[size]; }
  static Values values(const Arguments& /*unused*/, Word bytes, Word address) {
    const bool failed = address == ~Word{0};
    return {bytes, failed ? 0 : address, error_if(failed)};
  }
};

struct UsesMemory : Maps<1> {
  static Values values(const Arguments& arguments, Word bytes, Word result) {
    return {bytes, arguments[0], error_if(static_cast<int>(result) == -1)};
  }
};

using NextFunction = Next<Word(Word, Word, Word, Word, Word, Word)>;

template <class Shape>
__attribute__((noinline)) Word traced(CallSite& site, NextFunction& next, const Arguments& arguments) {
  const auto [a, b, c, d, e, f] = arguments;
  if (!traces_osrt()) return next(a, b, c, d, e, f);
  const Word first = Shape::first(arguments);
  TimedCall call;
  call.begin(site, first);
  const Word result = next(a, b, c, d, e, f);
  call.end(Shape::values(arguments, first, result), settings.osrt_threshold);
  return result;
}

using MovesStreamItems = MovesItems<3, 1>;
using MovesItemsChecked = MovesItems<4, 2>;

}  // namespace

#define TIMELOOM_TRACE_WITH(HOOK, symbol, shown, Shape)                  \
  HOOK(Word, symbol, (Word a, Word b, Word c, Word d, Word e, Word f)) { \
    static constinit NextFunction next{#symbol};                         \
    static constinit CallSite site{#shown, Shape::type};                 \
    return traced<Shape>(site, next, {a, b, c, d, e, f});                \
  }                                                                      \
  static_assert(true)
#define TRACE(symbol, Shape) TIMELOOM_TRACE_WITH(TIMELOOM_HOOK, symbol, symbol, Shape)
// For the variants that _FORTIFY_SOURCE and inline functions put in place of what the programmer wrote.
#define TRACE_AS(symbol, shown, Shape) TIMELOOM_TRACE_WITH(TIMELOOM_HOOK, symbol, shown, Shape)

TRACE(read, MovesBytes);
TRACE(write, MovesBytes);
TRACE(pread, MovesBytes);
TRACE(pread64, MovesBytes);
TRACE(pwrite, MovesBytes);
TRACE(pwrite64, MovesBytes);
TRACE(readv, MovesBytes);
TRACE(writev, MovesBytes);
TRACE(preadv, MovesBytes);
TRACE(preadv64, MovesBytes);
TRACE(preadv2, MovesBytes);
TRACE(preadv64v2, MovesBytes);
TRACE(pwritev, MovesBytes);
TRACE(pwritev64, MovesBytes);
TRACE(pwritev2, MovesBytes);
TRACE(pwritev64v2, MovesBytes);
TRACE(sendfile, MovesBytes);
TRACE(sendfile64, MovesBytes);
TRACE(splice, MovesBytes);
TRACE(copy_file_range, MovesBytes);
TRACE_AS(__read_chk, read, MovesBytes);
TRACE_AS(__pread_chk, pread, MovesBytes);
TRACE_AS(__pread64_chk, pread64, MovesBytes);

TRACE(open, OpensFd);
TRACE(open64, OpensFd);
TRACE(openat, OpensFd);
TRACE(openat64, OpensFd);
TRACE(creat, OpensFd);
TRACE(creat64, OpensFd);
TRACE_AS(__open_2, open, OpensFd);
TRACE_AS(__open64_2, open64, OpensFd);
TRACE_AS(__openat_2, openat, OpensFd);
TRACE_AS(__openat64_2, openat64, OpensFd);
TRACE(close, UsesFd);
TRACE(fsync, UsesFd);
TRACE(fdatasync, UsesFd);
TRACE(ftruncate, UsesFd);
TRACE(ftruncate64, UsesFd);
TRACE(fallocate, UsesFd);
TRACE(fallocate64, UsesFd);
TRACE(flock, UsesFd);
TRACE(lockf, UsesFd);
TRACE(lockf64, UsesFd);
TRACE(fcntl, UsesFd);
TRACE(fcntl64, UsesFd);
TRACE(ioctl, UsesFd);
TRACE(rename, Plain);
TRACE(unlink, Plain);
TRACE(unlinkat, Plain);
TRACE(mkdir, Plain);

TRACE(fopen, OpensStream);
TRACE(fopen64, OpensStream);
TRACE(fclose, UsesStream<0>);
TRACE(fflush, UsesStream<0>);
TRACE(fread, MovesStreamItems);
TRACE(fwrite, MovesStreamItems);
TRACE(fgets, ReadsLine<2>);
TRACE(getline, ReadsDelimited<2>);
TRACE(getdelim, ReadsDelimited<3>);
TRACE_AS(__fread_chk, fread, MovesItemsChecked);
TRACE_AS(__fgets_chk, fgets, ReadsLine<3>);
TRACE_AS(__getdelim, getdelim, ReadsDelimited<3>);

TRACE(send, MovesBytes);
TRACE(sendto, MovesBytes);
TRACE(sendmsg, MovesBytes);
TRACE(recv, MovesBytes);
TRACE(recvfrom, MovesBytes);
TRACE(recvmsg, MovesBytes);
TRACE_AS(__recv_chk, recv, MovesBytes);
TRACE(sendmmsg, UsesFd);
TRACE(recvmmsg, UsesFd);
TRACE(connect, UsesFd);
TRACE(accept, UsesFd);
TRACE(accept4, UsesFd);
TRACE(getaddrinfo, Plain);

TRACE(poll, Waits);
TRACE(ppoll, Waits);
TRACE(select, Waits);
TRACE(pselect, Waits);
TRACE(epoll_wait, Waits);
TRACE(epoll_pwait, Waits);
TRACE_AS(__poll_chk, poll, Waits);
TRACE_AS(__ppoll_chk, ppoll, Waits);
TIMELOOM_TRACE_WITH(TIMELOOM_NEWER_HOOK, epoll_pwait2, epoll_pwait2, Waits);
TIMELOOM_NEWER_VERSION(epoll_pwait2, "GLIBC_2.35");

TRACE(sleep, Waits);
TRACE(usleep, Waits);
TRACE(nanosleep, Waits);
TRACE(clock_nanosleep, Waits);
TRACE(thrd_sleep, Waits);
TRACE(pause, Waits);
TRACE(sigsuspend, Waits);
TRACE(sigwait, Waits);
TRACE(sigwaitinfo, Waits);
TRACE(sigtimedwait, Waits);

TRACE(wait, Reaps<0>);
TRACE(waitpid, Reaps<1>);
TRACE(waitid, Waits);
TRACE(wait3, Reaps<0>);
TRACE(wait4, Reaps<1>);
TRACE(pclose, Waits);

TRACE(mmap, Maps<1>);
TRACE(mmap64, Maps<1>);
TRACE(mremap, Maps<2>);
TRACE(munmap, UsesMemory);
TRACE(mprotect, UsesMemory);
TRACE(msync, UsesMemory);

}  // namespace timeloom::probe
