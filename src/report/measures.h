// Adds up the real columns of the query's events, for each name of a kernel or a range.
#pragma once

#include "report/query.h"

namespace timeloom::report {

struct MeasuredName {
  // A range's has its domain.
  std::string name;
  uint64_t count = 0;
  uint64_t time = 0;
  std::map<std::string, trace::Moments> measures;
};

// `other_names` may give a form of the names to use in place of the events' own.
std::vector<MeasuredName> sum_measures(Query& query,
                                       const std::function<trace::Field(trace::Batch&)>& other_names);

}  // namespace timeloom::report
