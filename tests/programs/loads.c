// Loads of known size, each in a range. At the end it prints what getrusage says of it.
// Usage: loads [closing]     which closes every descriptor in the middle, and opens a file in their place
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <timeloom/annotate.h>
#include <unistd.h>

enum { pages = 25000, megabyte = 1000000 };
static char buffer[megabyte];

static double cpu_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void compute(void) {
  TIMELOOM_SCOPE("compute");
  for (const double end = cpu_seconds() + 0.2; cpu_seconds() < end;) {
    for (volatile int i = 0; i < 100000;) i = i + 1;
  }
}

static void touch(int count) {
  TIMELOOM_SCOPE("touch");
  char* memory = mmap(NULL, (size_t)count * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, (size_t)count * 4096, MADV_NOHUGEPAGE);
  for (long i = 0; i < count; ++i) memory[i * 4096] = 1;
}

static int files(void) {
  TIMELOOM_SCOPE("files");
  const int file = open("data", O_RDWR | O_CREAT, 0600);
  long moved = 0;
  for (int i = 0; i < 8; ++i) moved += write(file, buffer, megabyte);
  fsync(file);
  for (long i = 0; i < 3; ++i) moved += pread(file, buffer, megabyte, i * megabyte);
  return moved != 11L * megabyte;
}

// 2,000 datagrams of 1,000 bytes to itself.
static void datagrams(void) {
  const int both = socket(AF_INET, SOCK_DGRAM, 0);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  if (bind(both, (struct sockaddr*)&address, size) != 0) return;
  getsockname(both, (struct sockaddr*)&address, &size);
  for (int i = 0; i < 2000 && sendto(both, buffer, 1000, 0, (struct sockaddr*)&address, size) > 0; ++i) {
    recv(both, buffer, 1000, 0);
  }
}

static int closing(void) {
  touch(100);
  for (int fd = 3; fd < 1024; ++fd) close(fd);
  const int file = open("/proc/self/exe", O_RDONLY);
  for (int fd = 250; fd < 270; ++fd) dup2(file, fd);
  touch(100);
  if (fork() == 0) {
    touch(100);
    _exit(0);
  }
  wait(NULL);
  return lseek(file, 0, SEEK_CUR) != 0;
}

int main(int count, char** words) {
  if (count > 1 && strcmp(words[1], "closing") == 0) return closing();
  memset(buffer, 1, sizeof buffer);
  {
    TIMELOOM_SCOPE("all");
    compute();
    compute();
    touch(pages);
    if (files() != 0) return 1;
    datagrams();
    TIMELOOM_SCOPE("sleep");
    usleep(300000);
  }
  struct rusage used;
  getrusage(RUSAGE_SELF, &used);
  printf("%f %f %ld %ld %ld %ld\n", (double)used.ru_utime.tv_sec + (double)used.ru_utime.tv_usec / 1e6,
         (double)used.ru_stime.tv_sec + (double)used.ru_stime.tv_usec / 1e6, used.ru_maxrss * 1024,
         used.ru_minflt, used.ru_nvcsw, used.ru_oublock * 512);
  return 0;
}
