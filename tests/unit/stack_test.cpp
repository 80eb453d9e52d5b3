// The unwinder against libdw on the same samples, and what it depends on.
#include <elfutils/libdwfl.h>
#include <gtest/gtest.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <regex>

#include "base/bytes.h"
#include "probe/core/registers.h"
#include "record/cpu/address_space.h"
#include "record/cpu/counters.h"
#include "record/cpu/python_stacks.h"
#include "record/proc.h"
#include "symbols/unwinder.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the loader's
extern "C" void* __libc_stack_end;

namespace timeloom::record {
namespace {

struct Taken {
  wire::cpu::Registers registers{};
  size_t size = 0;
  std::array<uint64_t, 8192> words{};

  std::string_view stack() const { return {reinterpret_cast<const char*>(words.data()), size * 8}; }
};

std::vector<Taken> taken;
std::atomic<size_t> taken_count = 0;

__attribute__((no_sanitize("address"))) void take_sample(int /*number*/, siginfo_t* /*info*/, void* context) {
  if (taken_count == taken.size()) return;
  Taken& sample = taken[taken_count];
  sample.registers = probe::registers_of(*static_cast<ucontext_t*>(context));
  const auto* from = reinterpret_cast<const volatile uint64_t*>(sample.registers[probe::stack_pointer]);
  for (; from <= __libc_stack_end && sample.size < sample.words.size(); ++from) {
    sample.words[sample.size++] = *from;
  }
  ++taken_count;
}

// It passes through this program, the C and C++ libraries and their PLTs, the vDSO, and a signal's frame.
void work_in_many_places(int /*number*/) {
  std::vector<std::string> words(200);
  for (std::string& word : words) word = std::to_string(wire::monotonic_ns() * 7919 % 10007);
  std::ranges::sort(words);
  for (const std::string& word : words) std::regex_match(word, std::regex("(1|2|3)+[0-9]*"));
}

void take_samples(size_t count) {
  taken = std::vector<Taken>(count);
  taken_count = 0;
  struct sigaction action{};
  action.sa_sigaction = take_sample;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGALRM, &action, nullptr);
  std::signal(SIGUSR1, work_in_many_places);
  itimerval timer = {{0, 300}, {0, 300}};
  setitimer(ITIMER_REAL, &timer, nullptr);
  for (int round = 0; taken_count < count; ++round) {
    round % 2 == 0 ? work_in_many_places(0) : void(raise(SIGUSR1));
  }
  timer = {};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

class OwnProcess : public symbols::Target {
 public:
  OwnProcess() {
    space_.set_all(read_file("/proc/self/maps").value_or(""), 0);
    memory_.look_at(getpid());
  }

  std::optional<symbols::Rule> rule_at(uint64_t address) override {
    Region* region = space_.find(address, 0);
    if (region == nullptr) return std::nullopt;
    if (Observations out; !region->module) modules_.resolve(*region, getpid(), memory_, out);
    std::optional<symbols::UnwindTable>& rules = region->module->rules;
    return rules ? rules->rule_at(address - region->bias) : symbols::Rule();
  }
  std::optional<uint64_t> read_now(uint64_t /*address*/) override { return std::nullopt; }

 private:
  AddressSpace space_;
  RemoteMemory memory_;
  Modules modules_{wall_clock_ns()};
};

class Libdw {
 public:
  Libdw() {
    static const Dwfl_Callbacks finders = {dwfl_linux_proc_find_elf, [](auto...) { return -1; }};
    static const Dwfl_Thread_Callbacks thread = {
        [](Dwfl*, void* self, void** argument) {
          return std::exchange(*argument, self) == nullptr ? getpid() : 0;
        },
        nullptr,
        [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* self) {
          const Taken& sample = *static_cast<Libdw*>(self)->sample_;
          const uint64_t place = (address - sample.registers[probe::stack_pointer]) / 8;
          *word = place < sample.size ? sample.words[place] : 0;
          return place < sample.size;
        },
        [](Dwfl_Thread* of, void* self) {
          return dwfl_thread_state_registers(of, 0, 17, static_cast<Libdw*>(self)->sample_->registers.data());
        }};
    session_.reset(dwfl_begin(&finders));
    dwfl_linux_proc_report(session_.get(), getpid());
    dwfl_report_end(session_.get(), nullptr, nullptr);
    dwfl_attach_state(session_.get(), nullptr, getpid(), &thread, this);
  }

  // Nothing if it does not get to the end.
  std::optional<std::vector<uint64_t>> unwind(const Taken& sample) {
    sample_ = &sample;
    std::vector<uint64_t> addresses;
    const auto add = [](Dwfl_Frame* frame, void* list) -> int {
      Dwarf_Addr address = 0;
      dwfl_frame_pc(frame, &address, nullptr);
      static_cast<std::vector<uint64_t>*>(list)->push_back(address);
      return DWARF_CB_OK;
    };
    return dwfl_getthread_frames(session_.get(), getpid(), add, &addresses) == 0 ? std::optional(addresses)
                                                                                 : std::nullopt;
  }

 private:
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{nullptr, dwfl_end};
  const Taken* sample_ = nullptr;
};

TEST(Unwinder, AgreesWithLibdwOnTheSameSamples) {
  if constexpr (!symbols::Registers::reads_tables) GTEST_SKIP() << "stacks follow frame pointers on this CPU";
  take_samples(600);
  OwnProcess process;
  Libdw oracle;
  std::vector<symbols::NativeFrame> frames;
  size_t compared = 0;
  size_t whole = 0;
  for (const Taken& sample : taken) {
    const bool is_whole = symbols::unwind({sample.registers}, sample.stack(), process, frames);
    whole += is_whole ? 1 : 0;
    const std::optional<std::vector<uint64_t>> theirs = oracle.unwind(sample);
    // It also says that it got to the end where it only lost its way.
    if (!theirs || theirs->size() < 8) continue;
    ++compared;
    ASSERT_TRUE(is_whole && frames.size() == theirs->size()) << frames.size() << " and " << theirs->size();
    for (size_t i = 0; i < frames.size(); ++i) ASSERT_LE((*theirs)[i] - frames[i].address, 1U) << i;
  }
  EXPECT_GT(compared, taken.size() * 8 / 10);
  EXPECT_GE(whole, taken.size() * 99 / 100);

  std::mt19937_64 random(1);
  for (Taken& sample : taken) {
    for (int i = 0; i < 50; ++i) sample.words[random() % sample.size] = sample.words[random() % sample.size];
    sample.registers[random() % 17] = sample.words[random() % sample.size];
    sample.size = random() % sample.size;
    symbols::unwind({sample.registers}, sample.stack(), process, frames);
    ASSERT_TRUE(!frames.empty() && frames.size() <= symbols::max_frames);
  }
}

class WithoutTables : public symbols::Target {
  std::optional<symbols::Rule> rule_at(uint64_t /*address*/) override { return symbols::Rule(); }
  std::optional<uint64_t> read_now(uint64_t /*address*/) override { return std::nullopt; }
};

// Asking for its frame gives a function a frame pointer. `callers` has where each call returns to.
template <int depth>
__attribute__((noinline, no_sanitize("address"))) void descend(const char* top,
                                                               std::vector<uint64_t>& callers,
                                                               Taken& sample) {
  callers.push_back(reinterpret_cast<uint64_t>(__builtin_return_address(0)));
  const char* frame = static_cast<const char*>(__builtin_frame_address(0));
  if constexpr (depth > 0) {
    descend<depth - 1>(top != nullptr ? top : frame + 16, callers, sample);
  } else {
    probe::read_registers(sample.registers);
    const auto* from = reinterpret_cast<const volatile uint64_t*>(sample.registers[probe::stack_pointer]);
    for (; from < static_cast<const void*>(top); ++from) sample.words[sample.size++] = *from;
  }
  __asm__ volatile("" : : "r"(frame));
}

TEST(Unwinder, FollowsTheFramePointersOfThisCpu) {
  std::vector<uint64_t> callers;
  const auto sample = std::make_unique<Taken>();
  descend<5>(nullptr, callers, *sample);
  WithoutTables process;
  std::vector<symbols::NativeFrame> frames;
  symbols::unwind({sample->registers}, sample->stack(), process, frames);
  ASSERT_EQ(frames.size(), callers.size() + 1);
  for (size_t i = 1; i < frames.size(); ++i) {
    EXPECT_EQ(frames[i].address + 1, callers[callers.size() - i]) << i;
  }
}

TEST(AddressSpace, FindsWhatWasThereAtTheTime) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    std::mt19937_64 random(seed);
    AddressSpace space;
    // For each time, the inode at each page. It is 0 where nothing has been mapped.
    std::vector<std::array<uint64_t, 40>> history(1);
    for (uint64_t time = 1; time < 30; ++time) {
      const uint64_t start = random() % 32;
      const uint64_t end = start + 1 + random() % 8;
      auto pages = history.back();
      if (random() % 10 == 0) {
        pages = {};
        space.start_anew(static_cast<trace::Nanos>(time));
      }
      std::fill(&pages[start], &pages[end - 1] + 1, time);
      history.push_back(pages);
      space.add({start << 12, end << 12, 0, time, "/file", static_cast<trace::Nanos>(time)});
    }
    for (size_t time = 0; time < history.size(); ++time) {
      for (uint64_t page = 0; page < 40; ++page) {
        if (history[time][page] == 0) continue;
        const Region* found = space.find(page << 12 | 5, static_cast<trace::Nanos>(time));
        ASSERT_EQ(found != nullptr ? found->inode : 0, history[time][page]) << seed;
      }
    }
  }
}

TEST(JitMap, ReadsInAnyPiecesAndTheLatestLineWins) {
  const std::string file =
      "\xef\xbb\xbf"
      "1000 100 old one\r\n\nnot a line\n0x1040 0x10 LazyCompile:*f a.js:1\n2000\t8\tg\nffffffffffffffff 9 "
      "wraps\n3000 8\n4000 8 cut";
  for (size_t size = 3; size <= file.size(); ++size) {
    symbols::JitMap map;
    for (size_t at = 0; at < file.size(); at += size) map.append(std::string_view(file).substr(at, size));
    const auto name = [&map](uint64_t address) {
      return map.find(address) != nullptr ? *map.find(address) : "";
    };
    ASSERT_EQ(name(0x104f) + name(0x2007), "LazyCompile:*f a.js:1g");
    ASSERT_EQ(name(0x1000) + name(0x1050) + name(0x2008) + name(0x3000) + name(0x4000) + name(3), "");
  }
}

TEST(FunctionName, DropsWhatOnlyTheCompilerCaresAbout) {
  EXPECT_EQ(symbols::function_name("_ZN2at6native3addERKi.isra.0.cold"), "at::native::add");
  EXPECT_EQ(symbols::function_name("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
  EXPECT_EQ(symbols::function_name("memcpy@@GLIBC_2.14"), "memcpy");
  EXPECT_EQ(symbols::function_name("runtime.main"), "runtime.main");
}

TEST(PythonEntries, OfAnyBytesGiveSomeStack) {
  std::mt19937_64 random(2);
  Locations locations;
  for (int i = 0; i < 5000; ++i) {
    std::string bytes(random() % 200, '\0');
    for (char& byte : bytes) byte = random() % 8 == 0 ? static_cast<char>(random() % 20) : '\0';
    const PythonStack stack = parse_python_stack(bytes, locations);
    for (const PythonStack::Call& call : stack.calls) ASSERT_LE(call.end, stack.frames.size());
  }
}

TEST(Counters, AreScaledByTheirTurnsOnTheHardware) {
  EXPECT_EQ(count_between({100, 10, 10}, {400, 20, 20}), 300);
  EXPECT_EQ(count_between({100, 1000, 900}, {400, 2000, 1150}), 1200);
  EXPECT_EQ(count_between({100, 1000, 900}, {100, 2000, 900}), std::nullopt);
  EXPECT_EQ(count_between({}, {}), std::nullopt);
}

}  // namespace
}  // namespace timeloom::record
