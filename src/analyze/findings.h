// Runs the rules on each phase of a run, and ranks what they find.
#pragma once

#include "analyze/phases.h"
#include "graph/path.h"
#include "report/path_tables.h"
#include "report/selection.h"

namespace timeloom::analyze {

struct Rule {
  enum Flag : uint8_t {
    // One for each Phase.
    in_steady_state = 1,
    in_start_up = 2,
    in_wrap_up = 4,
    // Other faults show as this one. It is left out where their cures leave little of it.
    is_symptom = 8,
    // Its cure leaves the later symptoms as they are.
    stands_alone = 16,
  };

  const char* name;
  const char* finds;
  std::optional<Finding> (*find)(Study&);
  uint8_t flags;
};
std::span<const Rule> all_rules();

const char* name_of(Phase phase);

struct Options {
  // Of the steady state, or for the other phases of the run.
  double least_gain = 0.05;
  // Else ranges are summed without their numbers only where there are many such names.
  bool folds_all_names = false;
  // None for all.
  std::vector<const Rule*> rules;
};

struct Analysis {
  Nanos replayed = 0;
  Phases phases;
  // By phase, and then by falling gain. They have no cures.
  std::vector<Finding> findings;
  // These two are of the steady state.
  graph::PathSummary path;
  std::vector<report::IdleRow> idle;
  // Why it was saved, and whether it had its cores to itself.
  std::vector<std::string> circumstances;
  std::vector<std::string> limits;
};

// It also builds the graph. Throws Error if there is nothing to analyse.
Analysis analyze(trace::Run& run, const report::Selection& selection, const Options& options, Graph& graph);

}  // namespace timeloom::analyze
