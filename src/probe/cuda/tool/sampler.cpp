// Samples the performance monitors of whole devices, whatever runs on them.
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "probe/cuda/tool/tool.h"

#ifdef TIMELOOM_CUPTI_COUNTERS
// NOLINTBEGIN(bugprone-sizeof-expression): the last parameter is often a pointer
namespace timeloom::cuda {
namespace {

constexpr int decode_interval_ms = 50;
constexpr int64_t second = 1'000'000'000;

int64_t read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * second + now.tv_nsec;
}

class Sampler {
 public:
  explicit Sampler(Device device) : device_(std::move(device)) {}
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler() {
    auto disable = about_us(TIMELOOM_PARAMETERS(CUpti_PmSampling_Disable_Params, pPmSamplingObject));
    if (sampler_ != nullptr) cupti.PmSamplingDisable(&disable);
    counters_.release();
    chip_.availability.resize(0);
    data_.resize(0);
  }

  CUptiResult enable() {
    chip_.name = device_.chip.c_str();
    auto query =
        TIMELOOM_PARAMETERS(CUpti_PmSampling_GetCounterAvailability_Params, pCounterAvailabilityImage);
    query.deviceIndex = static_cast<size_t>(device_.index);
    if (const CUptiResult result = cupti.PmSamplingGetCounterAvailability(&query)) return result;
    if (!chip_.availability.resize(query.counterAvailabilityImageSize)) return CUPTI_ERROR_OUT_OF_MEMORY;
    query.pCounterAvailabilityImage = chip_.availability.bytes;
    if (const CUptiResult result = cupti.PmSamplingGetCounterAvailability(&query)) return result;

    metrics_ = default_metrics(chip_);
    if (metrics_.empty()) return CUPTI_ERROR_NOT_SUPPORTED;
    for (const Metric& metric : metrics_) names_.push_back(metric.counter);
    if (const CUptiResult result = counters_.configure(CUPTI_PROFILER_TYPE_PM_SAMPLING, chip_, names_)) {
      return result;
    }
    auto enable = TIMELOOM_PARAMETERS(CUpti_PmSampling_Enable_Params, pPmSamplingObject);
    enable.deviceIndex = query.deviceIndex;
    const CUptiResult result = cupti.PmSamplingEnable(&enable);
    if (result == CUPTI_SUCCESS) sampler_ = enable.pPmSamplingObject;
    return result;
  }

  CUptiResult start(uint64_t frequency) {
    if (const CUptiResult result = configure(frequency)) return result;
    auto measure = about_us(TIMELOOM_PARAMETERS(CUpti_PmSampling_GetCounterDataSize_Params, counterDataSize));
    measure.pMetricNames = names_.data();
    measure.numMetrics = names_.size();
    measure.maxSamples = static_cast<uint32_t>(frequency * 4 * decode_interval_ms / 1000 + 64);
    if (const CUptiResult result = cupti.PmSamplingGetCounterDataSize(&measure)) return result;
    if (!data_.resize(measure.counterDataSize)) return CUPTI_ERROR_OUT_OF_MEMORY;
    if (const CUptiResult result = clear()) return result;
    auto begin = about_us(TIMELOOM_PARAMETERS(CUpti_PmSampling_Start_Params, pPmSamplingObject));
    if (const CUptiResult result = cupti.PmSamplingStart(&begin)) return result;
    say_device(device_);
    say_metrics(metrics_);
    return CUPTI_SUCCESS;
  }

  void stop() {
    auto end = about_us(TIMELOOM_PARAMETERS(CUpti_PmSampling_Stop_Params, pPmSamplingObject));
    cupti.PmSamplingStop(&end);
  }

  CUptiResult drain() {
    // Bounded, so that a device that outruns us cannot starve the others or put off the end.
    for (int rounds = 0; rounds < 8; ++rounds) {
      auto decode = about_us(TIMELOOM_PARAMETERS(CUpti_PmSampling_DecodeData_Params, overflow));
      decode.pCounterDataImage = data_.bytes;
      decode.counterDataImageSize = data_.size;
      const CUptiResult decoded = cupti.PmSamplingDecodeData(&decode);
      if (decode.overflow != 0 || decoded == CUPTI_ERROR_OUT_OF_MEMORY) {
        say_problem(Problem::counters_overflow);
      }
      if (decoded != CUPTI_SUCCESS && decoded != CUPTI_ERROR_OUT_OF_MEMORY) return decoded;
      if (const CUptiResult result = say_samples()) return result;
      if (const CUptiResult result = clear()) return result;
      if (decode.decodeStopReason != CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL) break;
    }
    return CUPTI_SUCCESS;
  }

 private:
  template <class Parameters>
  Parameters about_us(Parameters parameters) const {
    parameters.pPmSamplingObject = sampler_;
    return parameters;
  }

  CUptiResult configure(uint64_t frequency) {
    auto set = about_us(TIMELOOM_PARAMETERS(CUpti_PmSampling_SetConfig_Params, triggerMode));
    set.configSize = counters_.configuration().size;
    set.pConfig = counters_.configuration().bytes;
    set.hardwareBufferSize = std::clamp<size_t>(frequency << 15, size_t{32} << 20, size_t{512} << 20);
    // The older chips can only count their system clock, which runs at about a cycle a nanosecond.
    const bool has_timer = !device_.chip.starts_with("TU") && device_.chip != "GA100";
    set.triggerMode = has_timer ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL
                                : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
    set.samplingInterval = second / frequency;
    if (const CUptiResult result = cupti.PmSamplingSetConfig(&set); result != CUPTI_ERROR_INVALID_PARAMETER) {
      return result;
    }
    // This struct has grown, and a library may insist on its own size.
    set.structSize = CUpti_PmSampling_SetConfig_Params_STRUCT_SIZE;
    return cupti.PmSamplingSetConfig(&set);
  }

  CUptiResult clear() {
    auto clear =
        about_us(TIMELOOM_PARAMETERS(CUpti_PmSampling_CounterDataImage_Initialize_Params, pCounterData));
    clear.counterDataSize = data_.size;
    clear.pCounterData = data_.bytes;
    return cupti.PmSamplingCounterDataImageInitialize(&clear);
  }

  // Samples are on CUPTI's default clock, the time of day. Should they prove not to be, the first that we see
  // is taken to be from one round ago.
  int64_t on_our_clock(int64_t time) {
    const int64_t now = read_clock(CLOCK_MONOTONIC);
    const int64_t of_day = read_clock(CLOCK_REALTIME);
    if (std::abs(time - of_day) < 60 * second) return time - of_day + now;
    if (guessed_offset_ == 0) guessed_offset_ = now - decode_interval_ms * (second / 1000) - time;
    return time + guessed_offset_;
  }

  CUptiResult say_samples() {
    auto count = TIMELOOM_PARAMETERS(CUpti_PmSampling_GetCounterDataInfo_Params, numCompletedSamples);
    count.pCounterDataImage = data_.bytes;
    count.counterDataImageSize = data_.size;
    if (const CUptiResult result = cupti.PmSamplingGetCounterDataInfo(&count)) return result;
    std::vector<double> values(names_.size());
    std::string lines;
    for (size_t i = 0; i < count.numCompletedSamples; ++i) {
      auto when =
          about_us(TIMELOOM_PARAMETERS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, endTimestamp));
      when.pCounterDataImage = data_.bytes;
      when.counterDataImageSize = data_.size;
      when.sampleIndex = i;
      if (const CUptiResult result = cupti.PmSamplingCounterDataGetSampleInfo(&when)) return result;
      // The first has no true start.
      if (when.endTimestamp - when.startTimestamp - 1 > 10 * second) continue;
      if (const CUptiResult result = counters_.evaluate(data_, i, values.data())) return result;
      lines += "sample\t" + std::to_string(device_.index) + "\t" +
               std::to_string(on_our_clock(static_cast<int64_t>(when.startTimestamp)));
      for (const double value : values) {
        std::array<char, 32> number{};
        std::snprintf(number.data(), number.size(), "\t%.5g", value);
        lines += number.data();
      }
      lines += '\n';
    }
    std::fputs(lines.c_str(), stdout);
    return CUPTI_SUCCESS;
  }

  Device device_;
  Chip chip_;
  std::vector<Metric> metrics_;
  std::vector<const char*> names_;
  CounterSet counters_;
  CUpti_PmSampling_Object* sampler_ = nullptr;
  Image data_;
  int64_t guessed_offset_ = 0;
};

}  // namespace

void check_counting(const Device& device) {
  const CUptiResult result = Sampler(device).enable();
  result == CUPTI_SUCCESS ? say({"counting"}) : say_refusal(result);
}

void sample(const std::vector<Device>& devices, uint64_t frequency) {
  std::vector<std::unique_ptr<Sampler>> samplers;
  for (const Device& device : devices) {
    auto sampler = std::make_unique<Sampler>(device);
    CUptiResult result = sampler->enable();
    if (result == CUPTI_SUCCESS) result = sampler->start(frequency);
    result == CUPTI_SUCCESS ? samplers.push_back(std::move(sampler)) : say_refusal(result);
  }
  if (!samplers.empty()) say({"counting"});
  for (bool is_last = false; !is_last && !samplers.empty();) {
    pollfd input = {STDIN_FILENO, POLLIN, 0};
    is_last = poll(&input, 1, decode_interval_ms) > 0;
    std::erase_if(samplers, [is_last](const auto& sampler) {
      if (is_last) sampler->stop();
      const CUptiResult result = sampler->drain();
      if (result != CUPTI_SUCCESS) say_refusal(result);
      if (result != CUPTI_SUCCESS && !is_last) sampler->stop();
      return result != CUPTI_SUCCESS;
    });
  }
}

}  // namespace timeloom::cuda
// NOLINTEND(bugprone-sizeof-expression)
#endif
