#include "record/losses.h"

namespace timeloom::record {

namespace {

trace::Diagnostic describe_gpu_loss(wire::Loss loss) {
  switch (loss) {
    case wire::Loss::cuda_displaced:
      return {"cuda_displaced",
              "Programs whose CUDA calls go to another tool: {count}. Something in the job sets "
              "CUDA_INJECTION64_PATH. Leave that variable alone.",
              "cuda"};
    case wire::Loss::cuda_probe_missing:
      return {
          "cuda_probe_missing",
          "Processes that used CUDA, which is not recorded: {count}. This Timeloom was built without CUPTI's "
          "headers. `timeloom status` says how to add them.",
          "cuda"};
    case wire::Loss::cuda_fork:
      return {
          "fork_after_cuda",
          "Processes forked after CUDA had started: {count}. CUDA does not work in those, so only their CPU "
          "side is recorded. One that needs the GPU must be spawned instead.",
          "", false};
    case wire::Loss::gpu_vendor_dropped:
      return {
          "cupti_dropped",
          "Records that CUPTI dropped: {count}. It ran out of buffers, on the host or on the GPU. Leave the "
          "GPU some memory, or shorten --cuda-flush-interval.",
          "cuda"};
    case wire::Loss::gpu_buffer_discarded:
      return {"cupti_buffers_discarded",
              "Buffers of CUDA records that were thrown away, of up to 1 MiB each: {count}. CUPTI held 512 "
              "already, or memory ran out. Shorten --cuda-flush-interval, or raise `ulimit -v`.",
              "cuda"};
    case wire::Loss::gpu_buffer_cut:
      return {
          "cupti_buffers_cut",
          "Buffers of CUDA records that end in an incomplete one, after which nothing can be read: {count}. "
          "A thread was inside CUDA as the recording ended.",
          "cuda"};
    case wire::Loss::gpu_not_counted:
      return {"kernels_not_counted",
              "Kernels that have no counters: {count}. Those of NCCL and RCCL would wait for ever if they "
              "ran alone.",
              "counters", false};
    default:
      return {"cupti_unknown_records",
              "CUDA records of a kind that this version does not know, which are skipped: {count}. A newer "
              "Timeloom may.",
              "cuda", false};
  }
}

trace::Diagnostic describe_parallel_loss(wire::Loss loss) {
  switch (loss) {
    case wire::Loss::mpi_unknown:
      return {
          "mpi_unknown",
          "Processes with an MPI that is left untouched, so that its calls are missing: {count}. Timeloom "
          "knows the binary interfaces of Open MPI and of MPICH, which Cray's and Intel's share, and one "
          "library in a process.",
          "mpi"};
    case wire::Loss::mpi_not_followed:
      return {"mpi_not_followed",
              "Communicators or requests whose peers and links are missing: {count}. A rank had about 4,000 "
              "communicators, windows and files at once, or memory ran out. Free those that are done with.",
              "mpi"};
    case wire::Loss::kokkos_section:
      return {
          "kokkos_sections_dropped",
          "Starts of Kokkos sections that are missing: {count}. The program has made over 4,096 others since "
          "it made those.",
          "kokkos"};
    default:
      return describe_gpu_loss(loss);
  }
}

trace::Diagnostic describe_cpu_loss(wire::Loss loss) {
  switch (loss) {
    case wire::Loss::module_not_patched:
      return {"module_not_patched",
              "Programs or libraries whose functions are not recorded: {count}. The system forbids changing "
              "code, another tool had changed it, its file could not be read, or threads were running it "
              "already. Rewrite it with `timeloom instrument --patch=file`.",
              "function"};
    case wire::Loss::function_too_deep:
      return {
          "functions_too_deep",
          "Calls of functions that are not recorded, as they were over 65,535 deep: {count}. Their time is "
          "their callers'.",
          "function"};
    case wire::Loss::stack_skipped:
      return {"stacks_skipped",
              "Stacks of calls or of timers that were skipped, as their ring was half full: {count}. Raise "
              "--ring-size, or leave the recorder a core.",
              "cpu", false};
    case wire::Loss::timer_not_started:
      return {"timer_not_started",
              "Threads that could get no timer, and have no samples: {count}. Raise `ulimit -i`.", "cpu"};
    case wire::Loss::timer_displaced:
      return {"timer_displaced",
              "Processes that took SIGURG for themselves, and have no samples by timers from then on: "
              "{count}. Perf events need no signal: `timeloom status` says how to get them.",
              "cpu"};
    case wire::Loss::counter_not_opened:
      return {"counter_not_opened",
              "Counters that a thread could not open, and that its ranges lack: {count}. Each takes a "
              "descriptor from 256 up. Raise `ulimit -n`.",
              "counters"};
    case wire::Loss::pytorch_unknown:
      return {"pytorch_unknown",
              "Processes whose PyTorch lacks what --pytorch needs: {count}. It takes PyTorch 2.3 or later.",
              "nvtx"};
    default:
      return describe_parallel_loss(loss);
  }
}

}  // namespace

trace::Diagnostic describe(wire::Loss loss) {
  switch (loss) {
    case wire::Loss::ring_full:
      return {
          "dropped_events",
          "Events dropped because a ring was full: {count}. The recorder was stopped, killed or behind, or "
          "--on-full=drop was given. Raise --ring-size, or leave the recorder a core.",
          trace::all_sources};
    case wire::Loss::no_ring:
      return {
          "dropped_without_ring",
          "Events dropped because a thread could get no ring: {count}. It needs two free descriptors for a "
          "moment, and the recorder's socket. Raise `ulimit -n`, `-v` or `-f`.",
          trace::all_sources};
    case wire::Loss::range_end:
      return {
          "dropped_range_ends",
          "Ends of start/end ranges dropped: {count}. Those ranges show as unfinished. Raise --ring-size.",
          "nvtx"};
    case wire::Loss::pop_without_push:
      return {"pop_without_push",
              "Range pops with no push, which are ignored: {count}. A pop must be on the thread and in the "
              "domain of its push. A forked child does not inherit open ranges.",
              "nvtx", false};
    case wire::Loss::name_cut:
      return {"name_cut",
              "Names cut short: {count}. The names of a thread's open ranges may take 1 MiB in all.", "nvtx",
              false};
    case wire::Loss::payload_skipped:
      return {
          "payload_skipped",
          "NVTX payloads left out in whole or part: {count}. Fields may take 1 KiB an event, and unions and "
          "nested schemas are not read.",
          "", false};
    case wire::Loss::domain_limit:
      return {"domain_limit", "NVTX domains put into the default one: {count}. A process may have 4,092.",
              "nvtx"};
    case wire::Loss::unreachable:
      return {
          "recorder_unreachable",
          "Tries to start a program where the recorder cannot be reached: {count}. It is in another network "
          "namespace and is not recorded. Run timeloom inside that namespace or container.",
          trace::all_sources};
    case wire::Loss::fork:
      return {"fork_not_recorded",
              "Forked processes that are not recorded, nor the programs that they ran: {count}. Each needs "
              "two free descriptors, a file of 4 MiB in memory, and the recorder's socket. Raise `ulimit "
              "-n`, `-v` or `-f`.",
              trace::all_sources};
    case wire::Loss::nvtx_displaced:
      return {"nvtx_displaced",
              "Programs whose NVTX calls go to another tool: {count}. Something in the job sets "
              "NVTX_INJECTION64_PATH. Leave that variable alone.",
              "nvtx"};
    case wire::Loss::library_not_hooked:
      return {"library_not_hooked",
              "Functions of libraries that could not be hooked, whose calls are missing: {count}. The "
              "system forbids changing a library's pages, or the program has loaded them many times over.",
              trace::all_sources};
    case wire::Loss::object_not_named:
      return {
          "objects_not_named",
          "Names of Vulkan or Direct3D objects that are not shown: {count}. A process keeps only the first "
          "8,192 names that it makes at run time. Leave numbers that count up out of them.",
          "", false};
    case wire::Loss::thread_news:
      return {
          "dropped_thread_news",
          "Starts, ends or names of threads dropped: {count}. Their ring was full, or they could get none.",
          ""};
    default:
      return describe_cpu_loss(loss);
  }
}

trace::Diagnostic ring_stall() {
  return {
      "ring_stall",
      "Threads waited {count} microseconds for the recorder, which lengthens the ranges around those waits. "
      "Raise --ring-size, leave the recorder a core, or use --on-full=drop.",
      trace::all_sources, false};
}

trace::Diagnostic ring_overwritten() {
  return {
      "ring_overwritten",
      "Stretches of a ring that made no sense and were skipped: {count}. The program writes to memory that "
      "is not its own. Try it under AddressSanitizer.",
      trace::all_sources};
}

trace::Diagnostic memory_not_mapped() {
  return {
      "memory_not_mapped",
      "Processes or threads that are not recorded because the recorder could not map their memory: {count}. "
      "Raise `ulimit -n` or `ulimit -v`.",
      trace::all_sources};
}

trace::Diagnostic end_without_start() {
  return {
      "end_without_start",
      "Ends of start/end ranges that were not open, which are ignored: {count}. End each range once, in the "
      "process that started it.",
      "nvtx", false};
}

}  // namespace timeloom::record
