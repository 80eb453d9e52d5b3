#include "probe/cuda/callbacks.h"

#include "probe/cuda/api_table.h"
#include "probe/cuda/flusher.h"
#include "probe/cuda/kernel_counters.h"

namespace timeloom::cuda {
namespace {

using wire::Settings;

std::atomic<bool> is_profiler_on = false;
std::atomic<bool> had_context = false;
// Why unified memory is not traced, until the user has been told.
std::atomic<CUptiResult> unified_memory_refusal = CUPTI_SUCCESS;

void mention_unified_memory() {
  if (const CUptiResult refusal = unified_memory_refusal.exchange(CUPTI_SUCCESS); refusal != CUPTI_SUCCESS) {
    report(gpu::Problem::no_unified_memory, refusal, result_name(refusal));
  }
}

// The call's record comes later, with its buffer. Until it returns it is only shown as in progress.
void on_entry(Api& api, const CUpti_CallbackData& call) {
  if (api.is(Api::stops_profiler) && is_profiler_on.exchange(false)) {
    flush_now();
    probe::close_capture(probe::profiler_range);
  }
  if (api.is(Api::destroys_context)) flush_now();
  if (api.is(Api::may_block) && !tracer.is_resting && probe::show_call(api.site, call.correlationId)) {
    tracer.calls_in_progress.fetch_add(1, std::memory_order_relaxed);
    tracer.calls_since_record.fetch_add(1, std::memory_order_relaxed);
  }
  if (api.is(Api::launches_kernel)) begin_counting(call);
}

void on_exit(Api& api, const CUpti_CallbackData& call) {
  if (api.is(Api::launches_kernel)) end_counting(call);
  if (api.is(Api::may_block) && probe::hide_call(api.site, call.correlationId, api.kind)) {
    tracer.calls_in_progress.fetch_sub(1, std::memory_order_relaxed);
  }
  if (api.is(Api::allocates_managed)) mention_unified_memory();
  if (api.is(Api::begins_capture | Api::ends_capture)) note_stream_capture(api.is(Api::begins_capture), call);
  if (api.is(Api::starts_profiler) && wants(Settings::cuda_capture) && !is_profiler_on.exchange(true)) {
    probe::open_capture(probe::profiler_range);
  }
}

void on_context(CUcontext context) {
  if (!had_context.exchange(true)) {
    // The second try, for a driver that never said that it had started.
    unified_memory_refusal = enable_unified_memory();
    if (wants(Settings::cuda_host_faults) || wants(Settings::cuda_device_faults)) mention_unified_memory();
  }
  prepare_counting(context);
  // The facts of the device must not wait behind its first kernel.
  flush_soon();
}

void on_node(const CUpti_GraphData& graph, bool is_copy) {
  gpu::Node node{};
  if (cupti.GetGraphNodeId(graph.node, &node.node) != CUPTI_SUCCESS ||
      (is_copy && cupti.GetGraphNodeId(graph.originalNode, &node.original) != CUPTI_SUCCESS)) {
    return;
  }
  std::array<char, 8192> ranges;  // NOLINT(*-member-init): filled as far as it is used
  const size_t size = is_copy ? 0 : probe::copy_open_ranges(ranges.data(), ranges.size());
  if (is_copy || size > 0) probe::GpuWriter(tracer.ring).write(node, {ranges.data(), size});
}

void on_resource(CUpti_CallbackId id, const CUpti_ResourceData* resource) {
  if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) enable_unified_memory();
  if (resource == nullptr) return;
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) on_context(resource->context);
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) finish_counting(resource->context);
  const bool is_copy = id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED;
  if ((is_copy || id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) && resource->resourceDescriptor != nullptr) {
    on_node(*static_cast<const CUpti_GraphData*>(resource->resourceDescriptor), is_copy);
  }
}

void on_state(CUpti_CallbackId id, const CUpti_StateData& state) {
  // CUPTI finalises itself after this, and any call would start it anew.
  const bool is_fatal = id == CUPTI_CBID_STATE_FATAL_ERROR;
  if (is_fatal) tracer.is_active = false;
  report(is_fatal ? gpu::Problem::fatal_error : gpu::Problem::vendor_warning, state.notification.result,
         state.notification.message);
}

void on_name(gpu::Resource resource, uintptr_t handle, const char* name) {
  if (!tracer.is_active) return;
  const probe::KeepErrno keep;
  auto number = static_cast<uint32_t>(handle);
  CUptiResult result = CUPTI_SUCCESS;
  if (resource == gpu::Resource::context) {
    result = cupti.GetContextId(reinterpret_cast<CUcontext>(handle), &number);
  }
  if (resource == gpu::Resource::stream) {
    result = cupti.GetStreamIdEx(nullptr, reinterpret_cast<CUstream>(handle), 0, &number);
  }
  if (result == CUPTI_SUCCESS) probe::GpuWriter(tracer.ring).write(gpu::ResourceName{resource, number}, name);
}

}  // namespace

void enable_callbacks() {
  const auto enable = [](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    cupti.EnableCallback(1, tracer.subscriber, domain, id);
  };
  cupti.EnableDomain(1, tracer.subscriber, CUPTI_CB_DOMAIN_STATE);
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
  if (wants(Settings::cuda_graph_nodes)) {
    enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
    enable(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
  }
  constexpr auto needs_callback = static_cast<uint16_t>(~Api::is_noise);
  for (const bool is_driver : {false, true}) {
    for (uint32_t id = 1; id < max_callback_id; ++id) {
      if (const Api* api = find_api(is_driver, id); api != nullptr && api->is(needs_callback)) {
        enable(is_driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API, id);
      }
    }
  }
  if (wants(Settings::cuda_counters)) read_counter_names();
  probe::name_resource = on_name;
}

void on_callback(void* /*unused*/, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (tracer.is_forked) return;
  const probe::KeepErrno keep;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
    Api* api = find_api(domain == CUPTI_CB_DOMAIN_DRIVER_API, id);
    const auto* call = static_cast<const CUpti_CallbackData*>(data);
    if (api == nullptr || call == nullptr) return;
    return call->callbackSite == CUPTI_API_ENTER ? on_entry(*api, *call) : on_exit(*api, *call);
  }
  if (!tracer.is_active) return;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) on_resource(id, static_cast<const CUpti_ResourceData*>(data));
  if (domain == CUPTI_CB_DOMAIN_STATE && data != nullptr) {
    on_state(id, *static_cast<const CUpti_StateData*>(data));
  }
}

}  // namespace timeloom::cuda
