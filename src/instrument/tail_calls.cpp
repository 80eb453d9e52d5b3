#include "instrument/tail_calls.h"

#include <algorithm>

namespace timeloom::instrument {
namespace {

// Of the C library. All have their arguments in registers.
constexpr std::string_view plain_functions =
    " sleep usleep nanosleep clock_nanosleep pause sched_yield poll ppoll select pselect epoll_wait "
    "epoll_pwait read write pread pwrite pread64 pwrite64 readv writev open open64 openat close fsync "
    "fdatasync sendfile send sendto sendmsg recv recvfrom recvmsg accept accept4 connect ioctl stat fstat "
    "unlink rename mmap mmap64 munmap madvise msync mprotect wait waitpid system fopen fopen64 fclose fread "
    "fwrite fflush fputs fputc putc puts putchar fgets fgetc getc fseek vfprintf pthread_mutex_lock "
    "pthread_mutex_unlock pthread_mutex_timedlock pthread_cond_wait pthread_cond_timedwait "
    "pthread_cond_signal pthread_cond_broadcast pthread_rwlock_rdlock pthread_rwlock_wrlock "
    "pthread_rwlock_unlock pthread_spin_lock pthread_barrier_wait pthread_join sem_wait sem_timedwait "
    "sem_post memcpy memmove memset memcmp memchr strlen strcmp strncmp strcpy strchr strstr __memcpy_chk "
    "__memset_chk sin cos tan exp log pow sqrt tanh atan2 erf fmod sinf cosf expf logf powf tanhf "
    "GOMP_barrier ";

// Their functions have at most 16 words on the stack.
constexpr auto runtimes =
    std::to_array<std::string_view>({"cuda", "cublas", "cu", "hip", "nccl", "MPI_", "cl"});

}  // namespace

Exit exit_through(std::string_view symbol) {
  if (plain_functions.find(" " + std::string(symbol) + " ") != std::string_view::npos) return Exit::calls_out;
  const bool is_of_runtime = std::ranges::any_of(runtimes, [symbol](std::string_view prefix) {
    return symbol.size() > prefix.size() && symbol.starts_with(prefix) && symbol[prefix.size()] >= 'A' &&
           symbol[prefix.size()] <= 'Z';
  });
  return is_of_runtime ? Exit::calls_out_with_arguments : Exit::leaves;
}

}  // namespace timeloom::instrument
