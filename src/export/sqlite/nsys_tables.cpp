#include "export/sqlite/nsys_tables.h"

#include <algorithm>

#include "trace/standard_types.h"

namespace timeloom::exports::sqlite {
namespace {

namespace role = trace::role;
using trace::Type;

#define TIMES "start!=$start,end!=$end,"
#define QUEUE                                                                                                \
  "deviceId!=$device,contextId!=$context,greenContextId=$green,streamId!=$stream,correlationId=correlation," \
  "globalPid=$pid,"

constexpr auto tables = std::to_array<NsysTable>({
    {"NVTX_EVENTS",
     "start!=$start,end=$end,eventType!=$style,rangeId,category=category,color=$color,text:T=$text,globalTid="
     "$tid,endGlobalTid=$end_tid,textId=$name,domainId=$domain,uint64Value=$natural,int64Value=$integer,"
     "doubleValue:R=$real,uint32Value,int32Value,floatValue:R,jsonTextId=fields,jsonText:T,binaryData:T",
     [](const Type& type) { return type.has(role::range) || type.has(role::mark); }},
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     TIMES QUEUE
     "demangledName!=$name,shortName!=base_name,mangledName=mangled_name,launchType=1,cacheConfig,"
     "registersPerThread!=registers,"
     "gridX!=grid_x,gridY!=grid_y,gridZ!=grid_z,blockX!=block_x,blockY!=block_y,blockZ!=block_z,"
     "staticSharedMemory!=static_shared,dynamicSharedMemory!=dynamic_shared,localMemoryPerThread!=local_per_"
     "thread,localMemoryTotal!,gridId!,sharedMemoryExecuted,graphNodeId=graph_node,sharedMemoryLimitConfig,"
     "graphId",
     [](const Type& type) { return type.has(role::kernel); }},
    {"CUPTI_ACTIVITY_KIND_MEMCPY",
     TIMES QUEUE "bytes!=bytes,copyKind!=$direction,deprecatedSrcId,srcKind=$source_memory,dstKind=$"
                 "destination_memory,srcDeviceId,"
                 "srcContextId,dstDeviceId,dstContextId,migrationCause=$migration_cause,graphNodeId=graph_"
                 "node,virtualAddress=address,copyCount",
     [](const Type& type) { return type.has(role::copy); }},
    {"CUPTI_ACTIVITY_KIND_MEMSET",
     TIMES QUEUE "value!=value,bytes!=bytes,graphNodeId=graph_node,memKind=$source_memory",
     [](const Type& type) { return type.has(role::fill); }},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", TIMES QUEUE "graphId!=graph,graphExecId!=executable",
     [](const Type& type) { return type.has(role::graph); }},
    {"CUPTI_ACTIVITY_KIND_RUNTIME",
     TIMES "eventClass!=$driver,globalTid=$tid,correlationId=correlation,nameId!=$name,returnValue!=result,"
           "callchainId",
     [](const Type& type) { return type.has(role::call) && trace::is_launch_call(type); }},
    {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
     TIMES QUEUE "deprecatedSyncType,syncType!=$synchronization,eventId!=event,eventSyncId=event_use",
     [](const Type& type) { return type.name == "synchronization"; }},
    {"CUPTI_ACTIVITY_KIND_CUDA_EVENT", "timestamp=$start," QUEUE "eventId!=event,eventSyncId=event_use",
     [](const Type& type) { return type.name == "event record"; }},
    {"CUDA_UM_CPU_PAGE_FAULT_EVENTS",
     "start!=$start,globalPid!=$pid,address!=address,originalFaultPc,CpuInstruction!=$name,module!,"
     "unresolvedFaultPc,sourceFile,sourceLine",
     [](const Type& type) { return type.has(role::page_fault) && type.shape == trace::Shape::instant; }},
    {"CUDA_UM_GPU_PAGE_FAULT_EVENTS",
     TIMES "globalPid!=$pid,deviceId!=$device,address!=address,numberOfPageFaults!=faults,faultAccessType!",
     [](const Type& type) { return type.has(role::page_fault); }},
    {"OSRT_API",
     TIMES "eventClass!=27,globalTid=$tid,nameId!=$name,returnValue!=result,nestingLevel=0,callchainId!="
           "stack,argumentsId!",
     [](const Type& type) { return type.has(role::call) && type.source == "osrt"; }},
    {"COMPOSITE_EVENTS",
     "id!=$serial,start!=$start,cpu=cpu,threadState=1,globalTid=$tid,cpuCycles!=$is_sampled",
     [](const Type& type) { return type.shape == trace::Shape::sample; }},
    {"PROFILER_OVERHEAD", TIMES "globalTid=$tid,nameId!=$name,overheadType!",
     [](const Type& type) { return type.has(role::overhead); }},
});

#undef TIMES
#undef QUEUE

}  // namespace

const NsysTable* nsys_table_of(const Type& type) {
  const auto* found =
      std::ranges::find_if(tables, [&type](const NsysTable& table) { return table.takes(type); });
  return found != tables.end() ? found : nullptr;
}

const NsysTable& nvtx_table() { return tables[0]; }

}  // namespace timeloom::exports::sqlite
