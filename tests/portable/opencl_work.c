/* Uses OpenCL with neither profiling nor, in its steps, events. */
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include "steps.h"

#define OK(call) CHECK((call) == CL_SUCCESS)

enum { items = 1 << 12, data_bytes = items * sizeof(cl_uint) };

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel first, second;
static cl_mem buffer;
static cl_uint data[items];

static cl_kernel create_kernel(const char* name) {
  cl_kernel kernel = clCreateKernel(program, name, NULL);
  OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void*)&buffer));
  return kernel;
}

static void set_up(void) {
  if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS) {
    say("no device\n");
    _exit(77);
  }
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
  const char* source =
      "#define AT (get_global_id(1) * get_global_size(0) + get_global_id(0))\n"
      "kernel void first(global uint* v) { for (int i = 0; i < 64; ++i) v[AT] = v[AT] * 1664525u + AT; }\n"
      "kernel void second(global uint* v) { v[AT] ^= v[AT] >> 7; }\n";
  program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
  buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, data_bytes, data, NULL);
  first = create_kernel("first");
  second = create_kernel("second");
}

static void tear_down(void) {
  OK(clReleaseKernel(first) | clReleaseKernel(second) | clReleaseProgram(program));
  OK(clReleaseMemObject(buffer) | clReleaseCommandQueue(queue) | clReleaseContext(context));
}

static void launch(cl_command_queue on, cl_kernel kernel, cl_uint count, const cl_event* after,
                   cl_event* event) {
  OK(clEnqueueNDRangeKernel(on, kernel, 2, NULL, (size_t[]){256, items / 256},
                            kernel == first ? (size_t[]){32, 2} : NULL, count, after, event));
}

static void step(long number) {
  (void)number;
  launch(queue, first, 0, NULL, NULL);
  launch(queue, second, 0, NULL, NULL);
  OK(clFinish(queue));
}

static void leave_work_in_flight(void) {
  launch(queue, first, 1, (cl_event[]){clCreateUserEvent(context, NULL)}, NULL);
}

static void print_result(void) {
  OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, data_bytes, data, 0, NULL, NULL));
  print_checksum(data, sizeof data);
}

static void transfers(void) {
  set_up();
  const size_t origin[] = {0, 0, 0};
  const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 16, 8};
  cl_mem image = clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_UNSIGNED_INT8}, &shape, NULL, NULL);
  OK(clEnqueueFillBuffer(queue, buffer, &(cl_uint){7}, sizeof(cl_uint), 0, 4000, 0, NULL, NULL));
  OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 1000, data, 0, NULL, NULL));
  OK(clEnqueueCopyBuffer(queue, buffer, buffer, 0, 8192, 2000, 0, NULL, NULL));
  OK(clEnqueueWriteBufferRect(queue, buffer, CL_TRUE, origin, origin, (size_t[]){10, 5, 3}, 0, 0, 0, 0, data,
                              0, NULL, NULL));
  OK(clEnqueueCopyBufferToImage(queue, buffer, image, 0, origin, (size_t[]){16, 8, 1}, 0, NULL, NULL));
  OK(clEnqueueReadImage(queue, image, CL_TRUE, origin, (size_t[]){4, 2, 1}, 0, 0, data, 0, NULL, NULL));
  void* mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, 3000, 0, NULL, NULL, NULL);
  memset(mapped, 3, 3000);
  OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
  CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 2 * data_bytes, data, 0, NULL, NULL) ==
        CL_INVALID_VALUE);
  print_result();
  OK(clReleaseMemObject(image));
  tear_down();
}

static void linked(void) {
  set_up();
  const cl_queue_properties any_order[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
  cl_command_queue loose = clCreateCommandQueueWithProperties(context, device, any_order, NULL);
  cl_event events[4] = {clCreateUserEvent(context, NULL)};
  cl_mem other = clCreateBuffer(context, 0, 512, NULL, NULL);
  launch(loose, first, 1, events, &events[1]);
  /* It overtakes the kernel, which waits for the host. */
  OK(clEnqueueFillBuffer(loose, other, &(cl_uint){7}, sizeof(cl_uint), 0, 512, 0, NULL, &events[2]));
  OK(clWaitForEvents(1, &events[2]));
  if (is_argument(0, "kill")) kill(getpid(), SIGKILL);
  launch(queue, second, 2, &events[1], &events[3]);
  OK(clSetUserEventStatus(events[0], CL_COMPLETE));
  OK(clWaitForEvents(2, (cl_event[]){events[3], events[1]}));
  for (int i = 0; i < 4; ++i) OK(clReleaseEvent(events[i]));
  OK(clReleaseCommandQueue(loose) | clReleaseMemObject(other));
  print_result();
  tear_down();
}

static void describe(cl_command_queue asked) {
  cl_command_queue_properties properties = 0;
  cl_queue_properties array[8] = {0};
  size_t size = 0;
  cl_int results[5];
  results[0] = clGetCommandQueueInfo(asked, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
  results[1] = clGetCommandQueueInfo(asked, CL_QUEUE_PROPERTIES_ARRAY, sizeof array, array, &size);
  cl_event gate = clCreateUserEvent(context, NULL), event = NULL;
  launch(asked, second, 1, &gate, &event);
  cl_uint references[2] = {0};
  results[2] = clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof references[0], &references[0], NULL);
  OK(clSetUserEventStatus(gate, CL_COMPLETE) | clFinish(asked));
  cl_ulong time = 0;
  results[3] = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL);
  OK(clReleaseCommandQueue(asked));
  results[4] = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL);
  printf("%d %d %d %d %d properties %llu array %zu %llu %llu references %u timed %d\n", results[0],
         results[1], results[2], results[3], results[4], (unsigned long long)properties, size,
         (unsigned long long)array[0], (unsigned long long)array[1], references[0], time != 0);
  OK(clReleaseEvent(event) | clReleaseEvent(gate));
}

/* Prints all that could give a profiler away. */
static void asking(void) {
  set_up();
  describe(clCreateCommandQueue(context, device, 0, NULL));
  describe(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL));
  describe(clCreateCommandQueueWithProperties(context, device, NULL, NULL));
  describe(clCreateCommandQueueWithProperties(context, device, (cl_queue_properties[]){0}, NULL));
  describe(clCreateCommandQueueWithProperties(
      context, device,
      (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0}, NULL));
  cl_int error = 0;
  CHECK(clCreateCommandQueue(context, device, 1 << 20, &error) == NULL);
  printf("%d %d %d\n", error, clFinish(NULL),
         clEnqueueNDRangeKernel(queue, first, 9, NULL, NULL, NULL, 0, NULL, NULL));
  tear_down();
}

static void failing(void) {
  set_up();
  step(0);
  cl_event gate = clCreateUserEvent(context, NULL), event = NULL;
  launch(queue, first, 1, &gate, &event);
  OK(clSetUserEventStatus(gate, -1));
  printf("%d\n", clWaitForEvents(1, &event));
}

static void destroying(void) {
  set_up();
  step(0);
  cl_event gate = clCreateUserEvent(context, NULL), event = NULL;
  cl_command_queue brief = clCreateCommandQueue(context, device, 0, NULL);
  launch(brief, first, 1, &gate, &event);
  OK(clReleaseCommandQueue(brief) | clReleaseKernel(first));
  OK(clSetUserEventStatus(gate, CL_COMPLETE) | clWaitForEvents(1, &event));
  say("destroyed\n");
}

static void unknown(void) {
  set_up();
  typedef double (*Sum)(int, int, int, int, int, int, int, int, double);
  const Sum sum = (Sum)clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueSumOfTheFutureEXT");
  CHECK(sum != NULL && sum(0, 1, 2, 3, 4, 5, 6, 7, 0.5) == 28.5);
  CHECK(clGetExtensionFunctionAddressForPlatform(platform, "clNoSuchFunction") == NULL);
  tear_down();
}

int main(int argc, char** argv) {
  (void)argc;
  const struct scenario scenarios[] = {
      {"steps", steps},     {"transfers", transfers},   {"linked", linked},   {"asking", asking},
      {"failing", failing}, {"destroying", destroying}, {"unknown", unknown}, {NULL, NULL}};
  return run_scenario(argv, scenarios);
}
