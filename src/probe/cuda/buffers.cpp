#include "probe/cuda/buffers.h"

#include "probe/cuda/activities.h"

namespace timeloom::cuda {
namespace {

namespace raw = probe::raw;

// The least that CUPTI advises. An unfinished kernel holds back its whole buffer, so larger is worse.
constexpr size_t buffer_size = size_t{1} << 20;
constexpr size_t kept_spares = 8;
// From here on, a thread that wants another first waits for the one that is being read.
constexpr size_t loans_before_waiting = 16;

struct Loan {
  uint8_t* buffer;
  uint64_t since;
};

struct Pool {
  std::atomic<uint32_t> turn = 0;
  std::array<Loan, 512> loans{};
  std::atomic<size_t> loan_count = 0;
  std::array<uint8_t*, kept_spares> spares{};
  size_t spare_count = 0;
  std::atomic<uint32_t> being_read = 0;
};

constinit Pool pool;
// No buffer at all can crash CUPTI, so it gets this one, whose records are thrown away.
alignas(8) std::array<uint8_t, buffer_size> scratch;

// Reading is slow only while the ring is full. The wait is bounded, since CUPTI may hold a lock meanwhile.
void wait_for_reader() {
  for (int naps = 0; naps < 2000 && pool.loan_count >= loans_before_waiting && pool.being_read > 0; ++naps) {
    raw::sleep_ns(200'000);
  }
}

uint8_t* lend() {
  wait_for_reader();
  const raw::Turn turn(pool.turn);
  if (pool.loan_count == pool.loans.size()) return nullptr;
  uint8_t* buffer = pool.spare_count > 0 ? pool.spares[--pool.spare_count]
                                         : reinterpret_cast<uint8_t*>(raw::map_private(buffer_size));
  if (buffer != nullptr) pool.loans[pool.loan_count++] = {buffer, wire::monotonic_ns()};
  return buffer;
}

void end_loan(uint8_t* buffer) {
  const raw::Turn turn(pool.turn);
  for (size_t i = 0; i < pool.loan_count; ++i) {
    if (pool.loans[i].buffer != buffer) continue;
    pool.loans[i] = pool.loans[--pool.loan_count];
    if (pool.spare_count == kept_spares) return raw::unmap(buffer, buffer_size);
    pool.spares[pool.spare_count++] = buffer;
    return;
  }
}

}  // namespace

void lend_buffer(uint8_t** buffer, size_t* size, size_t* max_records) {
  const probe::KeepErrno keep;
  uint8_t* lent = tracer.is_forked ? nullptr : lend();
  *buffer = lent != nullptr ? lent : scratch.data();
  *size = buffer_size;
  *max_records = 0;
}

void take_buffer_back(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                      size_t used) {
  if (tracer.is_forked || buffer == nullptr) return;
  const probe::KeepErrno keep;
  if (buffer == scratch.data()) return probe::count_loss(wire::Loss::gpu_buffer_discarded);
  ++pool.being_read;
  if (used > 0 && probe::is_recording()) read_activities(buffer, used);
  end_loan(buffer);
  --pool.being_read;
}

uint64_t oldest_loan() {
  const raw::Turn turn(pool.turn);
  uint64_t oldest = UINT64_MAX;
  for (size_t i = 0; i < pool.loan_count; ++i) oldest = std::min(oldest, pool.loans[i].since);
  return oldest;
}

}  // namespace timeloom::cuda
