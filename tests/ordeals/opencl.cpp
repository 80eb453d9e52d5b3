#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include "module.h"

namespace {

struct Device {
  cl_command_queue queue = nullptr;
  cl_kernel kernel = nullptr;

  Device() {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    require(clGetPlatformIDs(1, &platform, nullptr) == CL_SUCCESS);
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) == CL_SUCCESS);
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    const char* source = "kernel void nothing() {}";
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    require(clBuildProgram(program, 1, &device, "", nullptr, nullptr) == CL_SUCCESS);
    kernel = clCreateKernel(program, "nothing", nullptr);
    queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  }
};

}  // namespace

void step() {
  static const Device device;
  const size_t one = 1;
  require(clEnqueueNDRangeKernel(device.queue, device.kernel, 1, nullptr, &one, &one, 0, nullptr, nullptr) ==
          CL_SUCCESS);
  require(clFinish(device.queue) == CL_SUCCESS);
}
