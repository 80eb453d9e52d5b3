// The numbers of the fields of pprof's profile.proto, by message.
#pragma once

#include <cstdint>

namespace timeloom::trace::pprof {

namespace profile {
enum : uint32_t {
  value_type = 1,
  sample = 2,
  mapping = 3,
  location = 4,
  function = 5,
  string = 6,
  time = 9,
  duration = 10,
  period_type = 11,
  period = 12,
  comment = 13,
  default_type = 14,
  last = 15
};
}  // namespace profile

// Of a mapping, a location or a function.
inline constexpr uint32_t id = 1;

namespace value_type {
enum : uint32_t { name = 1, unit = 2 };
}  // namespace value_type
namespace sample {
enum : uint32_t { location = 1, value = 2, label = 3 };
}  // namespace sample
namespace label {
enum : uint32_t { key = 1, text = 2 };
}  // namespace label
namespace mapping {
enum : uint32_t { file = 5, has_functions = 7 };
}  // namespace mapping
namespace location {
enum : uint32_t { mapping = 2, address = 3, line = 4 };
}  // namespace location
namespace line {
enum : uint32_t { function = 1, number = 2 };
}  // namespace line
namespace function {
enum : uint32_t { name = 2, system_name = 3, file = 4 };
}  // namespace function

}  // namespace timeloom::trace::pprof
