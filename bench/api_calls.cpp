// Prints the CPU time of the floor, and of a cheap call of each API, in nanoseconds. portable.py runs it with
// and without the profiler.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <functional>
#include <map>
#include <span>
#include <string>

#include "floor.h"

#define CL_TARGET_OPENCL_VERSION 300
#define INITGUID
#define NOMINMAX
#define CINTERFACE
#include <CL/cl.h>
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <vkd3d_utils.h>

namespace {

constexpr int calls = 20'000;
constexpr int burst = 500;
std::map<std::string, std::function<void()>> loops;

template <class Call>
void add(const char* name, Call call) {
  loops[name] = [call] {
    for (int i = 0; i < calls; ++i) call();
  };
}

void add_opengl() {
  EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, nullptr);
  if (eglInitialize(display, nullptr, nullptr) == EGL_FALSE || eglBindAPI(EGL_OPENGL_API) == EGL_FALSE) {
    return;
  }
  eglMakeCurrent(display, nullptr, nullptr, eglCreateContext(display, EGL_NO_CONFIG_KHR, nullptr, nullptr));
  add("glDepthFunc", [] { glDepthFunc(GL_LESS); });
}

void add_vulkan() {
  const VkInstanceCreateInfo instance_info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
  VkInstance instance = nullptr;
  VkPhysicalDevice physical = nullptr;
  uint32_t count = 1;
  if (vkCreateInstance(&instance_info, nullptr, &instance) != VK_SUCCESS) return;
  vkEnumeratePhysicalDevices(instance, &count, &physical);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
  const VkDeviceCreateInfo device_info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &queue};
  const VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                             VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
  VkCommandBufferAllocateInfo wanted = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandBufferCount = 1};
  VkDevice device = nullptr;
  VkCommandBuffer commands = nullptr;
  vkCreateDevice(physical, &device_info, nullptr, &device);
  vkCreateCommandPool(device, &pool_info, nullptr, &wanted.commandPool);
  vkAllocateCommandBuffers(device, &wanted, &commands);
  // It is never submitted.
  loops["vkCmdDispatch"] = [commands] {
    const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    for (int i = 0; i < calls; ++i) {
      if (i % burst == 0) vkBeginCommandBuffer(commands, &info);
      vkCmdDispatch(commands, 1, 1, 1);
    }
  };
}

// The queue is held meanwhile, so that the driver's threads do not contend for its locks.
void launch_burst(cl_context context, cl_command_queue queue, cl_kernel kernel, bool times_itself) {
  const size_t one = 1;
  cl_event gate = clCreateUserEvent(context, nullptr);
  std::array<cl_event, burst> events{};
  clEnqueueBarrierWithWaitList(queue, 1, &gate, nullptr);
  for (cl_event& event : events) {
    clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, &one, 0, nullptr,
                           times_itself ? &event : nullptr);
  }
  clSetUserEventStatus(gate, CL_COMPLETE);
  clFinish(queue);
  clReleaseEvent(gate);
  for (cl_event event : std::span(events).first(times_itself ? burst : 0)) {
    cl_ulong time = 0;
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof time, &time, nullptr);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr);
    clReleaseEvent(event);
  }
}

void add_opencl() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS) return;
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  const char* source = "kernel void nothing(int value) {}";
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  clBuildProgram(program, 1, &device, "", nullptr, nullptr);
  cl_kernel kernel = clCreateKernel(program, "nothing", nullptr);
  add("clSetKernelArg", [kernel] { clSetKernelArg(kernel, 0, sizeof calls, &calls); });
  for (const bool times_itself : {false, true}) {
    const std::array<cl_queue_properties, 3> profiled = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    cl_command_queue queue = clCreateCommandQueueWithProperties(
        context, device, times_itself ? profiled.data() : nullptr, nullptr);
    loops[times_itself ? "timed_by_the_program" : "clEnqueueNDRangeKernel"] = [=] {
      clSetKernelArg(kernel, 0, sizeof calls, &calls);
      for (int i = 0; i < calls; i += burst) launch_burst(context, queue, kernel, times_itself);
    };
  }
}

void add_dx12() {
  ID3D12Device* device = nullptr;
  if (D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_11_0, &IID_ID3D12Device,
                        reinterpret_cast<void**>(&device)) != S_OK) {
    return;
  }
  add("ID3D12Device::GetNodeCount", [device] { device->lpVtbl->GetNodeCount(device); });
}

double cpu_ns() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

}  // namespace

int main() {
  static bench::FloorRing ring;
  add("floor", [] { ring.range(); });
  for (const auto add_api : {add_opengl, add_vulkan, add_opencl, add_dx12}) add_api();
  std::map<std::string, double> least;
  for (int round = 0; round < 21; ++round) {
    for (const auto& [name, loop] : loops) {
      const double before = cpu_ns();
      loop();
      const double each = (cpu_ns() - before) / calls;
      least[name] = round == 0 ? each : std::min(least[name], each);
    }
  }
  for (const auto& [name, each] : least) std::printf("%s %.2f\n", name.c_str(), each);
}
