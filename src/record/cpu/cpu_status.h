#pragma once

#include <vector>

#include "record/status.h"

namespace timeloom::record {

// Tries each part of the CPU side on a child of ours.
std::vector<Finding> check_cpu();

}  // namespace timeloom::record
