// What the stand-ins share: their options, and a device's clock that is nothing like the host's.
//
// STAND_IN is a list such as "drift=0.01,bits=30". Each time that is given to work is also written, as the
// host's clock had it, to the file `truth`. A breach of the API's rules goes to the file `breaches`.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>

namespace stand_in {

inline double option(const std::string& name, double otherwise = 0) {
  const char* given = std::getenv("STAND_IN");
  const std::string all = std::string(",") + (given != nullptr ? given : "");
  const size_t at = all.find("," + name + "=");
  return at != std::string::npos ? std::strtod(all.c_str() + at + name.size() + 2, nullptr) : otherwise;
}

inline int64_t host_now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

inline void append_line(const char* path, const std::string& line) {
  if (FILE* file = std::fopen(path, "a")) {
    std::fprintf(file, "%s\n", line.c_str());
    std::fclose(file);
  }
}

inline void expect(bool is_so, const char* rule) {
  if (!is_so) append_line("breaches", rule);
}

inline uint64_t ticks_at(int64_t host) {
  static const int64_t origin = host;
  static const double rate = (1 + option("drift")) / option("period", 1);
  static const auto bits = static_cast<int>(option("bits", 64));
  const uint64_t ticks =
      987'654'321'000'000 + static_cast<uint64_t>(std::llround(static_cast<double>(host - origin) * rate));
  return bits < 64 ? ticks & ((uint64_t{1} << bits) - 1) : ticks;
}

// With nonsense=N, the Nth is ten minutes off.
inline uint64_t time_of_work(int64_t host) {
  static const bool keeps_truth = option("truth") != 0;
  static const auto nonsense = static_cast<long>(option("nonsense"));
  static long count = 0;
  if (keeps_truth) append_line("truth", std::to_string(host));
  return ticks_at(++count == nonsense ? host + 600'000'000'000 : host);
}

// It takes more arguments than fit in registers.
inline double sum_of_the_future(void* /*unused*/, int a, int b, int c, int d, int e, int f, int g, double h) {
  return a + b + c + d + e + f + g + h;
}

}  // namespace stand_in
