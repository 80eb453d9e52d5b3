// What the OpenCL examples share. They run on the first device that there is, which may be the CPU through
// PoCL.
#pragma once

#include <CL/cl.h>
#include <timeloom/annotate.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace example {

inline void check(cl_int result) {
  if (result == CL_SUCCESS) return;
  std::fprintf(stderr, "OpenCL failed with the error %d.\n", result);
  std::exit(1);
}

inline bool is_fixed(int argc, char** argv) {
  if (argc == 1) return false;
  if (argc == 2 && argv[1] == std::string_view("--fixed")) return true;
  std::fprintf(stderr, "Usage: %s [--fixed]\n", argv[0]);
  std::exit(2);
}

// It leaves its objects to the end of the process.
class Device {
 public:
  Device() {
    TIMELOOM_SCOPE("set up");
    cl_platform_id platform = nullptr;
    if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device_, nullptr) != CL_SUCCESS) {
      std::fputs("This example needs an OpenCL driver. Debian's pocl-opencl-icd runs on any CPU.\n", stderr);
      std::exit(1);
    }
    cl_int error = CL_SUCCESS;
    context_ = clCreateContext(nullptr, 1, &device_, nullptr, nullptr, &error);
    check(error);
    const char* source =
        "kernel void stir(global uint* values, uint rounds) {"
        "  uint value = values[get_global_id(0)];"
        "  for (uint i = 0; i < rounds; ++i) value = (value ^ value >> 9) * 1664525u + 1013904223u;"
        "  values[get_global_id(0)] = value;"
        "}";
    cl_program program = clCreateProgramWithSource(context_, 1, &source, nullptr, nullptr);
    check(clBuildProgram(program, 1, &device_, "", nullptr, nullptr));
    kernel_ = clCreateKernel(program, "stir", nullptr);
    // A driver may compile more at the first launch.
    cl_command_queue first = queue();
    stir(first, buffer(group), 1);
    check(clFinish(first));
  }

  cl_command_queue queue() const {
    return clCreateCommandQueueWithProperties(context_, device_, nullptr, nullptr);
  }

  cl_mem buffer(size_t count) const {
    std::vector<cl_uint> zeros(count);
    return clCreateBuffer(context_, CL_MEM_COPY_HOST_PTR, count * sizeof(cl_uint), zeros.data(), nullptr);
  }

  // One work-group, which leaves room for other work on any device with two compute units.
  void stir(cl_command_queue on, cl_mem values, cl_uint rounds) const {
    check(clSetKernelArg(kernel_, 0, sizeof(cl_mem), static_cast<const void*>(&values)));
    check(clSetKernelArg(kernel_, 1, sizeof rounds, &rounds));
    check(clEnqueueNDRangeKernel(on, kernel_, 1, nullptr, &group, &group, 0, nullptr, nullptr));
  }

  static constexpr size_t group = 64;

 private:
  cl_device_id device_ = nullptr;
  cl_context context_ = nullptr;
  cl_kernel kernel_ = nullptr;
};

inline cl_uint first_value(cl_command_queue on, cl_mem values) {
  cl_uint value = 0;
  check(clEnqueueReadBuffer(on, values, CL_TRUE, 0, sizeof value, &value, 0, nullptr, nullptr));
  return value;
}

// `work` returns a checksum, which the cure must not change.
template <class Work>
int report(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  const cl_uint checksum = work();
  const std::chrono::duration<double, std::milli> length = std::chrono::steady_clock::now() - start;
  std::printf("Done in %.0f ms (checksum %u).\n", length.count(), checksum);
  return 0;
}

}  // namespace example
