// Runs a command with system calls refused, as a container's seccomp profile would.
// Usage: deny CALL,CALL ERRNO COMMAND...
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char** words) {
  static const struct {
    const char* name;
    unsigned number;
  } calls[] = {{"perf_event_open", SYS_perf_event_open},
               {"ptrace", SYS_ptrace},
               {"process_vm_readv", SYS_process_vm_readv}};
  if (count < 4) return 2;
  struct sock_filter steps[8] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  unsigned short size = 1;
  for (size_t i = 0; i < sizeof calls / sizeof *calls; ++i) {
    if (strstr(words[1], calls[i].name) == NULL) continue;
    steps[size++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number, 0, 1);
    steps[size++] =
        (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)atoi(words[2]));
  }
  steps[size++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const struct sock_fprog filter = {size, steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    return 3;
  }
  execvp(words[3], words + 3);
  return 127;
}
