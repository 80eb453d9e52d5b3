// What each clEnqueue function does, read from its arguments. Those that are left out here are markers.
#pragma once

#include "probe/opencl/queues.h"

namespace timeloom::opencl {

struct Description {
  record::Work::Form form = record::Work::marker;
  // Null for that of the kernel, or else of the function.
  const char* name = nullptr;
  cl_kernel kernel = nullptr;
  std::array<uint64_t, 6> values{};
};

Description describe_kernel(cl_kernel kernel, cl_uint dimensions, const size_t* global, const size_t* local);
Description describe_copy(record::Memory from, record::Memory to, uint64_t bytes, const char* name = nullptr);
inline Description describe_fill(uint64_t bytes) { return {record::Work::fill, "memset", nullptr, {bytes}}; }
Description describe_map(void* address, uint64_t bytes);
Description describe_unmap(void* address);
Description describe_migration(std::span<const cl_mem> objects, cl_mem_migration_flags flags);

inline uint64_t volume(const size_t* region) { return region[0] * region[1] * region[2]; }
inline uint64_t image_bytes(cl_mem image, const size_t* region) {
  return volume(region) * info_of<size_t>(next.clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE);
}

// After the driver has taken a command. `event` is the program's own if `is_shared`.
void add_command(Call& call, cl_command_queue handle, const Description& description, const char* function,
                 std::span<const cl_event> awaited, cl_event event, bool is_shared);

enum class Function : uint8_t {
#define TIMELOOM_CALL(name, kind) name,
#include "opencl_calls.inc"
  count
};

// Each gets the function's result, and its arguments after the queue.
template <Function function>
inline constexpr auto describer = [](auto...) { return Description{}; };
// The place of the argument that says whether it blocks, or 0.
template <Function function>
inline constexpr size_t blocking_argument = 0;

#define TIMELOOM_DESCRIBE(name) \
  template <>                   \
  inline constexpr auto describer<Function::name>
#define TIMELOOM_MAY_BLOCK(name, place)                              \
  template <>                                                        \
  inline constexpr size_t blocking_argument<Function::name> = place; \
  TIMELOOM_DESCRIBE(name)

using Place = const size_t*;
using record::image;
using record::on_device;
using record::pageable;

TIMELOOM_DESCRIBE(clEnqueueNDRangeKernel) = [](cl_int, cl_kernel kernel, cl_uint dimensions, Place,
                                               Place global, Place local, auto...) {
  return describe_kernel(kernel, dimensions, global, local);
};
TIMELOOM_DESCRIBE(clEnqueueTask) = [](cl_int, cl_kernel kernel, auto...) {
  return describe_kernel(kernel, 0, nullptr, nullptr);
};
TIMELOOM_DESCRIBE(clEnqueueNativeKernel) = [](auto...) {
  return Description{record::Work::kernel, "(native kernel)"};
};

TIMELOOM_MAY_BLOCK(clEnqueueReadBuffer, 2) = [](cl_int, cl_mem, cl_bool, size_t, size_t bytes, auto...) {
  return describe_copy(on_device, pageable, bytes);
};
TIMELOOM_MAY_BLOCK(clEnqueueWriteBuffer, 2) = [](cl_int, cl_mem, cl_bool, size_t, size_t bytes, auto...) {
  return describe_copy(pageable, on_device, bytes);
};
TIMELOOM_MAY_BLOCK(clEnqueueReadBufferRect, 2) = [](cl_int, cl_mem, cl_bool, Place, Place, Place region,
                                                    auto...) {
  return describe_copy(on_device, pageable, volume(region));
};
TIMELOOM_MAY_BLOCK(clEnqueueWriteBufferRect, 2) = [](cl_int, cl_mem, cl_bool, Place, Place, Place region,
                                                     auto...) {
  return describe_copy(pageable, on_device, volume(region));
};
TIMELOOM_MAY_BLOCK(clEnqueueReadImage, 2) = [](cl_int, cl_mem from, cl_bool, Place, Place region, auto...) {
  return describe_copy(image, pageable, image_bytes(from, region));
};
TIMELOOM_MAY_BLOCK(clEnqueueWriteImage, 2) = [](cl_int, cl_mem to, cl_bool, Place, Place region, auto...) {
  return describe_copy(pageable, image, image_bytes(to, region));
};
TIMELOOM_DESCRIBE(clEnqueueCopyBuffer) = [](cl_int, cl_mem, cl_mem, size_t, size_t, size_t bytes, auto...) {
  return describe_copy(on_device, on_device, bytes);
};
TIMELOOM_DESCRIBE(clEnqueueCopyBufferRect) = [](cl_int, cl_mem, cl_mem, Place, Place, Place region, auto...) {
  return describe_copy(on_device, on_device, volume(region));
};
TIMELOOM_DESCRIBE(clEnqueueCopyImage) = [](cl_int, cl_mem from, cl_mem, Place, Place, Place region, auto...) {
  return describe_copy(image, image, image_bytes(from, region));
};
TIMELOOM_DESCRIBE(clEnqueueCopyImageToBuffer) = [](cl_int, cl_mem from, cl_mem, Place, Place region,
                                                   auto...) {
  return describe_copy(image, on_device, image_bytes(from, region));
};
TIMELOOM_DESCRIBE(clEnqueueCopyBufferToImage) = [](cl_int, cl_mem, cl_mem to, size_t, Place, Place region,
                                                   auto...) {
  return describe_copy(on_device, image, image_bytes(to, region));
};
TIMELOOM_MAY_BLOCK(clEnqueueSVMMemcpy, 1) = [](cl_int, cl_bool, void*, const void*, size_t bytes, auto...) {
  return describe_copy(record::shared, record::shared, bytes, "Shared");
};
TIMELOOM_DESCRIBE(clEnqueueMigrateMemObjects) = [](cl_int, cl_uint count, const cl_mem* objects,
                                                   cl_mem_migration_flags flags, auto...) {
  return describe_migration({objects, count}, flags);
};

TIMELOOM_DESCRIBE(clEnqueueFillBuffer) = [](cl_int, cl_mem, const void*, size_t, size_t, size_t bytes,
                                            auto...) { return describe_fill(bytes); };
TIMELOOM_DESCRIBE(clEnqueueFillImage) = [](cl_int, cl_mem to, const void*, Place, Place region, auto...) {
  return describe_fill(image_bytes(to, region));
};
TIMELOOM_DESCRIBE(clEnqueueSVMMemFill) = [](cl_int, void*, const void*, size_t, size_t bytes, auto...) {
  return describe_fill(bytes);
};

TIMELOOM_MAY_BLOCK(clEnqueueMapBuffer, 2) = [](void* address, cl_mem, cl_bool, cl_map_flags, size_t,
                                               size_t bytes,
                                               auto...) { return describe_map(address, bytes); };
TIMELOOM_MAY_BLOCK(clEnqueueMapImage, 2) = [](void* address, cl_mem from, cl_bool, cl_map_flags, Place,
                                              Place region, auto...) {
  return describe_map(address, image_bytes(from, region));
};
TIMELOOM_MAY_BLOCK(clEnqueueSVMMap, 1) = [](cl_int, cl_bool, cl_map_flags, void* address, size_t bytes,
                                            auto...) { return describe_map(address, bytes); };
TIMELOOM_DESCRIBE(clEnqueueUnmapMemObject) = [](cl_int, cl_mem, void* address, auto...) {
  return describe_unmap(address);
};
TIMELOOM_DESCRIBE(clEnqueueSVMUnmap) = [](cl_int, void* address, auto...) { return describe_unmap(address); };

}  // namespace timeloom::opencl
