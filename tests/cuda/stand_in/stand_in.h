// What the stand-ins share. They test our reading of CUPTI's contract, and not the real driver.
//
// STAND_IN lists their options, as in "devices=2,shuffle". A breach of the contract is added to the file
// `breaches`, which fails the test. CUPTI's stand-in forwards what needs no GPU to the real one in
// STAND_IN_CUPTI.
#pragma once

#include <cupti_activity.h>
#include <cupti_version.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <utility>

namespace stand_in {

inline std::optional<std::string> option(const std::string& name) {
  const char* given = std::getenv("STAND_IN");
  const std::string all = "," + std::string(given != nullptr ? given : "") + ",";
  if (all.find("," + name + ",") != std::string::npos) return "1";
  const size_t at = all.find("," + name + "=");
  if (at == std::string::npos) return std::nullopt;
  const size_t start = at + name.size() + 2;
  return all.substr(start, all.find(',', start) - start);
}

inline int64_t number(const std::string& name, int64_t otherwise = 0) {
  const std::optional<std::string> value = option(name);
  return value ? std::stoll(*value) : otherwise;
}

inline void expect(bool holds, const char* rule) {
  if (FILE* file = holds ? nullptr : std::fopen("breaches", "a")) {
    std::fprintf(file, "%s\n", rule);
    std::fclose(file);
  }
}

inline uint64_t now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

// Of the GPU with this number on the machine.
inline CUuuid uuid_of(int gpu) {
  CUuuid uuid{};
  for (char& byte : uuid.bytes) byte = static_cast<char>(0xa0 + gpu);
  return uuid;
}

// What the driver's handles point to.
struct Context {
  uint32_t id;
  uint32_t device;
};
struct Numbered {
  uint64_t id;
};

// Any of CUPTI's records, with times on CLOCK_MONOTONIC.
struct Record {
  alignas(8) std::array<uint8_t, 256> bytes{};

  Record() = default;
  template <class Struct>
  explicit Record(const Struct& value) {
    static_assert(sizeof value <= sizeof bytes);
    memcpy(bytes.data(), &value, sizeof value);
  }

  template <class Struct>
  Struct& as() {
    return *reinterpret_cast<Struct*>(bytes.data());
  }
  CUpti_ActivityKind kind() { return as<CUpti_Activity>().kind; }

  // The start and the end, which are the same field in a record of a moment, and null in one with no time.
  std::array<uint64_t*, 2> times() {
    const auto both = [](auto& record) { return std::array{&record.start, &record.end}; };
    switch (kind()) {
      case CUPTI_ACTIVITY_KIND_RUNTIME:
      case CUPTI_ACTIVITY_KIND_DRIVER:
        return both(as<CUpti_ActivityAPI>());
      case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return both(as<CUpti_ActivityKernel9>());
      case CUPTI_ACTIVITY_KIND_MEMCPY:
        return both(as<CUpti_ActivityMemcpy6>());
      case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return both(as<CUpti_ActivityMemcpyPtoP4>());
      case CUPTI_ACTIVITY_KIND_MEMSET:
        return both(as<CUpti_ActivityMemset4>());
      case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
        return both(as<CUpti_ActivityGraphTrace2>());
      case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        return both(as<CUpti_ActivitySynchronization2>());
      case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        return both(as<CUpti_ActivityUnifiedMemoryCounter3>());
      case CUPTI_ACTIVITY_KIND_OVERHEAD:
        return both(as<CUpti_ActivityOverhead3>());
      case CUPTI_ACTIVITY_KIND_MEMORY2:
        return {&as<CUpti_ActivityMemory4>().timestamp, &as<CUpti_ActivityMemory4>().timestamp};
      case CUPTI_ACTIVITY_KIND_MEMORY_POOL:
        return {&as<CUpti_ActivityMemoryPool2>().timestamp, &as<CUpti_ActivityMemoryPool2>().timestamp};
      default:
        return {};
    }
  }

  void map_times(const std::function<uint64_t(uint64_t)>& map) {
    const auto [start, end] = times();
    if (start != nullptr && *start != 0) *start = map(*start);
    if (end != start && *end != 0) *end = map(*end);
  }

  const char** name() {
    if (kind() == CUPTI_ACTIVITY_KIND_DEVICE) return &as<CUpti_ActivityDevice5>().name;
    return kind() == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? &as<CUpti_ActivityKernel9>().name : nullptr;
  }
};

// CUPTI, as the driver sees it.
struct Tool {
  // The kind and the id of the function with this name, or an id of 0.
  std::pair<CUpti_ActivityKind, CUpti_CallbackId> (*find_call)(const std::string& name);
  void (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  bool (*is_enabled)(CUpti_ActivityKind kind);
  // Until `finished_at`, it holds its buffer back.
  void (*add)(Record record, uint64_t finished_at);
  void (*count_kernel)(uint32_t blocks);
};

}  // namespace stand_in

// The driver's. It is null until CUPTI has a subscriber.
extern "C" const stand_in::Tool* stand_in_tool;
