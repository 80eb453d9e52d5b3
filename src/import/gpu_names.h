// What other profilers' names of GPU work say.
#pragma once

#include <unordered_map>

#include "trace/writer.h"

namespace timeloom::import {

class KernelNames {
 public:
  struct Forms {
    trace::StringId full{};
    trace::StringId base{};
    trace::StringId mangled{};
    bool is_collective = false;
  };

  explicit KernelNames(trace::Writer& writer) : writer_(writer) {}

  // The name may be mangled or not. The ids last as long as the writer's.
  Forms of(std::string_view name);

 private:
  trace::Writer& writer_;
  uint32_t segment_ = 0;
  std::unordered_map<trace::StringId, Forms> known_;
};

// "Host-to-Device" for "Memcpy HtoD (Pageable -> Device)", "MEMORY_COPY_HOST_TO_DEVICE" or
// "CopyHostToDevice".
const char* copy_direction(std::string_view name);

// "Pageable" and "Device" for "Memcpy HtoD (Pageable -> Device)"; "Device" and "" for "Memset (Device)".
std::pair<std::string_view, std::string_view> memory_kinds(std::string_view name);

}  // namespace timeloom::import
