#include "analyze/findings.h"

#include <future>

#include "analyze/rules/rules.h"
#include "analyze/trust.h"
#include "report/selected_graph.h"
#include "trace/diagnostic.h"

namespace timeloom::analyze {
namespace {

constexpr uint8_t steady = Rule::in_steady_state, always = steady | Rule::in_start_up | Rule::in_wrap_up;
constexpr uint8_t symptom = steady | Rule::is_symptom;

constexpr size_t many_names = 8;

// A symptom comes after all that may cause it.
constexpr auto rules = std::to_array<Rule>({
    {"profiler_overhead", "the profiler's own work is large enough to mislead", profiler_overhead, always},
    {"data_loader", "the loop waits for its next batch", data_loader, steady},
    {"pageable_memory", "copies from or to memory that is not pinned", pageable_memory, always},
    {"small_copies", "many small copies in a row", small_copies, always},
    {"slow_copies", "copies far below the speed of the PCIe link", slow_copies, always},
    {"exposed_copies", "copies that do not overlap kernels", exposed_copies, steady},
    {"default_stream", "streams that the default stream serialises", default_stream, steady},
    {"false_dependency", "kernels that take turns though they fit together", false_dependency, steady},
    {"round_trip", "small results fetched in a loop, as by .item()", round_trip, steady},
    {"loop_allocation", "GPU or pinned memory allocated and freed in a loop", loop_allocation, steady},
    {"collective_bubbles", "idle time between collectives", collective_bubbles, steady},
    {"straggler", "one rank that the others wait for", straggler, steady},
    {"rank_imbalance", "ranks of MPI that have more to do than the others", rank_imbalance, steady},
    {"thread_imbalance", "threads of OpenMP that wait for the slowest at a barrier", thread_imbalance,
     steady},
    {"unified_memory", "pages that go back and forth", unified_memory, steady},
    {"throttled_clocks", "a GPU slowed by its power or temperature", throttled_clocks, steady},
    {"contended_lock", "threads that wait for one lock", contended_lock, always},
    {"gil", "Python threads that wait for the interpreter lock", gil, always},
    {"oversubscription", "more threads than cores", oversubscription, always},
    {"late_sender", "receives that wait for their message to be sent", late_sender, symptom},
    {"late_receiver", "sends that wait for their receive to be posted", late_receiver, symptom},
    {"collective_wait", "ranks that wait for each other in collectives of MPI", collective_wait, symptom},
    {"exposed_communication", "collectives that do not overlap kernels", exposed_communication, symptom},
    {"sync_stall", "the host waits for the GPU in a loop", sync_stall, symptom},
    {"launch_bound", "kernels too short to hide their launches", launch_bound, symptom | Rule::stands_alone},
    {"gpu_starved", "the GPU waits for the host", gpu_starved, symptom},
    {"start_up", "a long time before the steady state", start_up, Rule::in_start_up},
    {"wrap_up", "a long time after it", wrap_up, Rule::in_wrap_up},
});

// Whether the cures of the earlier findings leave enough of a symptom.
bool outlasts(const Study& study, const Finding& finding, const std::vector<Finding>& earlier) {
  std::vector<const Finding*> causes;
  for (const Finding& other : earlier) {
    if (other.cure && other.gain >= finding.gain / 2) causes.push_back(&other);
  }
  if (causes.empty()) return true;
  const auto length_with = [&](bool has_own) {
    Edit edit(study.graph);
    for (const Finding* cause : causes) cause->cure(edit);
    if (has_own) finding.cure(edit);
    return edit.replay();
  };
  const Nanos without = causes.size() == 1 ? causes[0]->cured_length : length_with(false);
  return without - length_with(true) >= std::max(study.least, finding.gain / 4);
}

void run_rules(Study& study, Phase phase, const Options& options, std::vector<Finding>& all) {
  const Nanos whole = phase == Phase::steady ? length_of(study.window) : study.graph.length();
  study.least =
      std::max<Nanos>(scaled(whole, options.least_gain), phase == Phase::steady ? 1 : shortest_phase);
  if (length_of(study.window) < study.least) return;
  std::vector<Finding> findings;
  for (const Rule& rule : rules) {
    if ((rule.flags >> static_cast<int>(phase) & 1) == 0 ||
        (!options.rules.empty() && std::ranges::count(options.rules, &rule) == 0)) {
      continue;
    }
    study.graph.run->check();
    Found found = rule.find(study);
    if (!found || ((rule.flags & Rule::is_symptom) != 0 && !outlasts(study, *found, findings))) continue;
    if ((rule.flags & Rule::stands_alone) != 0) found->cure = nullptr;
    found->rule = rule.name;
    found->phase = phase;
    found->share = ratio(found->gain, whole);
    findings.push_back(std::move(*found));
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::gain);
  for (Finding& finding : findings) {
    finding.cure = nullptr;
    all.push_back(std::move(finding));
  }
}

void add_circumstances(Study& study, Analysis& analysis) {
  for (const trace::Diagnostic& found : read_diagnostics(study.machine.run(), {})) {
    if (found.name == "saved") analysis.circumstances.push_back(printable(found.text()));
  }
  if (std::ranges::count(analysis.findings, std::string_view("oversubscription"), &Finding::rule) > 0) {
    return;
  }
  if (std::optional<std::string> lack = describe_lack_of_cores(study.machine, analysis.phases.steady)) {
    analysis.circumstances.push_back(std::move(*lack));
  }
}

}  // namespace

std::span<const Rule> all_rules() { return rules; }

const char* name_of(Phase phase) {
  return std::array{"steady", "start-up", "wrap-up"}[static_cast<size_t>(phase)];
}

Analysis analyze(trace::Run& run, const report::Selection& selection, const Options& options, Graph& graph) {
  trace::Run second = run.copy();
  std::future<report::Steps> steps = std::async([&] { return report::find_steps(second, selection.window); });
  graph = report::graph_of(run, selection);
  check_has_events(graph);
  fold_ranges(graph, options.folds_all_names ? 2 : many_names);
  Study study(graph);
  Analysis analysis = {.replayed = study.replayed,
                       .phases = find_phases(study, steps.get()),
                       .limits = limits_of_replay(graph, study.replayed)};
  const Phases& phases = analysis.phases;
  // From here on nothing adds a name to the run.
  std::future<void> tables = std::async([&] {
    analysis.path = summarise_path(graph, phases.steady, false);
    analysis.idle = report::sum_gaps(graph, study.gaps, phases.steady.start);
  });
  const std::array<Interval, 3> windows = {
      {phases.steady, {graph.time.start, phases.steady.start}, {phases.steady.end, graph.time.end}}};
  std::array order = {Phase::steady, Phase::start_up, Phase::wrap_up};
  // Where the run hardly reaches a steady state, that is the first thing to know.
  if (length_of(phases.steady) < graph.length() / 10) std::ranges::rotate(order, order.begin() + 1);
  for (const Phase phase : order) {
    study.window = windows[static_cast<size_t>(phase)];
    study.useful_time =
        phase == Phase::start_up ? scaled(phases.step, static_cast<double>(phases.steps.warm_up)) : 0;
    run_rules(study, phase, options, analysis.findings);
  }
  add_circumstances(study, analysis);
  tables.get();
  return analysis;
}

}  // namespace timeloom::analyze
