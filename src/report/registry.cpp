#include "report/registry.h"

#include <algorithm>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "graph/build.h"
#include "report/collective_groups.h"
#include "report/function_calls.h"
#include "report/lock_waits.h"
#include "report/stack_totals.h"
#include "report/tables/tables.h"
#include "trace/parallel_types.h"
#include "trace/standard_types.h"

namespace timeloom::report {
namespace {

using trace::Type;
using trace::with_role;
using enum Shown;
namespace role = trace::role;

constexpr const char* need_gpu =
    "They take --trace=cuda, hip, vulkan, opengl or opencl, and a program that uses a GPU. `timeloom status` "
    "says what can be traced.";
constexpr const char* need_ranges =
    "They come from NVTX and ROCTx, with --trace=nvtx or roctx, and from annotate.h.";

Subject on_gpu(trace::TypeFilter reads, const char* noun) {
  return {std::move(reads), noun, need_gpu, {"cuda", "hip", "vulkan", "opengl", "dx12", "opencl"}};
}

Subject cuda(Subject subject) {
  subject.reads = [any = subject.reads](const Type& type) { return type.source == "cuda" && any(type); };
  subject.sources = {"cuda"};
  subject.advice =
      "They take --trace=cuda, and a program that uses a GPU. `timeloom status` says whether that can be "
      "traced. For other APIs, use the reports without cuda_ in their name, such as gpu_kern_sum.";
  return subject;
}

Subject with_ranges(Subject subject) {
  subject.noun = "GPU work launched inside a range";
  subject.advice = "It takes both NVTX ranges and GPU work in one trace.";
  subject.sources.emplace_back("nvtx");
  return subject;
}

Subject ranges(const char* style, const char* noun) {
  return {[style](const Type& type) {
            return type.has(role::range) && !type.has(role::function) &&
                   (style == nullptr || type.attributes.get("style") == style);
          },
          noun,
          need_ranges,
          {"nvtx"}};
}

// NOLINTNEXTLINE(readability-function-size): it is a table
std::vector<Report> make_reports() {
  const auto is_api_call = [](const Type& type) {
    return type.has(role::call) && type.source != "osrt" && !trace::is_of_parallel_runtime(type);
  };
  const Subject calls = on_gpu(is_api_call, "calls of a GPU API");
  const Subject kernels = on_gpu(with_role(role::kernel), "kernels");
  Subject memory = on_gpu([](const Type& type) { return type.has(role::copy) || type.has(role::fill); },
                          "copies or fills");
  memory.advice =
      "They take --trace=cuda, hip or opencl, and a program that uses a GPU. Those of Vulkan and OpenGL are "
      "part of gpu_kern_sum.";
  const Subject work = on_gpu(trace::is_device_work, "GPU work");
  const Subject calls_and_work =
      on_gpu([=](const Type& type) { return is_api_call(type) || trace::is_device_work(type); },
             "GPU calls or work");
  const Subject unified =
      on_gpu([](const Type& type) { return type.has(role::copy) || type.has(role::page_fault); },
             "unified memory migrations or faults");
  const Subject host_faults = on_gpu(
      [](const Type& type) { return type.has(role::page_fault) && type.shape == trace::Shape::instant; },
      "unified memory faults of the CPU");
  const Subject os_calls = {with_role(role::call, "osrt"),
                            "OS runtime calls",
                            "They take --trace=osrt, and calls that last as long as --osrt-threshold.",
                            {"osrt"}};
  const auto is_of_nccl = [](const Type& type) {
    return is_call_of_nccl(type) || describes_its_collective(type);
  };
  const Subject collectives = {
      is_of_nccl,
      "calls of NCCL or RCCL with their kernels",
      "They take --trace=hip, or --trace=cuda and an NCCL whose NVTX ranges are not switched off.",
      {"cuda", "hip", "nccl"}};
  const Subject allocations = {
      [](const Type& type) { return type.has(role::allocation) && type.source != "kokkos"; },
      "allocations",
      "They take --cuda-memory-usage=true, or --trace=hip, vulkan or opencl.",
      {"cuda", "hip"}};
  const Subject counters = {with_role(role::counters),
                            "counters of kernels or ranges",
                            "They take --gpu-counters or --cpu-counters.",
                            {"cuda", "hip", "counters"}};
  const Subject metrics = {[](const Type& type) { return type.shape == trace::Shape::counter; },
                           "metrics",
                           "They take a --metrics-frequency above 0, or the counters of annotate.h.",
                           {"metrics", "counters"}};
  const Subject samples = {is_sample,
                           "stack samples",
                           "They take --sample, and a program that runs for some milliseconds.",
                           {"cpu"}};
  const Subject stacks = {
      [](const Type& type) { return is_sample(type) || is_call_with_stack(type) || is_function_span(type); },
      "such stacks",
      samples.advice,
      {"cpu", trace::function_source}};
  const Subject functions = {with_role(role::function),
                             "calls of instrumented functions",
                             "They take --instrument, a program that `timeloom instrument` has rewritten, or "
                             "-finstrument-functions.",
                             {trace::function_source}};
  const Subject experiments = {
      with_role(role::experiment), "causal experiments", "They take `timeloom causal`.", {"causal"}};
  Subject kernels_in_functions = kernels;
  kernels_in_functions.noun = "kernels launched inside an instrumented function";
  kernels_in_functions.advice = "They take both --instrument and GPU work in one trace.";
  kernels_in_functions.sources.emplace_back(trace::function_source);
  const Subject states = {with_role(role::thread_state), "thread states", "They take --cpuctxsw.", {"sched"}};
  const Subject locks = {is_about_locks,
                         "waits for a lock",
                         "They take --trace=osrt, and a lock that two threads want at once.",
                         {"osrt"}};
  const Subject gil = {
      is_sample, "threads of Python", "They take --sample, and CPython 3.10 to 3.14.", {"cpu", "osrt"}};
  const Subject usage = {with_role(role::usage),
                         "metrics of ranges",
                         "They take --range-metrics, and push/pop ranges.",
                         {"nvtx"}};
  const Subject paths = {
      with_role(role::summary), "summary", "That takes --mode summary.", {"nvtx", "osrt", "cuda", "hip"}};
  const Subject push_pop = ranges(trace::range_style::push_pop, "push/pop ranges");
  const auto anything = [](const char* noun) {
    return Subject{[](const Type&) { return true; },
                   noun,
                   "",
                   {"nvtx", "osrt", "cuda", "hip", "nccl", "metrics", "counters", "cpu", "sched", "vulkan",
                    "opengl", "dx12", "opencl", "mpi", "ucx", "openmp", "kokkos", trace::function_source}};
  };
  const auto of = [](const char* source, const char* own_role, const char* noun, const char* advice) {
    return Subject{with_role(own_role, source), noun, advice, {source}};
  };
  constexpr const char* labels = "They take --trace=vulkan, and the labels of VK_EXT_debug_utils.";
  constexpr const char* groups = "They take --trace=opengl, and glPushDebugGroup.";
  Subject markers = of("dx12", role::device_range, "Direct3D 12 markers on the GPU",
                       "They take --trace=dx12, and BeginEvent.");
  markers.sources.emplace_back("vulkan");
  const Subject hsa_operations = {
      [](const Type& type) { return type.source == "hsa" && !type.has(role::call); },
      "HSA operations",
      "They take --trace=hsa.",
      {"hip", "hsa"}};
  const Subject frames = {
      with_role(role::frame),
      "frames",
      "They take --trace=vulkan or opengl, and a program that presents or swaps at least twice.",
      {"vulkan", "opengl"}};
  Subject steps = anything("steps that repeat");
  steps.reads = [](const Type& type) {
    return type.has(role::frame) || type.has(role::range) || type.has(role::kernel) || type.has(role::call);
  };
  Subject linked = anything("calls, ranges or GPU work");
  linked.reads = graph::is_in_graph;
  const std::vector<std::string> names = {"base", "mangled", "nvtx-name", "process"};

  return {
      {"nvtx_sum", "nvtxsum", "NVTX Range Summary", range_summary, ranges(nullptr, "ranges"), {}, always},
      {"nvtx_pushpop_sum", "nvtxppsum", "NVTX Push/Pop Range Summary", range_summary_of_one_style, push_pop},
      {"nvtx_startend_sum", "nvtxsesum", "NVTX Start/End Range Summary", range_summary_of_one_style,
       ranges(trace::range_style::start_end, "start/end ranges")},
      {"nvtx_pushpop_trace", "nvtxpptrace", "NVTX Push/Pop Range Trace", push_pop_trace, push_pop},
      {"nvtx_kern_sum",
       "nvtxkernsum",
       "NVTX Range Kernel Summary",
       range_kernel_summary,
       with_ranges(kernels),
       {"base", "mangled", "process"}},
      {"nvtx_gpu_proj_sum",
       nullptr,
       "NVTX GPU Projection Summary",
       projection_summary,
       with_ranges(work),
       {"process"}},
      {"nvtx_gpu_proj_trace",
       "nvtxgpuproj",
       "NVTX GPU Projection Trace",
       projection_trace,
       with_ranges(work),
       {"process"}},
      {"osrt_sum", "osrtsum", "OS Runtime Summary", call_summary, os_calls, {}, always},
      {"cuda_api_sum", "cudaapisum", "CUDA API Summary", call_summary, cuda(calls), {}, always},
      {"cuda_api_trace", "cudaapitrace", "CUDA API Trace", call_trace, cuda(calls)},
      {"cuda_api_gpu_sum", "apigpusum", "CUDA Summary (API/Kernels/MemOps)", operation_summary,
       cuda(calls_and_work), names},
      {"cuda_gpu_kern_sum", "gpukernsum", "CUDA GPU Kernel Summary", kernel_summary, cuda(kernels), names,
       always},
      {"cuda_gpu_kern_gb_sum", nullptr, "CUDA GPU Kernel/Grid/Block Summary", kernel_grid_summary,
       cuda(kernels), names},
      {"cuda_gpu_mem_time_sum",
       "gpumemtimesum",
       "CUDA GPU MemOps Summary (by Time)",
       memory_time_summary,
       cuda(memory),
       {},
       always},
      {"cuda_gpu_mem_size_sum",
       "gpumemsizesum",
       "CUDA GPU MemOps Summary (by Size)",
       memory_size_summary,
       cuda(memory),
       {},
       always},
      {"cuda_gpu_sum", "gpusum", "CUDA GPU Summary (Kernels/MemOps)", operation_summary, cuda(work), names},
      {"cuda_gpu_trace", "gputrace", "CUDA GPU Trace", gpu_trace, cuda(work), names},
      {"cuda_kern_exec_sum", "kernexecsum", "CUDA Kernel Launch & Exec Time Summary", launch_summary,
       cuda(kernels), names},
      {"cuda_kern_exec_trace", "kernexectrace", "CUDA Kernel Launch & Exec Time Trace", launch_trace,
       cuda(kernels), names},
      {"um_sum",
       "unifiedmemory",
       "Unified Memory Analysis Summary",
       migration_summary,
       unified,
       {"rows="},
       always},
      {"um_total_sum",
       "unifiedmemorytotals",
       "Unified Memory Totals Summary",
       migration_totals,
       unified,
       {},
       always},
      {"um_cpu_page_faults_sum",
       "umcpupagefaults",
       "Unified Memory CPU Page Faults Summary",
       host_fault_summary,
       host_faults,
       {},
       always},
      {"api_sum", nullptr, "API Summary", call_summary, calls, {}, beyond_cuda},
      {"api_trace", nullptr, "API Trace", call_trace, calls},
      {"api_gpu_sum", nullptr, "GPU Summary (API/Kernels/MemOps)", operation_summary, calls_and_work, names},
      {"gpu_sum", nullptr, "GPU Summary (Kernels/MemOps)", operation_summary, work, names},
      {"gpu_kern_gb_sum", nullptr, "GPU Kernel/Grid/Block Summary", kernel_grid_summary, kernels, names},
      {"kern_exec_sum", nullptr, "Kernel Launch & Exec Time Summary", launch_summary, kernels, names},
      {"kern_exec_trace", nullptr, "Kernel Launch & Exec Time Trace", launch_trace, kernels, names},
      {"gpu_kern_sum", nullptr, "GPU Kernel Summary", kernel_summary, kernels, names, beyond_cuda},
      {"gpu_mem_time_sum",
       nullptr,
       "GPU MemOps Summary (by Time)",
       memory_time_summary,
       memory,
       {},
       beyond_cuda},
      {"gpu_mem_size_sum",
       nullptr,
       "GPU MemOps Summary (by Size)",
       memory_size_summary,
       memory,
       {},
       beyond_cuda},
      {"gpumemsum", nullptr, "GPU MemOps Summary (with Throughput)", memory_throughput_summary, memory},
      {"gpu_trace", nullptr, "GPU Trace", gpu_trace, work, names},
      {"gpu_time_sum", nullptr, "GPU Time Summary", gpu_time_summary, work, {}, always},
      {"gpu_idle_sum", nullptr, "GPU Idle Time, by Cause", idle_summary, work, {"rows="}},
      {"critical_path", nullptr, "Critical Path", critical_path, linked, {"kind", "trace", "rows="}},
      {"dependency_sum", nullptr, "Links of the Dependency Graph", dependency_summary, linked},
      {"hsa_op_sum", nullptr, "HSA Operation Summary", operation_kind_summary, hsa_operations, {}, always},
      {"vulkan_api_sum", nullptr, "Vulkan API Summary", call_summary,
       of("vulkan", role::call, "Vulkan calls", "They take --trace=vulkan.")},
      {"vulkan_marker_sum", "vulkanmarkerssum", "Vulkan Range Summary", label_summary,
       of("vulkan", role::range, "Vulkan labels", labels)},
      {"vulkan_gpu_marker_sum",
       "vulkangpumarkersum",
       "Vulkan GPU Range Summary",
       label_summary,
       of("vulkan", role::device_range, "Vulkan labels on the GPU", labels),
       {},
       always},
      {"opengl_khr_range_sum", "khrdebugsum", "OpenGL KHR_debug Range Summary", label_summary,
       of("opengl", role::range, "OpenGL debug groups", groups)},
      {"opengl_khr_gpu_range_sum",
       "khrdebuggpusum",
       "OpenGL KHR_debug GPU Range Summary",
       label_summary,
       of("opengl", role::device_range, "OpenGL debug groups on the GPU", groups),
       {},
       always},
      {"dx12_gpu_marker_sum",
       "dx12gpumarkersum",
       "DX12 GPU Command List PIX Ranges Summary",
       label_summary,
       markers,
       {},
       always},
      {"frame_sum", nullptr, "Frame Summary", frame_summary, frames, {}, always},
      {"frame_trace", nullptr, "Frames", frame_trace, frames, {"stutters"}},
      {"step_trace", nullptr, "Repeated Steps", step_trace, steps},
      {"gpu_alloc_sum", nullptr, "GPU Allocation Summary", allocation_summary, allocations, {}, always},
      {"nccl_sum", nullptr, "NCCL Summary", collective_summary, collectives, {"size"}, always},
      {"counter_sum", nullptr, "Counter Summary", counter_summary, counters, {"base", "mangled"}, always},
      {"causal_rank", nullptr, "Causal Ranking", causal_ranking, experiments, {"progress="}, always},
      {"causal_sum", nullptr, "Causal Summary", causal_summary, experiments, {"progress="}, always},
      {"func_sum", nullptr, "Function Summary", function_summary, functions, {"rows="}, always},
      {"func_kern_sum",
       nullptr,
       "Function Kernel Summary",
       function_kernel_summary,
       kernels_in_functions,
       {"base", "mangled", "process"}},
      {"cpu_sample_sum",
       nullptr,
       "CPU Sample Summary",
       sample_summary,
       samples,
       {"python", "lines", "pid=", "tid=", "rows="},
       always},
      {"call_tree",
       nullptr,
       "Call Tree",
       call_tree,
       stacks,
       {"top-down", "bottom-up", "samples", "functions", "calls", "python", "lines", "pid=", "tid=", "min="}},
      {"thread_state_sum", nullptr, "Thread State Summary", thread_state_summary, states, {"rows="}, always},
      {"lock_sum", nullptr, "Lock Summary", lock_summary, locks, {"rows="}, always},
      {"gil_sum", nullptr, "Python GIL Summary", gil_summary, gil},
      {"range_metric_sum", nullptr, "Range Metric Summary", range_metric_summary, usage, {}, always},
      {"metric_sum", nullptr, "Metric Summary", metric_summary, metrics, {"brief"}, always},
      {"path_sum", nullptr, "Call Path Summary", path_summary, paths, {"source="}, always},
      {"event_trace", nullptr, "All Events, with their Fields", event_trace, anything("events"), {"source="}},
      {"file_list", nullptr, "Files", file_list, anything("files")},
      {"process_list", nullptr, "Processes", process_list, anything("processes")},
      {"thread_list", nullptr, "Threads", thread_list, anything("threads")},
      {"stream_list", nullptr, "GPU Streams", stream_list, on_gpu(trace::is_device_work, "GPU streams")},
      {"diagnostics", nullptr, "Losses, Warnings and Unfinished Spans", diagnostics,
       anything("losses, warnings or unfinished spans")},
  };
}

const Report& find_report(std::string_view given) {
  const std::string name = lower_case(given);
  std::vector<std::string> known;
  for (const Report& report : all_reports()) {
    if (name == report.name || (report.old_name != nullptr && name == report.old_name)) return report;
    known.emplace_back(report.name);
    if (report.old_name != nullptr) known.emplace_back(report.old_name);
  }
  throw wrong_call(
      text("there is no report \"{}\".{} `timeloom stats --help-reports` lists those of this version.", given,
           suggestion(name, known)));
}

std::string usage_of(const Report& report) {
  std::string usage = report.name;
  for (const std::string& argument : report.arguments) {
    usage += text("[:{}{}]", argument, argument == "source=" ? "NAME" : argument.ends_with('=') ? "N" : "");
  }
  return usage;
}

}  // namespace

const std::vector<Report>& all_reports() {
  static const std::vector<Report> reports = [] {
    std::vector<Report> all = make_reports();
    const std::vector<Report> more = parallel_reports();
    all.insert(std::ranges::find(all, &sample_summary, &Report::make), more.begin(), more.end());
    return all;
  }();
  return reports;
}

bool reads_summaries(const Report& report) {
  static constexpr std::array able = {range_summary,
                                      range_summary_of_one_style,
                                      call_summary,
                                      kernel_summary,
                                      memory_time_summary,
                                      counter_summary,
                                      metric_summary,
                                      sample_summary,
                                      call_tree,
                                      function_summary,
                                      thread_state_summary,
                                      range_metric_summary,
                                      label_summary,
                                      mpi_event_summary,
                                      openmp_summary,
                                      rank_summary};
  return std::ranges::count(able, report.make) > 0;
}

bool can_be_shared(const Report& report) {
  static constexpr std::array able = {range_summary,       range_summary_of_one_style, call_summary,
                                      label_summary,       operation_kind_summary,     kernel_summary,
                                      memory_time_summary, memory_size_summary,        operation_summary,
                                      mpi_event_summary,   message_size_summary,       openmp_summary,
                                      kokkos_summary};
  return std::ranges::count(able, report.make) > 0;
}

bool has_subject(const trace::Run& run, const Report& report) {
  return run.count(report.subject.reads) > 0 ||
         (reads_summaries(report) && run.count(summaries_of(report.subject.reads)) > 0);
}

const char* brief_arguments(const Report& report) {
  if (report.make == metric_summary) return ":brief";
  if (report.make == sample_summary || report.make == function_summary) return ":rows=20";
  return report.make == thread_state_summary || report.make == lock_summary || report.make == rank_summary
             ? ":rows=10"
             : "";
}

Request parse_request(std::string_view given) {
  const std::vector<std::string_view> parts = split(trim(given), ':');
  Request request = {&find_report(parts[0]), std::string(trim(given))};
  for (size_t i = 1; i < parts.size(); ++i) {
    const std::string_view key = parts[i].substr(0, parts[i].find('='));
    const std::string_view value = parts[i].substr(std::min(key.size() + 1, parts[i].size()));
    const bool is_known =
        std::ranges::count(request.report->arguments, parts[i].substr(0, key.size() + 1)) > 0;
    const bool needs_count =
        key == "rows" || key == "groups" || key == "bins" || key == "pid" || key == "tid";
    if (!is_known || (needs_count && parse_integer(value).value_or(0) < 1) ||
        (key == "min" && !(parse_real(value) >= 0))) {
      throw wrong_call(text("the report {} does not take \"{}\". Write it as {}.", parts[0], parts[i],
                            usage_of(*request.report)));
    }
    request.arguments.emplace(key, value);
  }
  if (request.arguments.contains("base") && request.arguments.contains("mangled")) {
    throw wrong_call(text("{} asks for both base and mangled names. Choose one.", given));
  }
  return request;
}

std::string describe_reports(std::string_view name) {
  if (name.empty() || lower_case(name) == "all") {
    std::string out =
        "Reports for `timeloom stats -r`. With no -r, those marked * are printed if they have data.\n\n";
    for (const Report& report : all_reports()) {
      out += text("{} {:<24} {}{}\n", report.shown != if_asked ? "*" : " ", report.name, report.title,
                  report.old_name != nullptr ? text(" (also {})", report.old_name) : "");
    }
    return out + "\n`timeloom stats --help-reports NAME` gives a report's arguments and columns.\n";
  }
  const Report& report = find_report(name);
  trace::Run nothing;
  const Selection everything;
  const Settings settings;
  Query query(nothing, everything, settings, {}, report.subject.reads);
  std::vector<std::string> headers;
  for (const Column& column : report.make(query).columns) headers.push_back(header_of(column, {}));
  std::string out =
      text("{}\n  {}\n\nColumns\n  {}\n", usage_of(report), report.title, join(headers, "\n  "));
  static const std::map<std::string, std::string> meanings = {
      {"base", "kernel names without templates and parameters"},
      {"mangled", "kernel names as the linker has them"},
      {"nvtx-name", "puts the innermost range around its launch before each kernel's name"},
      {"process", "a range also gets what other threads launched while its thread waited for them"},
      {"stutters", "only the frames that took over twice as long as those around them"},
      {"kind", "a row for each kind of time, in place of each name"},
      {"trace", "the pieces of the path, in the order of time"},
      {"size", "a row for each size of message"},
      {"rows=", "how many rows to list. For um_sum the default is 10"},
      {"groups=",
       "puts neighbouring ranks together, so that there are no more than this. A group has the number of its "
       "first"},
      {"bins=", "into how many parts the time is divided (100), at most 10,000"},
      {"messages", "also the messages that a call such as MPI_Wait or MPI_Startall completes or starts"},
      {"python", "only Python's frames"},
      {"lines", "a row for each line of a function"},
      {"pid=", "only one process"},
      {"tid=", "only one thread"},
      {"top-down", "callers first, which is the default"},
      {"bottom-up", "the innermost functions first, with their callers below them"},
      {"calls", "the stacks of long OS and GPU calls, by their time, in place of samples"},
      {"samples", "the samples, also where there are instrumented functions"},
      {"functions", "the instrumented functions, which is the default where there are any"},
      {"progress=", "the measure of progress with this in its name, in place of the most visited"},
      {"min=", "leaves out branches of under this percentage (0.1)"},
      {"brief", "of the machine's metrics, only the load, and the load and memory of the busiest processes"},
      {"source=", "only the events of one source, such as nvtx or osrt"}};
  if (!report.arguments.empty()) out += "\nArguments\n";
  for (const std::string& argument : report.arguments) {
    out += text("  {:<10} {}\n", argument, meanings.at(argument));
  }
  return out;
}

}  // namespace timeloom::report
