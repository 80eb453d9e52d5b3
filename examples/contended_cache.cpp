// Four workers serve requests through a shared cache. On a miss, a worker fetches the value while it still
// holds the cache's lock, so the other three stand idle. With --fixed it lets go of the lock first.
#include <pthread.h>
#include <timeloom/annotate.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int worker_count = 4;
constexpr int request_count = 400;

// Stands for a disk or a database.
int fetch(int key) {
  TIMELOOM_SCOPE("fetch");
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return key * 7919;
}

class Cache {
 public:
  explicit Cache(bool unlocks_for_fetch) : unlocks_for_fetch_(unlocks_for_fetch) {}

  int get(int key) {
    std::unique_lock lock(mutex_, std::defer_lock);
    {
      TIMELOOM_SCOPE("wait for the cache");
      lock.lock();
    }
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    if (unlocks_for_fetch_) lock.unlock();
    const int value = fetch(key);
    if (unlocks_for_fetch_) lock.lock();
    values_[key] = value;
    TIMELOOM_COUNTER("cached values", values_.size());
    return value;
  }

 private:
  bool unlocks_for_fetch_;
  std::mutex mutex_;
  std::map<int, int> values_;
};

unsigned render(int value) {
  TIMELOOM_SCOPE("render");
  auto state = static_cast<unsigned>(value);
  for (int i = 0; i < 100'000; ++i) state = (state ^ (state >> 15)) * 2654435761U + 1;
  return state;
}

}  // namespace

int main(int argc, char** argv) {
  Cache cache(argc > 1 && std::string(argv[1]) == "--fixed");
  std::atomic<int> next_request = 0;
  std::atomic<unsigned> checksum = 0;
  const auto start = std::chrono::steady_clock::now();

  std::vector<std::thread> workers(worker_count);
  for (int number = 0; std::thread & worker : workers) {
    worker = std::thread([&, name = "worker " + std::to_string(number++)] {
      pthread_setname_np(pthread_self(), name.c_str());
      for (int request = 0; (request = next_request++) < request_count;) {
        TIMELOOM_SCOPE("request");
        checksum += render(cache.get(request * 7 % 300));
        TIMELOOM_PROGRESS("request served");
      }
    });
  }
  for (std::thread& worker : workers) worker.join();

  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  std::printf("Served %d requests in %.0f ms (checksum %u).\n", request_count, taken.count(),
              checksum.load());
}
