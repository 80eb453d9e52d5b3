// Hooks for locks, conditions, barriers, semaphores and joins.
//
// A lock is tried first, and timed only if that fails. An unlock or a signal is recorded only if a thread
// was waiting, and then always, since it is the cause at the other end of that wait.
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

#include "probe/core/calls.h"
#include "probe/osrt/waiters.h"

namespace timeloom::probe {
namespace {

using wire::CallType;

constinit Waiters waiters;

__attribute__((constructor)) void on_load() {
  pthread_atfork(nullptr, nullptr, [] { waiters.clear(); });
}

uint64_t word(const volatile void* address) { return reinterpret_cast<uintptr_t>(address); }

// Semaphores return -1 and set errno. The others return the error.
uint64_t error_of(int result) { return static_cast<uint64_t>(result == -1 ? errno : result); }

// glibc's own record of waiters. It also knows those in other processes, and those that a condition wait
// puts back in line for its mutex.
bool libc_has_waiter(const pthread_mutex_t* mutex) {
  const int state = __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED);
  return state == 2 || state < 0;
}
bool libc_has_waiter(const sem_t* semaphore) {
  return __atomic_load_n(&semaphore->__align, __ATOMIC_RELAXED) >> 32 != 0;
}
bool libc_has_waiter(const void* /*unused*/) { return false; }

// A call that glibc would refuse, even with the lock free, must not succeed by our trying first.
bool is_valid_deadline() { return true; }
bool is_valid_deadline(const timespec* deadline) {
  return deadline != nullptr && deadline->tv_nsec >= 0 && deadline->tv_nsec < 1'000'000'000;
}
bool is_valid_deadline(clockid_t clock, const timespec* deadline) {
  return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && is_valid_deadline(deadline);
}

template <class Next, class Object, class... Rest>
__attribute__((noinline)) int traced_wait(CallSite& site, Next& next, Object* object, Rest... rest) {
  TimedCall call;
  call.begin(site, word(object));
  waiters.arrive(object);
  const int result = next(object, rest...);
  waiters.leave(object);
  call.end({word(object), error_of(result)}, settings.osrt_threshold);
  return result;
}

template <class Try, class Next, class Lock, class... Deadline>
int traced_lock(CallSite& site, const Try& try_lock, Next& next, Lock* lock, Deadline... deadline) {
  if (!traces_osrt()) return next(lock, deadline...);
  if (is_valid_deadline(deadline...)) {
    const int result = try_lock(lock);
    if (result != EBUSY) [[likely]] {
      return result;
    }
  }
  return traced_wait(site, next, lock, deadline...);
}

int try_spin(void* lock) { return pthread_spin_trylock(static_cast<pthread_spinlock_t*>(lock)); }

// glibc's C11 mutexes and conditions are those of Pthreads, with other result codes.
int try_c11(pthread_mutex_t* mutex) {
  const int result = mtx_trylock(reinterpret_cast<mtx_t*>(mutex));
  return result == thrd_busy ? EBUSY : result;
}

int try_semaphore(sem_t* semaphore) {
  // sem_wait is a cancellation point even when it need not wait.
  pthread_testcancel();
  const KeepErrno keep;
  return sem_trywait(semaphore) == 0 ? 0 : EBUSY;
}

template <class Next, class Object>
__attribute__((noinline)) int release_to_waiter(CallSite& site, Next& next, Object* object) {
  TimedCall call;
  call.begin(site, word(object));
  const int result = next(object);
  call.end({word(object), error_of(result)});
  return result;
}

// Another thread may destroy the object as soon as it is released, so it is not read after that.
template <class Next, class Object>
int traced_release(CallSite& site, Next& next, Object* object) {
  if (!traces_osrt()) return next(object);
  const Waiters::Snapshot before = waiters.look(object);
  if (Waiters::has_waiter(object, before) || libc_has_waiter(object)) [[unlikely]] {
    return release_to_waiter(site, next, object);
  }
  const int result = next(object);
  if (waiters.had_arrival(object, before)) [[unlikely]] {
    write_brief_call(site, {word(object), error_of(result)});
  }
  return result;
}

template <class Next, class... Deadline>
int traced_condition_wait(CallSite& site, Next& next, pthread_cond_t* condition, pthread_mutex_t* mutex,
                          Deadline... deadline) {
  if (!traces_osrt()) return next(condition, mutex, deadline...);
  // The wait is also an unlock.
  const bool hands_over = Waiters::has_waiter(mutex, waiters.look(mutex)) || libc_has_waiter(mutex);
  TimedCall call;
  call.begin(site, word(condition));
  waiters.arrive(condition);
  const int result = next(condition, mutex, deadline...);
  waiters.leave(condition);
  call.end({word(condition), error_of(result), word(mutex)}, hands_over ? 0 : settings.osrt_threshold);
  return result;
}

// For calls that are an end of a link however short they are.
template <class Next, class... Arguments>
int traced_always(CallSite& site, uint64_t object, Next& next, Arguments... arguments) {
  TimedCall call;
  if (traces_osrt()) call.begin(site, object);
  const int result = next(arguments...);
  call.end({object, static_cast<uint64_t>(std::max(result, 0))});
  return result;
}

using Mutex = pthread_mutex_t*;
using RwLock = pthread_rwlock_t*;
using Condition = pthread_cond_t*;
using Time = const timespec*;

}  // namespace

// `body` may use `site`, `next` and the parameters.
// NOLINTBEGIN(bugprone-macro-parentheses): the parameters are part of a type
#define TIMELOOM_TRACE_WITH(HOOK, name, type, parameters, body) \
  HOOK(int, name, parameters) {                                 \
    static constinit Next<int parameters> next{#name};          \
    static constinit CallSite site{#name, CallType::type};      \
    return body;                                                \
  }                                                             \
  static_assert(true)
// NOLINTEND(bugprone-macro-parentheses)
#define TRACE(...) TIMELOOM_TRACE_WITH(TIMELOOM_HOOK, __VA_ARGS__)
// These came in `version`, and got a second one when libpthread joined libc.
#define TRACE_NEWER(version, name, ...)                        \
  TIMELOOM_TRACE_WITH(TIMELOOM_NEWER_HOOK, name, __VA_ARGS__); \
  TIMELOOM_NEWER_VERSION(name, version);                       \
  TIMELOOM_NEWER_VERSION(name, "GLIBC_2.34")

TRACE(pthread_mutex_lock, os_lock, (Mutex m), traced_lock(site, pthread_mutex_trylock, next, m));
TRACE(pthread_mutex_timedlock, os_lock, (Mutex m, Time t),
      traced_lock(site, pthread_mutex_trylock, next, m, t));
TRACE_NEWER("GLIBC_2.30", pthread_mutex_clocklock, os_lock, (Mutex m, clockid_t c, Time t),
            traced_lock(site, pthread_mutex_trylock, next, m, c, t));
TRACE(pthread_mutex_unlock, os_release, (Mutex m), traced_release(site, next, m));

TRACE(pthread_rwlock_rdlock, os_lock, (RwLock l), traced_lock(site, pthread_rwlock_tryrdlock, next, l));
TRACE(pthread_rwlock_wrlock, os_lock, (RwLock l), traced_lock(site, pthread_rwlock_trywrlock, next, l));
TRACE(pthread_rwlock_timedrdlock, os_lock, (RwLock l, Time t),
      traced_lock(site, pthread_rwlock_tryrdlock, next, l, t));
TRACE(pthread_rwlock_timedwrlock, os_lock, (RwLock l, Time t),
      traced_lock(site, pthread_rwlock_trywrlock, next, l, t));
TRACE_NEWER("GLIBC_2.30", pthread_rwlock_clockrdlock, os_lock, (RwLock l, clockid_t c, Time t),
            traced_lock(site, pthread_rwlock_tryrdlock, next, l, c, t));
TRACE_NEWER("GLIBC_2.30", pthread_rwlock_clockwrlock, os_lock, (RwLock l, clockid_t c, Time t),
            traced_lock(site, pthread_rwlock_trywrlock, next, l, c, t));
TRACE(pthread_rwlock_unlock, os_release, (RwLock l), traced_release(site, next, l));

TRACE(pthread_spin_lock, os_lock, (void* l), traced_lock(site, try_spin, next, l));
TRACE(pthread_spin_unlock, os_release, (void* l), traced_release(site, next, l));

TRACE(sem_wait, os_sync_wait, (sem_t * s), traced_lock(site, try_semaphore, next, s));
TRACE(sem_timedwait, os_sync_wait, (sem_t * s, Time t), traced_lock(site, try_semaphore, next, s, t));
TRACE_NEWER("GLIBC_2.30", sem_clockwait, os_sync_wait, (sem_t * s, clockid_t c, Time t),
            traced_lock(site, try_semaphore, next, s, c, t));
TRACE(sem_post, os_release, (sem_t * s), traced_release(site, next, s));

TRACE(pthread_cond_wait, os_condition_wait, (Condition v, Mutex m), traced_condition_wait(site, next, v, m));
TRACE(pthread_cond_timedwait, os_condition_wait, (Condition v, Mutex m, Time t),
      traced_condition_wait(site, next, v, m, t));
TRACE_NEWER("GLIBC_2.30", pthread_cond_clockwait, os_condition_wait,
            (Condition v, Mutex m, clockid_t c, Time t), traced_condition_wait(site, next, v, m, c, t));
TRACE(pthread_cond_signal, os_release, (Condition v), traced_release(site, next, v));
TRACE(pthread_cond_broadcast, os_release, (Condition v), traced_release(site, next, v));

TRACE(pthread_barrier_wait, os_barrier, (pthread_barrier_t * b), traced_always(site, word(b), next, b));

TRACE(pthread_join, os_thread_join, (pthread_t p, void** r), traced_always(site, p, next, p, r));
TRACE(pthread_timedjoin_np, os_thread_join, (pthread_t p, void** r, Time t),
      traced_always(site, p, next, p, r, t));
TRACE_NEWER("GLIBC_2.31", pthread_clockjoin_np, os_thread_join, (pthread_t p, void** r, clockid_t c, Time t),
            traced_always(site, p, next, p, r, c, t));

TRACE(mtx_lock, os_lock, (Mutex m), traced_lock(site, try_c11, next, m));
TRACE(mtx_timedlock, os_lock, (Mutex m, Time t), traced_lock(site, try_c11, next, m, t));
TRACE(mtx_unlock, os_release, (Mutex m), traced_release(site, next, m));
TRACE(cnd_wait, os_condition_wait, (Condition v, Mutex m), traced_condition_wait(site, next, v, m));
TRACE(cnd_timedwait, os_condition_wait, (Condition v, Mutex m, Time t),
      traced_condition_wait(site, next, v, m, t));
TRACE(cnd_signal, os_release, (Condition v), traced_release(site, next, v));
TRACE(cnd_broadcast, os_release, (Condition v), traced_release(site, next, v));
TRACE(thrd_join, os_thread_join, (pthread_t p, int* r), traced_always(site, p, next, p, r));

}  // namespace timeloom::probe
