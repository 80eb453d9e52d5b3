#include "analyze/sentences.h"

#include "analyze/words.h"

namespace timeloom::analyze {
namespace {

using graph::Activity;

std::string replay_sentence(Nanos measured, Nanos replayed) {
  const double error = 100 * ratio(replayed - measured, measured);
  const std::string off = std::abs(error) < 0.05 ? "within 0.1%"
                                                 : text("{}% {}", report::fixed_point(std::abs(error), 1),
                                                        error < 0 ? "short" : "long");
  return text("Replayed with no change, it takes {} ({}).", readable_time(replayed), off);
}

}  // namespace

std::vector<std::string> summary_of(const Graph& graph, const Analysis& analysis) {
  std::vector<std::string> said = {text("The run takes {}. {}", readable_time(graph.length()),
                                        replay_sentence(graph.length(), analysis.replayed))};
  const auto& [steady, steps, step] = analysis.phases;
  const Nanos before = steady.start - graph.time.start, after = graph.time.end - steady.end;
  std::string phases;
  if (before >= shortest_phase || steps.warm_up > 0) {
    phases = text("Start-up takes {}{}. ", readable_time(before),
                  steps.warm_up > 0 ? ", with " + count_of(steps.warm_up, "slow step") : "");
  }
  phases += text("The steady state takes {}", readable_time(length_of(steady)));
  phases += steps.times.empty()
                ? ", and has no steps that repeat."
                : text(": {} of {}, found by {}.", count_of(steps.times.size() - steps.warm_up, "step"),
                       readable_time(step), steps.basis);
  said.push_back(after >= shortest_phase ? text("{} Wrap-up takes {}.", phases, readable_time(after))
                                         : phases);
  said.insert(said.end(), analysis.circumstances.begin(), analysis.circumstances.end());
  return said;
}

std::string verdict_of(const Graph& graph, const Analysis& analysis, double least_gain) {
  const bool has_findings = std::ranges::count(analysis.findings, Phase::steady, &Finding::phase) > 0;
  std::string said =
      has_findings ? ""
                   : text("No rule finds a gain of {} or more in the steady state. ", percent(least_gain));
  if (analysis.path.rows.empty()) return said;
  const auto share = [&analysis](Nanos time) {
    return percent(ratio(time, length_of(analysis.phases.steady)));
  };
  const char* path = length_of(analysis.phases.steady) < graph.length() / 10 * 9
                         ? "the steady state's critical path"
                         : "the critical path";
  Nanos on_gpu = 0;
  for (const Activity activity :
       {Activity::kernel, Activity::collective, Activity::copy, Activity::fill, Activity::graph}) {
    on_gpu += analysis.path.total(activity);
  }
  if (!graph.devices.empty()) {
    const bool is_of_host = analysis.path.total(Activity::host) + analysis.path.total(Activity::api_call) >
                            length_of(analysis.phases.steady) / 4 * 3;
    said += text("{} {} of {}. ", is_of_host ? "The host sets the pace: GPU work is only" : "GPU work is",
                 share(on_gpu), std::exchange(path, "the path"));
  }
  const graph::PathRow& top = analysis.path.rows[0];
  const Nanos idle = analysis.path.total(Activity::unrecorded) + analysis.path.total(Activity::sleep) +
                     analysis.path.total(Activity::wait);
  if (!has_findings && graph.ranges.empty() && graph.lanes.size() > 1 && graph.devices.empty() &&
      idle > length_of(analysis.phases.steady) / 10 * 9) {
    said += text(
        "For {} of the time it only waits, as the main thread of a server does. `timeloom stats` has what "
        "all threads did, and a range around each request lets `analyze` follow those. ",
        share(idle));
  }
  if (top.label.name != StringId::empty) {
    return said + text("The largest part of {} is {} ({}), with {}.", path, quoted(graph, top.label.name),
                       name_of(top.label.activity), share(top.on_path));
  }
  if (top.label.activity == Activity::unrecorded) {
    return said +
           text(
               "Nothing is known to set the pace in {} of {}. Its thread was then in a wait that began "
               "before the recording, or never ended.",
               share(top.on_path), path);
  }
  return said + text("The largest part of {} is {}, with {}.{}", path,
                     top.label.activity == Activity::host ? "host code outside any range"
                                                          : name_of(top.label.activity),
                     share(top.on_path),
                     top.label.activity == Activity::host ? " Ranges or CPU sampling would name it." : "");
}

std::string gain_of(const Graph& graph, const Analysis& analysis, const Finding& finding) {
  const bool is_of_run =
      finding.phase != Phase::steady || length_of(analysis.phases.steady) == graph.length();
  return text("{} ({} of the {})", readable_time(finding.gain), percent(finding.share),
              is_of_run ? "run" : "steady state");
}

std::string outcome_of(const Prediction& prediction) {
  std::string trust = text("The run takes {}. {}", readable_time(prediction.measured),
                           replay_sentence(prediction.measured, prediction.replayed));
  if (prediction.notes.empty()) return trust;
  const double gain = prediction.gain();
  if (std::abs(gain) < 0.0005) {
    return trust +
           " The change makes no difference: nothing in the trace shows the run waiting for that time.";
  }
  return text("{} With the change it would take {}, which is {} {}.", trust,
              readable_time(prediction.predicted), percent(std::abs(gain)), gain > 0 ? "less" : "more");
}

}  // namespace timeloom::analyze
