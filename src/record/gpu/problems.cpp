#include "record/gpu/problems.h"

#include <dlfcn.h>

#include "base/file.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::record {
namespace {

using wire::gpu::Problem;

// Of CUPTI.
enum Code : uint32_t {
  invalid_operation = 7,
  hardware_busy = 26,
  no_privilege = 35,
  no_privilege_on_vgpu = 40
};

constexpr const char* cuda = "cuda";
constexpr const char* counters = "counters";

std::string describe_driver(uint32_t code) {
  constexpr uint32_t stub = 34;
  constexpr uint32_t no_device = 100;
  if (code == 0) {
    return "There is no NVIDIA driver here (libcuda.so.1). Install it, or start the container with its GPUs, "
           "as with `--gpus all` or `--nv`.";
  }
  if (code == stub) {
    return "libcuda.so.1 is the toolkit's stub. Take its stubs folder out of LD_LIBRARY_PATH.";
  }
  if (code == no_device) return "The driver sees no GPU. Check CUDA_VISIBLE_DEVICES and `nvidia-smi`.";
  return text("The driver does not start (CUDA error {}). Check `nvidia-smi`.", code);
}

trace::Diagnostic describe_refusal(uint32_t code, std::string_view name) {
  if (code == no_privilege || code == no_privilege_on_vgpu) {
    return {
        "counters_not_permitted",
        text(
            "GPU counters are not recorded: the driver refuses them to this user (ERR_NVGPUCTRPERM), and {}. "
            "Tracing goes on. There are three ways out: run as root (in a container, with CAP_SYS_ADMIN); "
            "load the driver with NVreg_RestrictProfilingToAdminUsers=0{}; or record where it is allowed, "
            "and read the file anywhere.",
            counter_permission_setting(),
            code == no_privilege ? "" : ", and on this virtual GPU have its host enable profiling"),
        counters};
  }
  const bool is_busy = code == hardware_busy || code == invalid_operation;
  return {
      "counters_failed",
      text("GPU counters are not recorded, or not to the end: {}. Tracing goes on. {}", name,
           is_busy ? "A GPU serves one reader of counters at a time: pause DCGM (`dcgmi profile --pause`), "
                     "and ask for them from one rank of each GPU."
                   : "`timeloom status --counters` says what this GPU and this CUPTI can count."),
      counters};
}

trace::Diagnostic describe_counters(Problem problem, uint32_t code, std::string_view detail) {
  switch (problem) {
    case Problem::no_such_device:
      return {"counters_no_such_device",
              text("There is no GPU {} for --gpu-metrics-devices. `timeloom status` lists their numbers.",
                   detail),
              counters};
    case Problem::counters_too_old:
      return {"counters_unavailable",
              "GPU counters are not recorded: they need CUPTI 12.6 or later, both when Timeloom is built and "
              "when it runs, with libnvperf_host.so beside it. Tracing goes on. TIMELOOM_CUPTI names another "
              "copy.",
              counters};
    case Problem::counters_unknown:
      return {"counters_unknown",
              "GPU counters are not recorded: this GPU lacks one of those named. Tracing goes on. `timeloom "
              "status --counters` lists them.",
              counters};
    case Problem::counters_overflow:
      return {"counters_overflow",
              "Times that the GPU's buffer of counter samples ran over: {count}. There are gaps. Lower "
              "--gpu-metrics-frequency.",
              counters};
    case Problem::counters_instead_of_times:
      return {"counters_instead_of_times",
              text("With --gpu-counters each kernel runs alone, {}, so kernels have counters and no times. "
                   "Record once more without it for those.",
                   code > 1 ? text("{} times over", code) : "once"),
              cuda, false};
    default:
      return describe_refusal(code, detail);
  }
}

}  // namespace

std::string counter_permission_setting() {
  constexpr std::string_view path = "/proc/driver/nvidia/params";
  const std::string parameters = read_file(std::string(path)).value_or("");
  for (const std::string_view line : split(parameters, '\n')) {
    if (line.starts_with("RmProfilingAdminOnly:")) return text("{} has {}", path, trim(line));
  }
  return text("its setting RmProfilingAdminOnly cannot be read from {}", path);
}

std::string why_cuda_is_silent() {
  // Loading the driver starts nothing.
  if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) return describe_driver(0);
  return "The program never started CUDA, or its start failed, or it made no call while the capture was on. "
         "`timeloom status` tries the driver.";
}

trace::Diagnostic describe(Problem problem, uint32_t code, std::string_view detail) {
  switch (problem) {
    case Problem::no_library:
      return {"cupti_missing",
              text("CUDA is not recorded: {}. Install CUPTI for the program's CUDA (pip's nvidia-cuda-cupti, "
                   "conda's cuda-cupti or the toolkit), or set TIMELOOM_CUPTI to the file or its folder.",
                   detail.empty() ? "no libcupti.so.13 or libcupti.so.12 was found" : detail),
              cuda};
    case Problem::library_too_new:
      return {
          "cupti_too_new",
          text("CUDA is not recorded: {} does not start, as it is newer than the driver. Update the driver, "
               "or set TIMELOOM_CUPTI to a copy no newer than the CUDA version that `nvidia-smi` shows.",
               detail),
          cuda};
    case Problem::second_subscriber:
      return {"cupti_in_use",
              text("CUDA is not recorded: {} holds CUPTI, which serves one tool at a time. Switch off "
                   "torch.profiler, the debugger or the other profiler, or leave cuda out of --trace.",
                   detail.empty() ? "another tool" : text("another tool ({})", detail)),
              cuda};
    case Problem::start_failed:
      return {"cupti_failed",
              text("CUDA is not recorded: CUPTI does not start ({}, error {}). It must be no newer than the "
                   "driver, and TIMELOOM_CUPTI names another copy. `timeloom status` tries it.",
                   detail, code),
              cuda};
    case Problem::kind_refused:
      return {"cupti_kind_refused",
              text("CUPTI does not trace {} here (error {}). The rest is recorded. A CUPTI that matches the "
                   "driver may.",
                   detail, code),
              cuda};
    case Problem::fatal_error:
      return {
          "cupti_fatal",
          text(
              "CUPTI stopped with a fatal error ({}: {}), and CUDA is not recorded from then on. The program "
              "runs on. If the GPU was short of memory leave some free, or else try a CUPTI that matches "
              "the driver.",
              code, detail),
          cuda};
    case Problem::vendor_warning:
      return {"cupti_warning", text("CUPTI warns: {} (code {}).", detail, code), cuda, false};
    case Problem::displaced:
      return {"cupti_taken_over",
              "Another tool in the program, such as torch.profiler, took CUPTI's records, so CUDA is missing "
              "from then on, and that tool may lack it too. CUPTI serves one tool at a time: switch the "
              "other off, or leave cuda out of --trace and use its trace.",
              cuda};
    case Problem::no_unified_memory:
      return {
          "unified_memory_not_traced",
          text("Migrations and faults of unified memory are not recorded ({}). That takes a GPU with no MPS, "
               "and peer access between all the GPUs that CUDA_VISIBLE_DEVICES leaves.",
               detail),
          cuda};
    case Problem::no_event_records:
      return {
          "cuda_events_not_traced",
          "Waits for CUDA events have no link to the event's recording: in CUPTI 12.8 and 12.9, tracing that "
          "can make streams wait for each other. --cuda-event-trace=true traces it anyway.",
          "", false};
    case Problem::no_driver:
      return {"cuda_driver_missing", describe_driver(code), cuda};
    default:
      return describe_counters(problem, code, detail);
  }
}

}  // namespace timeloom::record
