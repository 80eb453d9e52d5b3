// An OpenCL layer for beneath Timeloom's, which puts PoCL's times on another clock.
//
// Options: drift, nonsense, and bits (0 for a device that refuses profiling).
#include <CL/cl_layer.h>

#include <cstring>

#include "odd_clock.h"

namespace stand_in {
namespace {

cl_icd_dispatch next;
cl_icd_dispatch own;

cl_int get_times(cl_event event, cl_profiling_info name, size_t size, void* value, size_t* size_needed) {
  const cl_int result = next.clGetEventProfilingInfo(event, name, size, value, size_needed);
  if (result != CL_SUCCESS) return result;
  auto& time = *static_cast<cl_ulong*>(value);
  static const int64_t ahead = host_now() - host_now(CLOCK_MONOTONIC_RAW);
  const int64_t host = static_cast<int64_t>(time) + ahead;
  time = name == CL_PROFILING_COMMAND_QUEUED ? ticks_at(host) : time_of_work(host);
  return result;
}

cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                              cl_int* error) {
  if (option("bits", 64) != 0 || (properties & CL_QUEUE_PROFILING_ENABLE) == 0) {
    return next.clCreateCommandQueue(context, device, properties, error);
  }
  if (error != nullptr) *error = CL_INVALID_QUEUE_PROPERTIES;
  return nullptr;
}

void* get_extension(cl_platform_id /*unused*/, const char* name) {
  return std::strstr(name, "SumOfTheFuture") != nullptr ? reinterpret_cast<void*>(sum_of_the_future)
                                                        : nullptr;
}

}  // namespace
}  // namespace stand_in

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
cl_int clGetLayerInfo(cl_layer_info name, size_t /*unused*/, void* value, size_t* /*unused*/) {
  if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  *static_cast<cl_layer_api_version*>(value) = CL_LAYER_API_VERSION_100;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch* below, cl_uint* own_count,
                   const cl_icd_dispatch** table) {
  using namespace stand_in;
  own = next = *below;
  own.clGetEventProfilingInfo = get_times;
  own.clCreateCommandQueue = create_queue;
  own.clGetExtensionFunctionAddressForPlatform = get_extension;
  *own_count = count;
  *table = &own;
  return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
