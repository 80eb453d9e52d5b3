// A libcuda with as much of the driver's API as tests/cuda/workload.cpp uses. No kernel runs: each takes as
// many nanoseconds as its first argument says, after the work before it on its stream.
//
// Options: devices=N; first_gpu=N, as CUDA_VISIBLE_DEVICES would; init_error=N; first_id=N for correlation
// ids; runtime, to make calls look as they do from inside libcudart; quiet_init, for no callback at the end
// of cuInit.
#include <cudaProfiler.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "stand_in/stand_in.h"

const stand_in::Tool* stand_in_tool = nullptr;

namespace stand_in {
namespace {

struct Node : Numbered {
  Record work;
  uint64_t duration;
};
struct Graph {
  uint32_t id;
  std::vector<Node*> nodes;
  bool is_traced_whole = false;
};
struct Stream : Numbered {
  Context* context;
  uint64_t busy_until = 0;
  Graph* capture = nullptr;
};
struct Event {
  uint32_t id;
  uint64_t time = 0;
  uint64_t use = 0;
};
struct Block {
  size_t size;
  CUpti_ActivityMemoryKind kind;
  bool is_on_device = false;
};

struct Driver {
  std::recursive_mutex mutex;
  std::atomic<uint32_t> next_correlation = static_cast<uint32_t>(number("first_id", 1));
  std::atomic<uint32_t> next_id = 1;
  std::atomic<uint32_t> next_stream = 7;
  std::map<int, Context*> contexts;
  std::map<Context*, Stream*> null_streams;
  std::vector<Stream*> streams;
  std::map<uint64_t, Block> blocks;
  bool is_started = false;
  bool is_injecting = false;
  bool has_pool = false;
  bool is_under_runtime = option("runtime").has_value();
};

Driver& driver = *new Driver;
thread_local Context* current = nullptr;
thread_local uint32_t correlation = 0;

void add(const Record& record, uint64_t finished_at = 0) {
  if (stand_in_tool != nullptr) stand_in_tool->add(record, finished_at);
}

void announce(CUpti_CallbackIdResource id, void* details = nullptr) {
  const CUpti_ResourceData data = {reinterpret_cast<CUcontext>(current), {}, details};
  if (stand_in_tool != nullptr) stand_in_tool->callback(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

void traced(const char* name, const char* symbol, bool has_record, const std::function<void()>& body) {
  const auto [kind, id] = stand_in_tool != nullptr
                              ? stand_in_tool->find_call(name)
                              : std::pair(CUPTI_ACTIVITY_KIND_INVALID, CUpti_CallbackId{0});
  if (id == 0) return body();
  const CUpti_CallbackDomain domain =
      kind == CUPTI_ACTIVITY_KIND_DRIVER ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
  CUresult result = CUDA_SUCCESS;
  uint64_t shared = 0;
  CUpti_CallbackData data = {
      CUPTI_API_ENTER, name,       nullptr, &result, symbol, reinterpret_cast<CUcontext>(current), 0,
      &shared,         correlation};
  stand_in_tool->callback(domain, id, &data);
  const uint64_t start = now();
  body();
  const auto tid = static_cast<uint32_t>(gettid());
  if (has_record) {
    add(Record(CUpti_ActivityAPI{kind, id, start, now(), static_cast<uint32_t>(getpid()), tid, correlation}));
  }
  data.callbackSite = CUPTI_API_EXIT;
  stand_in_tool->callback(domain, id, &data);
}

CUresult call(const char* name, const std::function<void()>& body, const char* symbol = nullptr) {
  static const std::map<std::string, const char*>& in_runtime =
      *new std::map<std::string, const char*>{{"cuLaunchKernel", "cudaLaunchKernel_v7000"},
                                              {"cuCtxSynchronize", "cudaDeviceSynchronize_v3020"},
                                              {"cuProfilerStart", "cudaProfilerStart_v4000"},
                                              {"cuProfilerStop", "cudaProfilerStop_v4000"}};
  expect(!driver.is_injecting, "3: a call of CUDA from InitializeInjection");
  if (!driver.is_started) return CUDA_ERROR_NOT_INITIALIZED;
  correlation = driver.next_correlation++;
  if (driver.is_under_runtime && in_runtime.contains(name)) {
    traced(in_runtime.at(name), symbol, true, [&] { traced(name, symbol, false, body); });
  } else {
    traced(name, symbol, true, body);
  }
  return CUDA_SUCCESS;
}

Stream& stream_of(CUstream handle) {
  const std::scoped_lock lock(driver.mutex);
  return handle != nullptr ? *reinterpret_cast<Stream*>(handle) : *driver.null_streams.at(current);
}

Stream* make_stream(CUpti_ActivityStreamFlag flag, int priority) {
  const std::scoped_lock lock(driver.mutex);
  Stream* stream = driver.streams.emplace_back(new Stream{{driver.next_stream++}, current});
  add(Record(CUpti_ActivityStream{CUPTI_ACTIVITY_KIND_STREAM, current->id, static_cast<uint32_t>(stream->id),
                                  static_cast<uint32_t>(priority), flag, correlation}));
  return stream;
}

template <class Struct>
void place(Struct& work, Stream& stream, uint64_t duration) {
  const std::scoped_lock lock(driver.mutex);
  work.start = std::max(now() + 3000, stream.busy_until);
  work.end = stream.busy_until = work.start + duration;
  work.deviceId = stream.context->device;
  work.contextId = stream.context->id;
  work.streamId = static_cast<uint32_t>(stream.id);
  work.correlationId = correlation;
}

template <class Struct>
void run(Struct work, Stream& stream, uint64_t duration) {
  if (stream.capture == nullptr) {
    place(work, stream, duration);
    return add(Record(work), work.end);
  }
  Node* node = stream.capture->nodes.emplace_back(new Node{{driver.next_id++}, Record(work), duration});
  CUpti_GraphData data{.node = reinterpret_cast<CUgraphNode>(node)};
  announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &data);
}

void sleep_until(uint64_t time) {
  for (uint64_t at = now(); at < time; at = now()) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(time - at));
  }
}

void wait(CUpti_ActivitySynchronizationType type, uint64_t until, const Stream* stream, const Event* event,
          CUresult result = CUDA_SUCCESS) {
  const uint64_t start = now();
  sleep_until(until);
  add(Record(CUpti_ActivitySynchronization2{
      CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, type, start, now(), correlation, current->id,
      stream != nullptr ? static_cast<uint32_t>(stream->id) : UINT32_MAX,
      event != nullptr ? event->id : UINT32_MAX, event != nullptr ? event->use : UINT32_MAX, result}));
}

CUpti_ActivityMemoryKind kind_at(uint64_t address) {
  const std::scoped_lock lock(driver.mutex);
  return driver.blocks.contains(address) ? driver.blocks.at(address).kind
                                         : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
}

template <class Struct>
Struct copy_of(CUpti_ActivityKind kind, CUpti_ActivityMemcpyKind direction, uint64_t to, uint64_t from,
               size_t size) {
  return {kind,
          static_cast<uint8_t>(direction),
          static_cast<uint8_t>(kind_at(from)),
          static_cast<uint8_t>(kind_at(to)),
          0,
          size};
}

void note_memory(CUpti_ActivityMemoryOperationType what, uint64_t address, const Block& block,
                 bool is_pooled) {
  CUpti_ActivityMemory4 record = {
      CUPTI_ACTIVITY_KIND_MEMORY2, what, block.kind, correlation, address, block.size, now()};
  record.deviceId = current->device;
  record.contextId = current->id;
  record.streamId = CUPTI_INVALID_STREAM_ID;
  if (is_pooled) {
    record.memoryPoolConfig = {.memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL, .address = 0x9000};
  }
  add(Record(record));
}

template <class Pointer>
void allocate(Pointer* pointer, size_t size, CUpti_ActivityMemoryKind kind, bool is_pooled = false) {
  const std::scoped_lock lock(driver.mutex);
  *pointer = reinterpret_cast<Pointer>(std::malloc(size));
  const auto address = reinterpret_cast<uint64_t>(*pointer);
  note_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION, address, driver.blocks[address] = {size, kind},
              is_pooled);
}

// Managed memory moves as a whole: to the device when a kernel is given it, and back when that has been
// awaited.
void migrate(uint64_t address, Block& block, bool to_device) {
  if (std::exchange(block.is_on_device, to_device) == to_device) return;
  const auto counter = [&](CUpti_ActivityUnifiedMemoryCounterKind kind, uint64_t value, uint64_t length) {
    const uint64_t start = now();
    const uint32_t device = current->device;
    const bool is_to = kind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
    add(Record(CUpti_ActivityUnifiedMemoryCounter3{
        CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, kind, value, start, length > 0 ? start + length : 7,
        address, is_to ? UINT32_MAX : device, is_to ? device : UINT32_MAX, 99, 0,
        CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_COHERENCE}));
  };
  if (to_device) {
    counter(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT, 3, 900);
    counter(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, block.size, 5000);
  } else {
    counter(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT, 0x401234, 0);
    counter(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH, block.size, 5000);
  }
}

int device_count() { return static_cast<int>(number("devices", 1)); }
int gpu_of(CUdevice device) { return static_cast<int>(number("first_gpu")) + device; }

void describe_devices() {
  for (int device = 0; device < device_count(); ++device) {
    CUpti_ActivityDevice5 record{.kind = CUPTI_ACTIVITY_KIND_DEVICE, .globalMemorySize = uint64_t{80} << 30};
    record.numMultiprocessors = 132;
    record.computeCapabilityMajor = 9;
    record.id = static_cast<uint32_t>(device);
    record.uuid = uuid_of(gpu_of(device));
    record.name = "Stand-in GPU";
    record.isCudaVisible = 1;
    add(Record(record));
    record.uuid = uuid_of(15);
    record.name = "Hidden GPU";
    record.isCudaVisible = 0;
    add(Record(record));
  }
}

void inject() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  void* library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
  if (library == nullptr) return;
  expect(path[0] == '/', "3: a relative path in CUDA_INJECTION64_PATH");
  const auto initialize = reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"));
  driver.is_injecting = true;
  expect(initialize != nullptr && initialize() == 1 && initialize() == 1,
         "1: InitializeInjection did not succeed twice");
  driver.is_injecting = false;
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): NVIDIA's
CUresult cuInit(unsigned /*flags*/) {
  const std::scoped_lock lock(driver.mutex);
  if (const int64_t error = number("init_error")) return static_cast<CUresult>(error);
  if (driver.is_started) return CUDA_SUCCESS;
  inject();
  driver.is_started = true;
  describe_devices();
  announce(option("quiet_init") ? CUPTI_CBID_RESOURCE_INVALID : CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  return call(__func__, [=] { *version = CUDA_VERSION; });
}
CUresult cuDeviceGetCount(int* count) {
  return call(__func__, [=] { *count = device_count(); });
}
CUresult cuDeviceGet(CUdevice* device, int index) {
  return call(__func__, [=] { *device = index; });
}
CUresult cuCtxSetCurrent(CUcontext to) {
  return call(__func__, [=] { current = reinterpret_cast<Context*>(to); });
}
CUresult cuCtxGetCurrent(CUcontext* to) {
  return call(__func__, [=] { *to = reinterpret_cast<CUcontext>(current); });
}
CUresult cuProfilerStart() {
  return call(__func__, [] {});
}
CUresult cuProfilerStop() {
  return call(__func__, [] {});
}
CUresult cuCtxEnablePeerAccess(CUcontext /*peer*/, unsigned /*flags*/) {
  return call(__func__, [] {});
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  return call(__func__, [=] { std::snprintf(name, static_cast<size_t>(size), "Stand-in GPU"); });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return call(__func__, [=] { *uuid = uuid_of(gpu_of(device)); });
}
#undef cuDeviceGetUuid
extern "C" CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return call(__func__, [=] { *uuid = uuid_of(gpu_of(device)); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return call(__func__, [=] {
    Context*& context = driver.contexts[device];
    if (context == nullptr) {
      context = new Context{static_cast<uint32_t>(driver.contexts.size()), static_cast<uint32_t>(device)};
      Context* before = std::exchange(current, context);
      const Stream* null_stream = driver.null_streams[context] =
          make_stream(CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL, 0);
      add(Record(CUpti_ActivityContext3{CUPTI_ACTIVITY_KIND_CONTEXT, context->id, context->device, 1,
                                        static_cast<uint16_t>(null_stream->id)}));
      announce(CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
      current = before;
    }
    *handle = reinterpret_cast<CUcontext>(context);
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice /*device*/) {
  return call(__func__, [] { announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING); });
}

CUresult cuModuleLoadData(CUmodule* module, const void* /*image*/) {
  return call(__func__, [=] {
    *module = nullptr;
    CUpti_ActivityOverhead3 record = {CUPTI_ACTIVITY_KIND_OVERHEAD,
                                      CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER,
                                      CUPTI_ACTIVITY_OBJECT_THREAD,
                                      {},
                                      now(),
                                      now() + 1};
    record.objectId.pt.threadId = static_cast<uint32_t>(gettid());
    add(Record(record));
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  return call(__func__, [=] { *function = reinterpret_cast<CUfunction>(strdup(name)); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream handle,
                        void** arguments, void** /*extra*/) {
  const auto* name = reinterpret_cast<const char*>(function);
  const auto launch = [=] {
    CUpti_ActivityKernel9 kernel{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .registersPerThread = 16};
    const std::array sizes = {x, y, z, block_x, block_y, block_z, 0U, shared};
    memcpy(&kernel.gridX, sizes.data(),
           sizeof sizes);  // NOLINT(bugprone-sizeof-expression): they are in a row
    kernel.name = name;
    uint64_t duration = *static_cast<uint64_t*>(arguments[0]);
    if (kind_at(duration) == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED) {
      migrate(duration, driver.blocks.at(duration), true);
      duration = 10'000;
    }
    if (stand_in_tool != nullptr) stand_in_tool->count_kernel(x);
    run(kernel, stream_of(handle), std::max<uint64_t>(duration, 1000));
  };
  return call(__func__, launch, name);
}

CUresult cuMemAlloc(CUdeviceptr* to, size_t size) {
  return call(__func__,
              [=] { allocate(reinterpret_cast<void**>(to), size, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE); });
}
CUresult cuMemAllocHost(void** to, size_t size) {
  return call(__func__, [=] { allocate(to, size, CUPTI_ACTIVITY_MEMORY_KIND_PINNED); });
}
CUresult cuMemAllocManaged(CUdeviceptr* to, size_t size, unsigned /*flags*/) {
  return call(__func__,
              [=] { allocate(reinterpret_cast<void**>(to), size, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED); });
}

CUresult cuMemAllocAsync(CUdeviceptr* to, size_t size, CUstream /*stream*/) {
  return call(__func__, [=] {
    if (!std::exchange(driver.has_pool, true)) {
      add(Record(CUpti_ActivityMemoryPool2{CUPTI_ACTIVITY_KIND_MEMORY_POOL,
                                           CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_CREATED,
                                           CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL, correlation, 0,
                                           current->device, 0, 0x9000, size_t{32} << 20, 0, now(), size}));
    }
    allocate(reinterpret_cast<void**>(to), size, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, true);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(__func__, [=] {
    const std::scoped_lock lock(driver.mutex);
    note_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE, address,
                driver.blocks.extract(address).mapped(), false);
    std::free(reinterpret_cast<void*>(address));
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return call(__func__, [=] {
    const bool is_to = kind_at(to) == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    const bool is_from = kind_at(from) == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    const CUpti_ActivityMemcpyKind direction = is_to && is_from ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOD
                                               : is_to          ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                                                                : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
    run(copy_of<CUpti_ActivityMemcpy6>(CUPTI_ACTIVITY_KIND_MEMCPY, direction, to, from, size),
        stream_of(stream), size / 20);
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext peer, CUdeviceptr from, CUcontext /*own*/, size_t size,
                           CUstream stream) {
  return call(__func__, [=] {
    auto copy = copy_of<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2,
                                                   CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, to, from, size);
    copy.dstDeviceId = reinterpret_cast<Context*>(peer)->device;
    run(copy, stream_of(stream), size / 100);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  return call(__func__, [=] {
    run(CUpti_ActivityMemset4{.kind = CUPTI_ACTIVITY_KIND_MEMSET,
                              .value = value,
                              .bytes = size,
                              .memoryKind = static_cast<uint16_t>(kind_at(to))},
        stream_of(stream), 2000);
  });
}

CUresult cuStreamCreateWithPriority(CUstream* handle, unsigned flags, int priority) {
  return call(__func__, [=] {
    *handle =
        reinterpret_cast<CUstream>(make_stream(flags != 0 ? CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING
                                                          : CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT,
                                               priority));
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return call(__func__, [=] {
    wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE, stream_of(handle).busy_until,
         &stream_of(handle), nullptr);
  });
}

CUresult cuStreamQuery(CUstream handle) {
  const CUresult result = stream_of(handle).busy_until > now() ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
  call(__func__, [=] {
    wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE, 0, &stream_of(handle), nullptr, result);
  });
  return result;
}

CUresult cuCtxSynchronize() {
  return call(__func__, [] {
    uint64_t until = 0;
    std::unique_lock lock(driver.mutex);
    for (const Stream* stream : driver.streams) {
      until = std::max(until, stream->context == current ? stream->busy_until : 0);
    }
    lock.unlock();
    wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE, until, nullptr, nullptr);
    lock.lock();
    for (auto& [address, block] : driver.blocks) migrate(address, block, false);
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned /*flags*/) {
  return call(__func__, [=] { *handle = reinterpret_cast<CUevent>(new Event{driver.next_id++}); });
}

CUresult cuEventRecord(CUevent handle, CUstream on) {
  return call(__func__, [=] {
    Event& event = *reinterpret_cast<Event*>(handle);
    event = {event.id, std::max(now(), stream_of(on).busy_until), driver.next_id++};
    add(Record(CUpti_ActivityCudaEvent2{.kind = CUPTI_ACTIVITY_KIND_CUDA_EVENT,
                                        .correlationId = correlation,
                                        .contextId = current->id,
                                        .streamId = static_cast<uint32_t>(stream_of(on).id),
                                        .eventId = event.id,
                                        .cudaEventSyncId = event.use}));
  });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent awaited, unsigned /*flags*/) {
  return call(__func__, [=] {
    Stream& stream = stream_of(handle);
    const Event* event = reinterpret_cast<Event*>(awaited);
    stream.busy_until = std::max(stream.busy_until, event->time);
    wait(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT, 0, &stream, event);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call(__func__, [=] {
    *milliseconds =
        static_cast<float>(reinterpret_cast<Event*>(end)->time - reinterpret_cast<Event*>(start)->time) /
        1e6F;
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return call(__func__, [=] { stream_of(stream).capture = new Graph{driver.next_id++}; });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return call(__func__,
              [=] { *graph = reinterpret_cast<CUgraph>(std::exchange(stream_of(stream).capture, nullptr)); });
}

CUresult cuGraphInstantiate(CUgraphExec* handle, CUgraph graph, unsigned long long /*flags*/) {
  return call(__func__, [=] {
    auto* executable = new Graph{driver.next_id++};
    executable->is_traced_whole =
        stand_in_tool != nullptr && stand_in_tool->is_enabled(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    for (Node* original : reinterpret_cast<Graph*>(graph)->nodes) {
      Node* node = executable->nodes.emplace_back(new Node(*original));
      node->id = uint64_t{executable->id} << 32 | driver.next_id++;
      CUpti_GraphData data{.node = reinterpret_cast<CUgraphNode>(node),
                           .originalNode = reinterpret_cast<CUgraphNode>(original)};
      announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &data);
      announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &data);
    }
    *handle = reinterpret_cast<CUgraphExec>(executable);
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream on) {
  return call(__func__, [=] {
    const Graph& graph = *reinterpret_cast<Graph*>(handle);
    uint64_t total = 0;
    for (Node* node : graph.nodes) {
      const auto replay = [&](auto work) {
        work.graphNodeId = node->id;
        run(work, stream_of(on), node->duration);
      };
      total += node->duration;
      if (graph.is_traced_whole) continue;
      node->work.kind() == CUPTI_ACTIVITY_KIND_MEMSET ? replay(node->work.as<CUpti_ActivityMemset4>())
                                                      : replay(node->work.as<CUpti_ActivityKernel9>());
    }
    if (!graph.is_traced_whole) return;
    run(CUpti_ActivityGraphTrace2{.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE, .graphId = graph.id},
        stream_of(on), total);
  });
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
