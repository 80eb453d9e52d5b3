// Does what NCCL does on a GPU, as its source has it: ranges with payloads, and kernels from inside them.
// The real library is tested too, but with no GPU it launches nothing. This is rank 1 of 4.
#include <nvtx3/nvToolsExtPayload.h>

#include <functional>
#include <thread>
#include <vector>

#include "gpu.h"

namespace {

constexpr uint64_t world = 0xfedcba9876543210;
constexpr uint64_t pair = 0x22;

nvtxDomainHandle_t domain = nullptr;

using Fields = std::vector<std::pair<const char*, uint64_t>>;

void call(const char* name, const Fields& fields, const std::function<void()>& body = [] {}) {
  std::vector<nvtxPayloadSchemaEntry_t> entries;
  std::vector<uint64_t> values;
  for (const auto& [key, value] : fields) {
    entries.push_back({0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, key});
    values.push_back(value);
  }
  nvtxEventAttributes_t attributes = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, name);
  nvtxDomainRangePushEx(domain, &attributes);
  body();
  if (fields.empty()) return void(nvtxDomainRangePop(domain));
  const nvtxPayloadSchemaAttr_t schema = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
                                          .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                                          .entries = entries.data(),
                                          .numEntries = entries.size()};
  const nvtxPayloadData_t payload = {nvtxPayloadSchemaRegister(domain, &schema), values.size() * 8,
                                     values.data()};
  nvtxRangePopPayload(domain, &payload, 1);
}

Fields message(uint64_t communicator, uint64_t bytes) {
  return {{"NCCL communicator ID", communicator}, {"Message size [bytes]", bytes}};
}

}  // namespace

int main() {
  const Gpu gpu;
  domain = nvtxDomainCreateA("NCCL");
  CUfunction kernel = gpu.function("ncclDevKernel_Generic");
  const auto launch = [kernel] { Gpu::launch(kernel, millisecond); };
  call("ncclCommInitRankConfig", {{"NCCL communicator ID", world}, {"No. of ranks", 4}, {"Rank", 1}});
  call("ncclCommSplit", {{"NCCL communicator ID", pair},
                         {"Parent NCCL communicator ID", world},
                         {"No. of ranks", 2},
                         {"Rank", 0}});
  check(cuProfilerStart());
  const Range range("step");
  for (const uint64_t bytes : {4'000'000, 12'000'000}) call("ncclAllReduce", message(world, bytes), launch);
  call("ncclBroadcast", message(pair, 5'000'000), launch);
  call("ncclCommCount", {});

  // Groups nest, and only the outermost launches.
  call("ncclGroupStart", {});
  call("ncclGroupStart", {});
  call("ncclAllGather", message(world, 1'000'000));
  call("ncclGroupEnd", {});
  call("ncclAllGather", message(world, 2'000'000));
  call("ncclGroupEnd", {}, launch);

  // An all-to-all, as PyTorch does it.
  call("ncclGroupStart", {});
  for (uint64_t peer = 0; peer < 4; ++peer) {
    Fields fields = message(world, 1'000'000);
    fields.emplace_back("Peer rank", peer);
    for (const char* name : {"ncclSend", "ncclRecv"}) call(name, fields);
  }
  call("ncclGroupEnd", {}, launch);

  call("ncclReduce", message(pair, 1));
  // A communicator that does not block.
  call("ncclReduceScatter", message(pair, 3'000'000));
  std::thread([&] {
    gpu.use();
    launch();
  }).join();
  check(cuCtxSynchronize());
}
