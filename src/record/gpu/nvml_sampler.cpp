#include "record/gpu/nvml_sampler.h"

#include <dlfcn.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "record/gpu/nvml_abi.h"
#include "wire/ticks.h"

namespace timeloom::record {

struct NvmlSampler::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  News news;
  bool must_stop = false;
  bool has_stopped = false;
};

namespace {

using Value = std::optional<double>;

class Reader {
 public:
  // Returns why it cannot, or "". NVML's numbers for devices are not CUDA's, so it goes by the UUID.
  std::string open(const std::string& uuid) {
    library_ = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (library_ == nullptr) {
      return "libnvidia-ml.so.1 was not found. In a container, add `utility` to NVIDIA_DRIVER_CAPABILITIES";
    }
    if (const nvml::Result result = call("nvmlInit_v2")) {
      return text("NVML does not start (error {}). Check `nvidia-smi`", result);
    }
    if (const nvml::Result result = call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device_)) {
      return text("NVML does not find the GPU (error {}). Check `nvidia-smi -L`", result);
    }
    if (uint32_t index = 0; ask("nvmlDeviceGetIndex", &index)) {
      news_.facts.emplace_back("index", text("{}", index));
    }
    if (nvml::PciInfo pci{}; ask("nvmlDeviceGetPciInfo_v3", &pci)) {
      pci.short_bus_id.back() = '\0';
      news_.facts.emplace_back("pci", pci.short_bus_id.data());
    }
    for (uint32_t link = 0; link < nvml::max_links; ++link) {
      has_links_ |= number("nvmlDeviceGetNvLinkState", link).value_or(0) != 0;
    }
    return "";
  }

  NvmlSampler::News read_all() {
    read_load();
    read_health();
    read_links();
    if (std::exchange(failed_before_, failed_) != failed_) {
      news_.facts.emplace_back("unavailable", join({failed_.begin(), failed_.end()}, ","));
    }
    return std::exchange(news_, {});
  }

 private:
  template <class... Arguments>
  nvml::Result call(const char* name, Arguments... arguments) {
    constexpr nvml::Result not_found = 13;
    const auto [found, is_new] = functions_.try_emplace(name);
    if (is_new) found->second = dlsym(library_, name);
    const auto function = reinterpret_cast<nvml::Result (*)(Arguments...)>(found->second);
    return function != nullptr ? function(arguments...) : not_found;
  }

  template <class... Arguments>
  bool ask(const char* name, Arguments... arguments) {
    return call(name, device_, arguments...) == 0;
  }

  template <class... Arguments>
  Value number(const char* name, Arguments... arguments) {
    uint32_t value = 0;
    return ask(name, arguments..., &value) ? Value(value) : std::nullopt;
  }

  Value field(nvml::Field id, uint32_t scope) {
    nvml::FieldValue query = {id, scope};
    if (!ask("nvmlDeviceGetFieldValues", 1, &query) || query.result != 0) return std::nullopt;
    return static_cast<double>(query.type == nvml::value_uint32 ? query.value & UINT32_MAX : query.value);
  }

  void add(const char* name, const char* unit, Value value, double scale = 1) {
    if (value) {
      news_.readings.push_back({{name, unit}, wire::monotonic_ns(), *value * scale});
      worked_.insert(name);
      failed_.erase(name);
    } else if (!worked_.contains(name)) {
      failed_.insert(name);
    }
  }

  void read_load() {
    nvml::Utilization load{};
    const bool has_load = ask("nvmlDeviceGetUtilizationRates", &load);
    add("gpu.utilization", "%", has_load ? Value(load.gpu) : std::nullopt);
    add("gpu.memory.utilization", "%", has_load ? Value(load.memory) : std::nullopt);
    nvml::Memory memory{};
    const bool has_memory = ask("nvmlDeviceGetMemoryInfo", &memory);
    add("gpu.memory.used", "B", has_memory ? Value(static_cast<double>(memory.used)) : std::nullopt);
    for (const auto& [name, function] : {std::pair("gpu.encoder", "nvmlDeviceGetEncoderUtilization"),
                                         {"gpu.decoder", "nvmlDeviceGetDecoderUtilization"}}) {
      uint32_t share = 0;
      uint32_t period = 0;
      const bool has_share = ask(function, &share, &period);
      add(name, "%", has_share ? Value(share) : std::nullopt);
    }
  }

  void read_health() {
    // On recent GPUs the older call gives the mean of a second.
    const Value power = field(nvml::power_instant, 0);
    add("gpu.power", "W", power ? power : number("nvmlDeviceGetPowerUsage"), 1e-3);
    add("gpu.power.limit", "W", number("nvmlDeviceGetEnforcedPowerLimit"), 1e-3);
    add("gpu.temperature", "C", number("nvmlDeviceGetTemperature", nvml::die_sensor));
    add("gpu.clock.sm", "MHz", number("nvmlDeviceGetClockInfo", nvml::sm_clock));
    add("gpu.clock.memory", "MHz", number("nvmlDeviceGetClockInfo", nvml::memory_clock));
    uint64_t reasons = 0;
    const bool has_reasons = ask("nvmlDeviceGetCurrentClocksEventReasons", &reasons) ||
                             ask("nvmlDeviceGetCurrentClocksThrottleReasons", &reasons);
    for (const auto& [name, mask] :
         {std::pair<const char*, uint64_t>("gpu.throttle.power", nvml::power_cap),
          {"gpu.throttle.thermal", nvml::software_thermal | nvml::hardware_thermal},
          {"gpu.throttle.hardware", nvml::hardware_slowdown | nvml::power_brake},
          {"gpu.throttle.sync_boost", nvml::sync_boost}}) {
      add(name, "%", has_reasons ? Value((reasons & mask) != 0 ? 100 : 0) : std::nullopt);
    }
  }

  void read_links() {
    add("gpu.pcie.generation", "", number("nvmlDeviceGetCurrPcieLinkGeneration"));
    add("gpu.pcie.width", "lanes", number("nvmlDeviceGetCurrPcieLinkWidth"));
    add("gpu.pcie.tx", "B/s", number("nvmlDeviceGetPcieThroughput", nvml::pcie_sent), 1024);
    add("gpu.pcie.rx", "B/s", number("nvmlDeviceGetPcieThroughput", nvml::pcie_received), 1024);
    add_rate("gpu.nvlink.tx", nvml::nvlink_sent_kib);
    add_rate("gpu.nvlink.rx", nvml::nvlink_received_kib);
  }

  void add_rate(const char* name, nvml::Field id) {
    const Value total = has_links_ ? field(id, nvml::all_links) : std::nullopt;
    if (!total) return add(name, "B/s", total);
    const auto now = static_cast<double>(wire::monotonic_ns()) / 1e9;
    const auto [then, before] = std::exchange(totals_[id], {now, *total});
    if (then > 0 && *total >= before) add(name, "B/s", (*total - before) / (now - then), 1024);
  }

  void* library_ = nullptr;
  nvml::Device device_ = nullptr;
  bool has_links_ = false;
  std::map<std::string_view, void*> functions_;
  std::map<nvml::Field, std::pair<double, double>> totals_;
  std::set<std::string_view> worked_;
  std::set<std::string> failed_;
  std::set<std::string> failed_before_;
  NvmlSampler::News news_;
};

void sample(const std::shared_ptr<NvmlSampler::Shared>& shared, const std::string& uuid, double frequency) {
  using Clock = std::chrono::steady_clock;
  const auto period =
      std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(1 / frequency));
  Reader reader;
  const std::string failure = reader.open(uuid);
  std::unique_lock lock(shared->mutex);
  shared->news.failure = failure;
  for (Clock::time_point next = Clock::now(); failure.empty();) {
    lock.unlock();
    const NvmlSampler::News round = reader.read_all();
    lock.lock();
    NvmlSampler::News& news = shared->news;
    news.readings.insert(news.readings.end(), round.readings.begin(), round.readings.end());
    news.facts.insert(news.facts.end(), round.facts.begin(), round.facts.end());
    next = std::max(next + period, Clock::now());
    if (shared->changed.wait_until(lock, next, [&] { return shared->must_stop; })) break;
  }
  shared->has_stopped = true;
  shared->changed.notify_all();
}

}  // namespace

NvmlSampler::NvmlSampler(std::string uuid, double frequency) : shared_(std::make_shared<Shared>()) {
  try {
    std::thread(sample, shared_, std::move(uuid), frequency).detach();
  } catch (const std::system_error& error) {
    shared_->news.failure = text("no thread could be started ({}). Raise `ulimit -u`", error.what());
    shared_->has_stopped = true;
  }
}

NvmlSampler::~NvmlSampler() { ask_to_stop(); }

NvmlSampler::News NvmlSampler::take() {
  const std::scoped_lock lock(shared_->mutex);
  return std::exchange(shared_->news, {});
}

void NvmlSampler::ask_to_stop() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->must_stop = true;
  shared_->changed.notify_all();
}

void NvmlSampler::wait_until_stopped(int seconds) {
  std::unique_lock lock(shared_->mutex);
  if (!shared_->changed.wait_for(lock, std::chrono::seconds(seconds),
                                 [this] { return shared_->has_stopped; })) {
    shared_->news.failure = "NVML did not answer in time. Check `nvidia-smi`";
  }
}

}  // namespace timeloom::record
