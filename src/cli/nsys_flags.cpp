#include "cli/nsys_flags.h"

#include "base/text.h"

namespace timeloom::cli {
namespace {

// "x:stop-on-exit" has a letter.
constexpr std::string_view with_value =
    "samples-per-backtrace osrt-backtrace-depth osrt-backtrace-stack-size cuda-trace-scope "
    "gpu-metrics-set gpu-video-device gpu-video-devices python-sampling-frequency python-functions-trace "
    "dask cpu-core-events cpu-core-metrics cpu-socket-events cpu-socket-metrics cpu-cluster-events "
    "os-events event-sample event-sampling-frequency event-sampling-interval ftrace isr etw-provider "
    "hotkey-capture duration-frames start-frame-index run-as enable nccl-trace "
    "accelerator-trace process-scope ib-net-info-devices ib-net-info-files ib-net-info-output "
    "ib-switch-metrics-device ib-switch-metrics-devices ib-switch-congestion-device "
    "ib-switch-congestion-devices ib-switch-congestion-nic-device ib-switch-congestion-percent "
    "ib-switch-congestion-threshold-high gds-libs-path storage-devices soc-metrics-frequency soc-metrics-set "
    "after-collection-start after-report-ready qnx-kernel-events "
    "qnx-kernel-events-mode xhv-trace xhv-trace-events xhv-vm-symbols syscall";

constexpr std::string_view booleans =
    "x:stop-on-exit gpuctxsw nic-metrics storage-metrics gds-metrics soc-metrics "
    "auto-report-name discard-environment kernel-symbols-only osrt-file-access "
    "ftrace-keep-user-config injection-use-detours clock-frequency-changes retain-etw-files "
    "dx-force-declare-adapter-removal-support dx12-wait-calls wddm-additional-events wddm-backtraces "
    "wddm-memory-trace reflex-events vsync system-wide";

}  // namespace

void add_inactive_flags(std::vector<Flag>& flags, Words& ignored) {
  for (const auto& [list, takes] :
       {std::pair(with_value, Flag::Takes::value), {booleans, Flag::Takes::boolean}}) {
    for (const std::string_view entry : split(list, ' ')) {
      const bool has_letter = entry[1] == ':';
      const std::string name(entry.substr(has_letter ? 2 : 0));
      flags.push_back(
          {name, has_letter ? entry[0] : '\0', takes, "", "", [name, &ignored](const std::string& value) {
             // These ask for what happens anyway.
             const bool is_met = name == "stop-on-exit" ? value == "true"
                                                        : name == "discard-environment" ||
                                                              lower_case(value) == "none" || value == "false";
             if (!is_met) ignored.push_back(name);
           }});
    }
  }
}

const Words& foreign_sources() {
  static const Words names = comma_list(
      "cusparse,cusparse-verbose,cusolver,cusolver-verbose,cudla,cudla-verbose,nvvideo,nvmedia,openacc,"
      "oshmem,syscall,gds,s3,s3-verbose,wddm,dx11,dx11-annotations,"
      "openxr,openxr-annotations,tegra-accelerators");
  return names;
}

}  // namespace timeloom::cli
