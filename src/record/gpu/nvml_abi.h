// The part of NVML that we use. It is stable, and declaring it here gives every build the device metrics.
// tests/cuda/stand_in/nvml.cpp checks it against the real header.
#pragma once

#include <array>
#include <cstdint>

namespace timeloom::nvml {

using Device = void*;
using Result = int;  // 0 is success

struct Utilization {
  uint32_t gpu;
  uint32_t memory;
};

struct Memory {
  uint64_t total;
  uint64_t free;
  uint64_t used;
};

struct PciInfo {
  std::array<char, 16> short_bus_id;
  std::array<uint32_t, 5> numbers;
  std::array<char, 32> bus_id;
};

struct FieldValue {
  uint32_t field;
  uint32_t scope;
  int64_t timestamp;
  int64_t latency;
  uint32_t type;
  Result result;
  uint64_t value;
};

enum Field : uint32_t { nvlink_sent_kib = 138, nvlink_received_kib = 139, power_instant = 186 };
inline constexpr uint32_t all_links = UINT32_MAX;
inline constexpr uint32_t max_links = 18;
enum ValueType : uint32_t { value_uint32 = 1 };
enum Clock : uint32_t { sm_clock = 1, memory_clock = 2 };
enum PcieCounter : uint32_t { pcie_sent = 0, pcie_received = 1 };
inline constexpr uint32_t die_sensor = 0;

enum Reason : uint64_t {
  power_cap = 0x4,
  hardware_slowdown = 0x8,
  sync_boost = 0x10,
  software_thermal = 0x20,
  hardware_thermal = 0x40,
  power_brake = 0x80,
};

}  // namespace timeloom::nvml
