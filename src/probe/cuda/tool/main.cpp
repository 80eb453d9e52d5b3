// Usage: timeloom-cuda-tool check | list [CHIP] | resolve NAME... | sample HZ [INDEX...]
#include <algorithm>
#include <cstdio>

#include "probe/cuda/tool/tool.h"

namespace timeloom::cuda {

void say(std::initializer_list<std::string> fields) {
  std::string line;
  for (std::string field : fields) {
    std::ranges::replace_if(field, [](char c) { return c == '\t' || c == '\n'; }, ' ');
    line += (line.empty() ? "" : "\t") + field;
  }
  std::puts(line.c_str());
}

void say_problem(Problem problem, uint32_t code, const std::string& detail) {
  say({"problem", std::to_string(static_cast<uint32_t>(problem)), std::to_string(code), detail});
}

void say_refusal(CUptiResult result) {
  say_problem(
      result == CUPTI_ERROR_API_NOT_IMPLEMENTED ? Problem::counters_too_old : Problem::counters_failed,
      result, result_name(result));
}

namespace {

using Words = std::vector<std::string>;

void check_tracing() {
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult result = cupti.Subscribe(
      &subscriber, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr);
  if (result == CUPTI_SUCCESS) return say({"tracing"});
  if (result == CUPTI_ERROR_NOT_INITIALIZED) {
    return say_problem(Problem::library_too_new, result, cupti.path.data());
  }
  say_problem(Problem::start_failed, result, result_name(result));
}

#ifdef TIMELOOM_CUPTI_COUNTERS
void count(const std::string& command, const Words& arguments, std::vector<Device> devices) {
  open_counter_libraries();
  if (command == "list" && !arguments.empty()) return list_counters(arguments[0]);
  if (command == "list" && devices.empty()) return list_chips();
  if (devices.empty() || !start_counters(devices)) return;
  if (command == "check") return check_counting(devices[0]);
  if (command == "sample" && !arguments.empty()) {
    for (const std::string& index : std::span(arguments).subspan(1)) {
      if (std::strtoull(index.c_str(), nullptr, 10) >= devices.size()) {
        say_problem(Problem::no_such_device, 0, index);
      }
    }
    std::erase_if(devices, [&](const Device& device) {
      return arguments.size() > 1 && std::find(arguments.begin() + 1, arguments.end(),
                                               std::to_string(device.index)) == arguments.end();
    });
    return sample(devices, std::max(std::strtoull(arguments[0].c_str(), nullptr, 10), 1ULL));
  }
  Words chips;
  for (const Device& device : devices) {
    if (std::ranges::count(chips, device.chip) > 0) continue;
    chips.push_back(device.chip);
    command == "list" ? list_counters(device.chip) : resolve_counters(device.chip, arguments);
  }
}
#else
void count(const std::string& /*command*/, const Words& /*arguments*/,
           const std::vector<Device>& /*devices*/) {
  say_problem(Problem::counters_too_old);
}
#endif

void run(const std::string& command, const Words& arguments) {
  const bool needs_driver = command != "list" || arguments.empty();
  const std::vector<Device> devices = needs_driver ? start_driver() : std::vector<Device>();
  if (command == "check") std::ranges::for_each(devices, say_device);
  if (!start_library()) return;
  if (command == "check" && !devices.empty()) check_tracing();
  count(command, arguments, devices);
}

}  // namespace
}  // namespace timeloom::cuda

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  // What was said before a crash must arrive.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  timeloom::cuda::run(argv[1], {argv + 2, argv + argc});
  return 0;
}
