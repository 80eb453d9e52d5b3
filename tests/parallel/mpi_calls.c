// Makes each kind of call of MPI with known peers, tags and sizes, on two ranks, and checks what arrives.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, other;
static int out[1 << 12], in[1 << 12];

static void check(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "wrong: %s\n", what);
  MPI_Abort(WORLD, 3);
}

// Each message has as many ints as its tag says, but for those with the tag 40.
static void messages(void) {
  MPI_Request requests[40];
  MPI_Status status;
  int index = 0, flag = 0, count = 0;
  if (rank == 0) {
    MPI_Send(out, 1, MPI_INT, 1, 1, WORLD);
    MPI_Ssend(out, 2, MPI_INT, 1, 2, WORLD);
    MPI_Isend(out, 3, MPI_INT, 1, 3, WORLD, &requests[0]);
    MPI_Isend(out, 4, MPI_INT, 1, 4, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int tag = 5; tag <= 7; ++tag) MPI_Send(out, tag, MPI_INT, 1, tag, WORLD);
    for (int size = 1; size <= 40; ++size) MPI_Send(out, size, MPI_INT, 1, 40, WORLD);
    MPI_Send(out, 9, MPI_INT, MPI_PROC_NULL, 9, WORLD);
    return;
  }
  MPI_Recv(in, 100, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
  MPI_Probe(MPI_ANY_SOURCE, 2, WORLD, &status);
  MPI_Recv(in, 100, MPI_INT, 0, 2, WORLD, &status);
  check(status.MPI_SOURCE == 0 && status.MPI_TAG == 2 && in[1] == 1, "a status");
  MPI_Irecv(in, 100, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, &requests[0]);
  MPI_Irecv(in + 100, 100, MPI_INT, 0, MPI_ANY_TAG, WORLD, &requests[1]);
  for (int left = 2; left > 0; --left) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
  MPI_Irecv(in, 100, MPI_INT, 0, 5, WORLD, &requests[0]);
  while (!flag) MPI_Test(&requests[0], &flag, MPI_STATUS_IGNORE);
  MPI_Message message;
  MPI_Mprobe(0, 6, WORLD, &message, &status);
  MPI_Mrecv(in, 100, MPI_INT, &message, &status);
  MPI_Irecv(in, 100, MPI_INT, 0, 7, WORLD, &requests[0]);
  MPI_Waitsome(1, requests, &count, &index, MPI_STATUSES_IGNORE);
  MPI_Irecv(in, 100, MPI_INT, 0, 99, WORLD, &requests[0]);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  // The last to be posted is the first to be awaited.
  for (int i = 0; i < 40; ++i) MPI_Irecv(in + 100 * i, 100, MPI_INT, 0, 40, WORLD, &requests[i]);
  MPI_Wait(&requests[39], MPI_STATUS_IGNORE);
  MPI_Waitall(40, requests, MPI_STATUSES_IGNORE);
}

static void both_ways(void) {
  MPI_Request requests[2];
  MPI_Sendrecv(out, 10, MPI_INT, other, 10, in, 100, MPI_INT, MPI_ANY_SOURCE, 10, WORLD, MPI_STATUS_IGNORE);
  MPI_Send_init(out, 11, MPI_INT, other, 11, WORLD, &requests[0]);
  MPI_Recv_init(in, 100, MPI_INT, other, 11, WORLD, &requests[1]);
  for (int turn = 0; turn < 3; ++turn) {
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);

  // Here the ranks are the other way round.
  MPI_Comm reversed, copy;
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  MPI_Comm_dup(reversed, &copy);
  MPI_Sendrecv_replace(in, 12, MPI_INT, rank, 12, rank, 12, copy, MPI_STATUS_IGNORE);
  MPI_Bcast(in, 13, MPI_INT, 0, reversed);
  MPI_Comm_free(&copy);
  MPI_Comm_free(&reversed);

  MPI_Comm alone, across;
  MPI_Comm_split(WORLD, rank, 0, &alone);
  MPI_Intercomm_create(alone, 0, WORLD, other, 0, &across);
  MPI_Sendrecv(out, 14, MPI_INT, 0, 14, in, 14, MPI_INT, 0, 14, across, MPI_STATUS_IGNORE);
  MPI_Comm_split(WORLD, MPI_UNDEFINED, 0, &copy);
}

static void collectives(void) {
  const int counts[2] = {2, 3}, starts[2] = {0, 10}, own[2] = {counts[rank], counts[rank]};
  MPI_Request request;
  MPI_Barrier(WORLD);
  MPI_Allreduce(out, in, 5, MPI_INT, MPI_SUM, WORLD);
  check(in[4] == 8, "a sum");
  MPI_Reduce(out, in, 6, MPI_INT, MPI_SUM, 1, WORLD);
  // What is ignored is not valid.
  MPI_Gather(out, 7, MPI_INT, in, rank == 0 ? 7 : -1, rank == 0 ? MPI_INT : MPI_DATATYPE_NULL, 0, WORLD);
  MPI_Scatterv(out, rank == 0 ? counts : NULL, starts, MPI_INT, in, counts[rank], MPI_INT, 0, WORLD);
  MPI_Allgather(MPI_IN_PLACE, 1, MPI_DATATYPE_NULL, in, 8, MPI_INT, WORLD);
  MPI_Alltoallv(out, counts, starts, MPI_INT, in, own, starts, MPI_INT, WORLD);
  MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
  MPI_Ialltoall(out, 9, MPI_INT, in, 9, MPI_INT, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void windows_and_files(void) {
  MPI_Win window;
  int* memory = NULL;
  MPI_Win_allocate(400, sizeof(int), MPI_INFO_NULL, WORLD, (void*)&memory, &window);
  MPI_Win_fence(0, window);
  MPI_Put(out, 15, MPI_INT, other, 0, 15, MPI_INT, window);
  MPI_Win_fence(0, window);
  check(memory[14] == 14, "a put");
  MPI_Win_free(&window);

  MPI_File file;
  MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, 64L * rank, out, 16, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

static void* post(void* request) {
  MPI_Irecv(in, 100, MPI_INT, other, 20, WORLD, (MPI_Request*)request);
  return NULL;
}

// One thread completes what another has posted.
static void threads(void) {
  for (int turn = 1; turn <= 50; ++turn) {
    MPI_Request request;
    pthread_t poster;
    pthread_create(&poster, NULL, post, (void*)&request);
    pthread_join(poster, NULL);
    MPI_Send(out, turn, MPI_INT, other, 20, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

static void polls(void) {
  int flag = 0;
  for (int turn = 0; turn < 10000; ++turn) MPI_Iprobe(other, 1, WORLD, &flag, MPI_STATUS_IGNORE);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  check(MPI_Send(out, 1, MPI_DATATYPE_NULL, other, 1, WORLD) != MPI_SUCCESS, "an error");
}

int main(int count, char** words) {
  const char* mode = count > 1 ? words[1] : "";
  int given = 0;
  MPI_Init_thread(NULL, NULL, strcmp(mode, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &given);
  MPI_Comm_rank(WORLD, &rank);
  other = rank ^ 1;
  for (int i = 0; i < 1 << 12; ++i) out[i] = i;
  if (strcmp(mode, "all") == 0) messages(), both_ways(), collectives(), windows_and_files();
  if (strcmp(mode, "threads") == 0) threads();
  if (strcmp(mode, "polls") == 0) polls();
  MPI_Barrier(WORLD);
  if (strcmp(mode, "unfinalized") == 0 && rank == 1) _exit(0);
  if (strcmp(mode, "abort") == 0 && rank == 1) {
    while (access("go", F_OK) != 0) usleep(10000);
    MPI_Abort(WORLD, 5);
  }
  if (strcmp(mode, "pending") == 0) {
    MPI_Request request;
    MPI_Irecv(in, 1, MPI_INT, other, 78, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  if (strcmp(mode, "deadlock") == 0 || strcmp(mode, "abort") == 0) {
    MPI_Recv(in, 1, MPI_INT, other, 77, WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
