#include "record/probe_settings.h"

#include "record/sources.h"

namespace timeloom::record {

wire::Settings probe_settings(const Recording& recording, const Listener& listener) {
  using wire::Settings;
  const Options& options = recording.options;
  Settings settings = {listener.socket_id(), listener.token(),
                       recording.clock.ticks_in(options.osrt_threshold),
                       static_cast<uint32_t>(options.ring_bytes / 8)};
  for (const Source& source : all_sources()) {
    if (options.traces(source.name) && is_installed(source)) settings.flags |= source.flag;
  }
  const GpuOptions& gpu = options.gpu;
  for (const auto& [is_set, flag] :
       {std::pair(recording.clock.uses_cycles(), Settings::use_cycles),
        {options.drop_when_full, Settings::drop_when_full},
        {!options.sources.empty(), Settings::trace_annotations},
        {options.starts_later || options.capture.trigger == CaptureOptions::Trigger::cuda_profiler_api,
         Settings::cuda_capture},
        {recording.functions.patches(), Settings::patch_functions},
        {gpu.graph_nodes, Settings::cuda_graph_nodes},
        {gpu.memory, Settings::cuda_memory},
        {gpu.host_faults, Settings::cuda_host_faults},
        {gpu.device_faults, Settings::cuda_device_faults},
        {gpu.all_calls, Settings::cuda_all_calls},
        {gpu.events == GpuOptions::Events::never, Settings::cuda_no_events},
        {gpu.events == GpuOptions::Events::always, Settings::cuda_all_events},
        {!gpu.times_vulkan, Settings::vulkan_calls_only},
        {!gpu.times_opengl, Settings::opengl_calls_only},
        {!gpu.counters.empty() && !gpu.counts_on_amd, Settings::cuda_counters},
        {gpu.counts_on_amd && !gpu.samples_counters, Settings::rocm_kernel_counters}}) {
    if (is_set) settings.flags |= flag;
  }
  if (gpu.counts_on_amd && gpu.samples_counters) {
    settings.rocm_sampling_hz = static_cast<uint32_t>(gpu.sampling_frequency);
    settings.rocm_sampled_devices = gpu.sampled_devices.empty() ? UINT64_MAX : 0;
    for (const int64_t index : gpu.sampled_devices) {
      settings.rocm_sampled_devices |= index < 64 ? 1ULL << index : 0;
    }
  }
  settings.gpu_flush_ms = static_cast<uint64_t>(gpu.flush_interval / 1'000'000);
  return settings;
}

}  // namespace timeloom::record
