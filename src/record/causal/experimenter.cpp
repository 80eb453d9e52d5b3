#include "record/causal/experimenter.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/console.h"
#include "base/format.h"
#include "base/text.h"
#include "record/listener.h"
#include "record/random.h"
#include "trace/standard_types.h"

namespace timeloom::record {
namespace {

using trace::Nanos;
using wire::causal::Board;

constexpr Nanos millisecond = 1'000'000;
constexpr Nanos second = 1000 * millisecond;
constexpr uint64_t least_visits = 3;

Fd create_board() {
  rlimit limit{};
  const bool may_grow = getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= sizeof(Board);
  Fd file(memfd_create("timeloom-board", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || !may_grow || ftruncate(file.get(), sizeof(Board)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) {
    return {};
  }
  return file;
}

Board& board_in(const Mapping& mapping) {
  if (mapping.size() != sizeof(Board)) {
    throw Error(
        text("cannot have the {} MB of shared address space that experiments take. Raise `ulimit -f` and "
             "`ulimit -v`.",
             sizeof(Board) / 1'000'000 + 1));
  }
  return *reinterpret_cast<Board*>(mapping.data());
}

}  // namespace

Experimenter::Experimenter(Recording& recording)
    : recording_(recording),
      options_(*recording.options.causal),
      file_(create_board()),
      mapping_(file_),
      board_(board_in(mapping_)),
      code_(board_, recording.options),
      progress_(board_, options_),
      planner_(random_word()) {}

Experimenter::~Experimenter() { stop_delays(); }

void Experimenter::add_settings(wire::Settings& settings) const {
  const CpuOptions& cpu = recording_.options.cpu;
  settings.flags |= wire::Settings::run_experiments;
  if (!cpu.uses_timers) settings.flags |= wire::Settings::signal_by_events;
  settings.timer_period_ns = cpu.period_ns();
}

void Experimenter::admit(const Received& question) {
  admitted_at_ = recording_.clock.now();
  reply(question.connection, bytes_of(code_.add_process(question.sender)), file_);
}

Nanos Experimenter::virtual_now() const {
  return static_cast<Nanos>(wire::monotonic_ns() - static_cast<uint64_t>(board_.ledger.total.load()));
}

void Experimenter::stop_delays() {
  board_.experiment = 0;
  board_.ledger.floor = board_.ledger.total.load();
}

void Experimenter::begin_run() {
  ++runs_;
  last_step_ = phase_start_ = recording_.clock.now();
  board_.ledger.expires = recording_.clock.origin() + last_step_ + second;
  if (!times_runs_ || runs_ == 2) {
    // A double holds it, as in JSON.
    current_.series = random_word() >> 12 | 1;
    planner_.restart();
  }
  phase_ = Phase::waiting;
  at_phase_start_ = progress_.read(virtual_now());
  if (times_runs_) begin_experiment(last_step_);
}

Nanos Experimenter::step() {
  const Nanos now = recording_.clock.now();
  board_.ledger.expires = recording_.clock.origin() + now + second;
  // We were stopped, and the program either with us or went on with no pauses.
  if (now - std::exchange(last_step_, now) >= second && phase_ != Phase::settled) {
    stop_delays();
    phase_ = Phase::waiting;
    phase_start_ = now;
  }
  const bool had_misses = code_.answer_misses();
  progress_.adopt_functions(recording_.functions);
  check_devices();
  if (!times_runs_ && phase_ != Phase::settled) advance(now);
  // Until its code is described, a new process loses its samples.
  return had_misses || now - admitted_at_ < 10 * millisecond ? millisecond : second;
}

// Queues take a while to fill or drain after each change, so the start of an experiment does not count.
void Experimenter::advance(Nanos now) {
  const Nanos length = options_.length;
  if (now - phase_start_ < (phase_ == Phase::warming ? length / 3 : length)) return;
  Progress::Readings readings = progress_.read(virtual_now());
  if (progress_.visits_between(at_phase_start_, readings) < (phase_ == Phase::measuring ? least_visits : 1)) {
    return;
  }
  if (phase_ == Phase::measuring) end_experiment(progress_.measure(at_phase_start_, readings));
  at_phase_start_ = std::move(readings);
  phase_start_ = now;
  if (phase_ == Phase::warming) {
    phase_ = Phase::measuring;
  } else {
    begin_experiment(now);
  }
}

void Experimenter::begin_experiment(Nanos now) {
  stop_delays();
  const std::vector<CodeMap::Candidate> candidates = code_.candidates();
  phase_ = Phase::waiting;
  if (candidates.empty()) return;
  std::vector<std::string> names(candidates.size());
  std::ranges::transform(candidates, names.begin(),
                         [](const CodeMap::Candidate& one) { return one.unit.name; });
  if (options_.stops_when_settled && causal::Planner::is_settled(names, curves_)) {
    phase_ = Phase::settled;
    console::end_progress();
    const bool runs_on = !times_runs_ && !recording_.options.capture.duration;
    return console::notice(text("The ranking is settled after {}.{}", count_of(trials_, "experiment"),
                                runs_on ? " The program runs on with no pauses, and Ctrl-C ends it." : ""));
  }
  const std::optional<causal::Choice> choice = planner_.next(names, curves_, times_runs_ ? 1 : 4);
  current_.unit = choice ? candidates[choice->candidate].unit : trace::CodeUnit();
  current_.speedup = choice ? choice->speedup : 0;
  current_.time.start = now;
  if (choice) board_.experiment = candidates[choice->candidate].id << 8 | choice->speedup;
  phase_ = times_runs_ ? Phase::timing_run : Phase::warming;
  virtual_start_ = virtual_now();

  const std::optional<Nanos> duration = recording_.options.capture.duration;
  const uint64_t hoped_for =
      std::max(3 * causal::least_experiments * names.size(), trials_ + trials_ / 10 + 1);
  const auto [done, total] = times_runs_ ? std::pair(runs_, options_.runs)
                             : duration  ? std::pair<uint64_t, uint64_t>(now, *duration)
                                         : std::pair(trials_, hoped_for);
  console::progress(text("Experiment {} on {}", trials_ + 1, count_of(names.size(), "candidate")), done,
                    total);
}

void Experimenter::end_experiment(std::vector<trace::Experiment> measured) {
  for (trace::Experiment& one : measured) {
    one.unit = current_.unit;
    one.speedup = current_.speedup;
    one.series = current_.series;
    one.sample_time = board_.ledger.quantum;
    one.time = {current_.time.start, recording_.clock.now()};
    write_experiment(recording_.writer, recording_.host, done_.emplace_back(std::move(one)));
  }
  recording_.writer.flush();
  trials_ += current_.speedup > 0 ? 1 : 0;
  // So that the time for this grows no faster than the run.
  if (done_.size() <= curves_are_of_ + curves_are_of_ / 500) return;
  curves_are_of_ = done_.size();
  curves_ = causal::curves_of(causal::trials_of(done_, causal::measures_of(done_).at(0)));
}

bool Experimenter::end_run(int status) {
  if (phase_ == Phase::timing_run && status == 0) {
    end_experiment(
        {{.progress = trace::whole_runs, .visits = 1, .measured = virtual_now() - virtual_start_}});
  }
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  const bool has_crashed =
      signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL || signal == SIGFPE;
  if (has_crashed && board_.experiment != 0) {
    recording_.report(
        {"crash_in_experiment",
         text("The program crashed in an experiment on {}. The {} before it are kept. Pauses "
              "change the order of threads, so look for a race or a timeout, as with -fsanitize=thread.",
              current_.unit.name, count_of(trials_, "experiment")),
         trace::causal_source});
  } else if (status != 0 && runs_ < options_.runs) {
    recording_.report(
        {"run_failed",
         text("Run {} of {} failed, so it is the last. The program must exit with 0 to be run again.", runs_,
              options_.runs),
         trace::causal_source});
  }
  stop_delays();
  code_.forget_processes();
  const bool has_progress = progress_.visits_between({}, progress_.read(0)) > 0;
  // The first run, which found the candidates and warmed the caches, is not timed.
  times_runs_ |= runs_ == 1 && options_.runs > 1 && !options_.names_points() && !has_progress;
  const bool is_hopeless =
      (code_.candidates().empty() && code_.has_seen_enough()) || (!times_runs_ && !has_progress);
  return status == 0 && runs_ < options_.runs && phase_ != Phase::settled && !is_hopeless;
}

void Experimenter::check_devices() {
  if (has_devices_ || !recording_.summary || !recording_.summary->has_had(trace::is_device_work)) return;
  has_devices_ = true;
  recording_.report_now(
      {"device_not_paused",
       "The program has work in flight on a device, which cannot be paused. Host code that runs beside that "
       "work may seem to gain, and would not. Record it with `timeloom profile`, and ask `timeloom whatif`.",
       trace::causal_source});
}

void Experimenter::finish() {
  stop_delays();
  console::end_progress();
  check_devices();
  const auto report = [this](const char* name, const std::string& message) {
    recording_.report({name, message, trace::causal_source});
  };
  const std::vector<std::string> complaints =
      times_runs_ ? std::vector<std::string>() : progress_.complaints();
  for (const std::string& complaint : complaints) report("no_progress", complaint);
  const size_t candidates = code_.candidates().size();
  if (candidates == 0) return report("nothing_in_scope", code_.why_none());
  if (!complaints.empty() ||
      std::ranges::any_of(curves_, [](const causal::Curve& curve) { return curve.gain.has_value(); })) {
    return;
  }
  const uint64_t needed = causal::least_experiments * candidates * 3 / 2 + 2;
  report("too_few_experiments",
         text("The run was too short for an answer: it had {}, and its {} would take {}. {}",
              count_of(trials_, "experiment"), count_of(candidates, "candidate"),
              causal::least_experiments * candidates,
              times_runs_ ? text("Use --runs={}, or narrow the scope.", needed)
                          : text("Each lasts {} and {} visits of the point. Let it run longer, add --runs, "
                                 "or name a point that is reached more often.",
                                 readable_time(options_.length * 4 / 3), least_visits + 1)));
}

}  // namespace timeloom::record
