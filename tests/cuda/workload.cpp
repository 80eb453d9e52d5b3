// Known amounts of CUDA work. Usage: cuda_workload SCENARIO [ARGUMENT...]
#include <cupti_activity.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "gpu.h"

namespace {

constexpr size_t megabyte = 1'000'000;

std::vector<std::string> arguments;
uint64_t number(size_t place) { return std::stoull(arguments.at(place)); }

void say(const char* line) {
  std::puts(line);
  std::fflush(stdout);
}

void wait_for_test() {
  for (int c = 0; c != '\n' && c != EOF;) c = std::getchar();
}

void spin_often(const Gpu& gpu, uint64_t count, uint64_t length = 2 * microsecond) {
  for (uint64_t i = 0; i < count; ++i) gpu.spin(length);
  check(cuCtxSynchronize());
}

CUdeviceptr allocate(size_t size) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, size));
  return address;
}

// Prints the time between two events around its long kernel, in milliseconds.
void basics() {
  const Gpu gpu;
  CUstream first = make_stream();
  CUstream second = make_stream(CU_STREAM_DEFAULT, -1);
  nvtxNameCuStreamA(first, "producer");
  nvtxNameCuStreamW(second, L"consumer");
  nvtxNameCuContextA(gpu.context, "main context");
  nvtxNameCuDeviceA(0, "left");
  const CUdeviceptr device = allocate(2 * megabyte);
  std::vector<char> pageable(megabyte);
  void* pinned = nullptr;
  check(cuMemAllocHost(&pinned, 2 * megabyte));
  CUevent before = nullptr;
  CUevent after = nullptr;
  for (CUevent* event : {&before, &after}) check(cuEventCreate(event, 0));
  {
    const Range range("produce");
    check(cuMemcpyAsync(device, reinterpret_cast<CUdeviceptr>(pageable.data()), megabyte, first));
    check(cuMemsetD8Async(device, 7, 4000, first));
    for (int i = 0; i < 10; ++i) gpu.spin(20 * microsecond, first, 3);
    check(cuEventRecord(before, first));
    gpu.spin(100 * millisecond, first);
    check(cuEventRecord(after, first));
  }
  cuStreamQuery(first);
  {
    const Range range("consume");
    check(cuStreamWaitEvent(second, after, 0));
    gpu.spin(50 * microsecond, second, 5);
    check(cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(pinned), device, 2 * megabyte, second));
  }
  check(cuStreamSynchronize(second));
  CUcontext current = nullptr;
  check(cuCtxGetCurrent(&current));
  check(cuCtxSynchronize());
  float milliseconds = 0;
  check(cuEventElapsedTime(&milliseconds, before, after));
  std::printf("%f\n", milliseconds);
}

void launches() {
  const Gpu gpu;
  spin_often(gpu, 0);
  const auto start = std::chrono::steady_clock::now();
  for (uint64_t i = 0; i < number(0); ++i) {
    const Range range("launch");
    gpu.spin(0);
    if (i % 500 == 499) check(cuCtxSynchronize());
  }
  check(cuCtxSynchronize());
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  std::printf("%f\n", time.count() / static_cast<double>(number(0)));
}

// Prints the milliseconds that eight streams take, which is 200 if nothing makes one wait for another.
void overlap() {
  const Gpu gpu;
  spin_often(gpu, 1);
  std::vector<std::pair<CUstream, CUevent>> lanes(8);
  for (auto& [stream, event] : lanes) {
    stream = make_stream();
    check(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  }
  const auto start = std::chrono::steady_clock::now();
  for (const auto& [stream, event] : lanes) {
    for (int i = 0; i < 4; ++i) {
      gpu.spin(50 * millisecond, stream);
      check(cuEventRecord(event, stream));
    }
  }
  check(cuCtxSynchronize());
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::printf("%f\n", time.count());
}

void graphs() {
  const Range whole("main");
  const Gpu gpu;
  CUstream stream = make_stream();
  const CUdeviceptr device = allocate(4000);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (const char* name : {"attention", "mlp"}) {
    const Range layer("layer");
    const Range part(name);
    for (int i = 0; i < (name[0] == 'a' ? 2 : 1); ++i) gpu.spin(100 * microsecond, stream);
  }
  check(cuMemsetD8Async(device, 0, 4000, stream));
  check(cuStreamEndCapture(stream, &graph));
  {
    const Range range("instantiate");
    check(cuGraphInstantiate(&executable, graph, 0));
  }
  check(cuProfilerStart());
  for (int i = 0; i < 3; ++i) {
    const Range range("replay");
    check(cuGraphLaunch(executable, stream));
  }
  check(cuStreamSynchronize(stream));
  check(cuProfilerStop());
}

void memory() {
  const Gpu gpu;
  const CUdeviceptr first = allocate(4 * megabyte);
  allocate(2 * megabyte);
  check(cuMemFree(first));
  CUdeviceptr other = 0;
  check(cuMemAllocAsync(&other, megabyte, nullptr));
  constexpr size_t pages = 512;
  check(cuMemAllocManaged(&other, pages * 4096, CU_MEM_ATTACH_GLOBAL));
  auto* managed = reinterpret_cast<volatile char*>(other);
  for (size_t page = 0; page < pages; ++page) managed[page * 4096] = 1;
  Gpu::launch(gpu.function("_Z5touchPc"), other, nullptr, pages);
  check(cuCtxSynchronize());
  for (size_t page = 0; page < pages; ++page) managed[page * 4096] = 2;
}

void two_devices() {
  const Gpu second(1);
  const CUdeviceptr there = allocate(megabyte);
  spin_often(second, 2);
  const Gpu first(0);
  cuCtxEnablePeerAccess(second.context, 0);
  check(cuMemcpyPeerAsync(there, second.context, allocate(megabyte), first.context, megabyte, nullptr));
  spin_often(first, 3);
}

void threads() {
  const Gpu gpu;
  for (uint64_t round = 0; round < number(0); ++round) {
    std::array<std::jthread, 4> workers;
    for (std::jthread& worker : workers) {
      worker = std::jthread([&gpu] {
        gpu.use();
        const Range range("worker");
        spin_often(gpu, 5);
      });
    }
  }
}

// Three windows of four kernels, each of which is still running at the stop, among others that are not
// wanted.
void windows() {
  const Gpu gpu;
  for (int i = 0; i < 3; ++i) {
    spin_often(gpu, 7);
    check(cuProfilerStart());
    if (!arguments.empty()) {
      say("started");
      wait_for_test();
    }
    {
      const Range range("step");
      for (int k = 0; k < 4; ++k) gpu.spin(20 * millisecond, nullptr, 2);
    }
    check(cuProfilerStop());
    spin_often(gpu, 7);
  }
  say("done");
  if (!arguments.empty()) pause();
}

// 100 kernels finish and the test is told. Then comes a kernel that does not, and a call that waits for it.
void hang() {
  const Gpu gpu;
  spin_often(gpu, 100);
  say("launched");
  wait_for_test();
  const Range range("stuck");
  gpu.spin(300'000 * millisecond);
  check(cuCtxSynchronize());
}

// 100 kernels finish, and the process ends at once, as its argument says.
void ending() {
  const Gpu gpu;
  spin_often(gpu, 100);
  const std::string& how = arguments.at(0);
  if (how == "reset") check(cuDevicePrimaryCtxReset(0));
  if (how == "reset" || how == "kill") raise(SIGKILL);
  if (how == "_exit") _exit(0);
  if (how == "exec") execlp("true", "true", nullptr);
  if (how == "busy") gpu.spin(3000 * millisecond);
  if (how == "signal") std::signal(SIGTERM, [](int) { _exit(0); });
  if (how == "signal") raise(SIGTERM);
  if (how == "wait") say("launched");
  if (how == "wait") pause();
}

void forking() {
  const auto in_child = [](const auto& body) {
    const pid_t child = fork();
    if (child == 0) body();
    int status = 1;
    if (waitpid(child, &status, 0) != child || status != 0) _exit(99);
  };
  // As Python's multiprocessing does it.
  in_child([] {
    spin_often(Gpu(), 4);
    _exit(0);
  });
  const Gpu gpu;
  spin_often(gpu, 3);
  in_child([] {
    nvtxRangePushA("child");
    nvtxRangePop();
    std::exit(0);
  });
  spin_often(gpu, 3);
}

// As torch.profiler does, it goes on although its subscription fails. With "clock" it replaces that too.
void rival() {
  const Gpu gpu;
  spin_often(gpu, 5);
  wait_for_test();
  void* cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
#define FUNCTION(name) reinterpret_cast<decltype(&(name))>(dlsym(cupti, #name))
  FUNCTION(cuptiActivityRegisterCallbacks)(
      [](uint8_t** buffer, size_t* size, size_t* max_records) {
        *buffer = static_cast<uint8_t*>(std::malloc(*size = 4 << 20));
        *max_records = 0;
      },
      [](CUcontext, uint32_t, uint8_t*, size_t, size_t) {});
  if (!arguments.empty()) FUNCTION(cuptiActivityRegisterTimestampCallback)([] { return uint64_t{1} << 55; });
  spin_often(gpu, 5);
  for (bool is_told = false; !arguments.empty(); std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    spin_often(gpu, 1);
    if (!std::exchange(is_told, true)) say("taken");
  }
}

void steady() {
  const Gpu gpu;
  for (uint64_t i = 0; i < number(0); ++i) {
    const Range range("step");
    spin_often(gpu, 1, 10 * millisecond);
  }
}

void named() {
  const Gpu gpu;
  for (uint64_t i = 0; i < number(0); ++i) {
    Gpu::launch(gpu.function(("kernel_" + std::to_string(i)).c_str()), 0);
  }
  for (size_t i = 1; i < arguments.size(); ++i) Gpu::launch(gpu.function(arguments[i].c_str()), 0);
  check(cuCtxSynchronize());
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenarios = {{"basics", basics},
                                                       {"launches", launches},
                                                       {"graphs", graphs},
                                                       {"memory", memory},
                                                       {"two_devices", two_devices},
                                                       {"threads", threads},
                                                       {"windows", windows},
                                                       {"hang", hang},
                                                       {"ending", ending},
                                                       {"forking", forking},
                                                       {"rival", rival},
                                                       {"steady", steady},
                                                       {"named", named},
                                                       {"overlap", overlap},
                                                       {"ptx", [] { say(kernels_ptx); }}};
  if (argc < 2 || !scenarios.contains(argv[1])) return 2;
  arguments.assign(argv + 2, argv + argc);
  scenarios.at(argv[1])();
}
