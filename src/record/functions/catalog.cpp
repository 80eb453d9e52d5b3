#include "record/functions/catalog.h"

#include <sys/stat.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/bytes.h"
#include "base/format.h"
#include "base/text.h"
#include "record/functions/planner.h"
#include "record/listener.h"
#include "record/proc.h"
#include "trace/standard_types.h"
#include "trace/writer.h"

namespace timeloom::record {
namespace {

// The name of an overload has its parameters, which most patterns do not see.
bool is_for_any(const Expression& pattern, const std::deque<std::string>& names) {
  return std::ranges::any_of(names, [&pattern](const std::string& name) {
    const std::string bare = instrument::without_abi_tags(name);
    for (size_t end = 0; (end = bare.find('(', end + 1)) != std::string::npos;) {
      if (pattern.is_in(bare.substr(0, end))) return true;
    }
    return pattern.is_in(name) || pattern.is_in(bare);
  });
}

}  // namespace

class FunctionCatalog::Worker {
 public:
  explicit Worker(const Options& given) : options(given) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    {
      const std::scoped_lock lock(mutex);
      must_stop_ = true;
    }
    wake_.notify_one();
    if (thread_.joinable()) thread_.join();
  }

  void add(Received question) {
    const std::scoped_lock lock(mutex);
    if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
    questions_.push_back(std::move(question));
    wake_.notify_one();
  }

  const Options& options;
  // It guards all that follows. A plan's manifest never changes once the plan is listed.
  mutable std::mutex mutex;
  std::deque<std::string> names = {""};
  std::vector<std::unique_ptr<ModulePlan>> plans;
  std::map<uint64_t, const ModulePlan*> by_inode;
  std::vector<trace::Diagnostic> news;
  std::vector<std::string> searched;
  bool has_matches = false;
  std::atomic<bool> has_stubs = false;
  std::atomic<size_t> name_count = 1;

 private:
  void run() {
    for (std::unique_lock lock(mutex);; lock.lock()) {
      wake_.wait(lock, [this] { return must_stop_ || !questions_.empty(); });
      if (must_stop_) return;
      Received question = std::move(questions_.front());
      questions_.pop_front();
      lock.unlock();
      try {
        answer(question);
      } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the probe counts a loss
      }
    }
  }

  void answer(Received& question) {
    struct stat status{};
    if (fstat(question.file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    const std::tuple key = {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    if (!known_.contains(key)) {
      known_[key] = plan(std::move(question.file), question.message.value != 0, status.st_ino);
    }
    const std::optional<size_t> serial = known_[key];
    const auto [answer, file] =
        serial ? plans[*serial]->answer(question.message.address, *serial)
               : std::pair(wire::functions::Answer{wire::functions::Answer::nothing}, Fd());
    reply(question.connection, bytes_of(answer), file);
  }

  std::optional<size_t> plan(Fd file, bool has_compiler_hooks, uint64_t inode) {
    const std::string path = link_target(text("/proc/self/fd/{}", file.get()));
    std::unique_ptr<ModulePlan> made;
    try {
      made = std::make_unique<ModulePlan>(std::make_shared<symbols::Binary>(path, std::move(file)), options,
                                          has_compiler_hooks);
    } catch (const Error& error) {
      const std::scoped_lock lock(mutex);
      news.push_back({"module_refused", text("Timeloom {}", error.what()), trace::function_source});
      return std::nullopt;
    }
    const std::scoped_lock lock(mutex);
    std::ranges::move(made->describe(), std::back_inserter(news));
    const auto& choice = options.functions.choice;
    if (choice && made->is_rewritten()) {
      news.push_back({"functions_built_in",
                      text("{} is rewritten, so it keeps the functions that were chosen then.", path), "",
                      false});
    }
    if (choice && wants_module(*choice, path)) searched.emplace_back(base_name(path));
    if (!made->has_matches()) return std::nullopt;
    has_matches = has_stubs = true;
    std::ranges::move(made->number_from(static_cast<uint32_t>(names.size())), std::back_inserter(names));
    name_count = names.size();
    by_inode[inode] = plans.emplace_back(std::move(made)).get();
    return plans.size() - 1;
  }

  std::condition_variable wake_;
  std::deque<Received> questions_;
  bool must_stop_ = false;
  // By a file's identity: its place among the plans.
  std::map<std::tuple<uint64_t, uint64_t, int64_t, int64_t>, std::optional<size_t>> known_;
  std::thread thread_;
};

FunctionCatalog::FunctionCatalog(const Options& options) : worker_(std::make_unique<Worker>(options)) {}
FunctionCatalog::~FunctionCatalog() = default;

bool FunctionCatalog::patches() const {
  const auto& choice = worker_->options.functions.choice;
  return choice && choice->patches;
}

void FunctionCatalog::ask(Received question) { worker_->add(std::move(question)); }

std::vector<trace::Diagnostic> FunctionCatalog::take_news() {
  const std::scoped_lock lock(worker_->mutex);
  return std::exchange(worker_->news, {});
}

std::vector<trace::Diagnostic> FunctionCatalog::finish(bool has_events) {
  std::vector<trace::Diagnostic> news = take_news();
  const std::scoped_lock lock(worker_->mutex);
  if (patches() && !worker_->has_matches) {
    news.push_back(
        {"no_function_matched",
         text("No function was instrumented: {}. `timeloom instrument --dry-run FILE` lists those of a file. "
              "A pattern is a regular expression, so write \\( for a parenthesis. Runtime libraries take "
              "--instrument-module, and the C library is never patched.",
              worker_->searched.empty() ? "no module that may be patched was chosen"
                                        : "none matches in these modules: " + first_few(worker_->searched)),
         trace::function_source});
  } else if (worker_->options.functions.choice && !worker_->has_matches) {
    news.push_back({"no_function_matched",
                    "No function was instrumented, since an exclusion alone chooses none. Add --instrument "
                    "or --instrument-module.",
                    trace::function_source});
  } else if (!has_events && size() > 1) {
    news.push_back(
        {"source_silent",
         "No instrumented function was called while recording. The compiler may have inlined their calls.",
         trace::function_source, false});
  }
  if (!patches() || !worker_->has_matches) return news;
  std::vector<std::string> unused;
  for (const Expression& pattern : worker_->options.functions.choice->functions.included) {
    const bool has_parameters = pattern.source().find("\\(") != std::string::npos;
    if (!has_parameters && !is_for_any(pattern, worker_->names)) unused.push_back(pattern.source());
  }
  if (!unused.empty()) {
    news.push_back(
        {"pattern_unused",
         text("No function was instrumented for: {}. `timeloom instrument --dry-run FILE` lists those "
              "of a file. The compiler may have inlined one.",
              first_few(unused)),
         "", false});
  }
  return news;
}

size_t FunctionCatalog::size() const { return worker_->name_count; }

std::string FunctionCatalog::name(uint32_t id) const {
  const std::scoped_lock lock(worker_->mutex);
  return id < worker_->names.size() ? worker_->names[id] : "";
}

trace::StringId FunctionCatalog::intern(wire::NameId id, trace::Writer& writer) {
  const auto number = static_cast<uint32_t>(id);
  if (number >= interned_.size()) interned_.resize(size(), {UINT32_MAX, {}});
  if (number >= interned_.size()) return trace::StringId::empty;
  auto& [segment, known] = interned_[number];
  if (std::exchange(segment, writer.segment()) != writer.segment()) known = writer.intern(name(number));
  return known;
}

trace::TypeId FunctionCatalog::type(trace::Writer& writer) {
  return type_ ? *type_ : type_.emplace(writer.declare(trace::function_type()));
}

bool FunctionCatalog::has_stubs() const { return worker_->has_stubs; }

std::optional<symbols::Origin> FunctionCatalog::origin_in_module(uint64_t inode, uint64_t address,
                                                                 uint64_t bias) const {
  const std::scoped_lock lock(worker_->mutex);
  const auto found = worker_->by_inode.find(inode);
  if (found == worker_->by_inode.end()) return std::nullopt;
  const instrument::Manifest& manifest = found->second->manifest();
  std::optional<symbols::Origin> origin = found->second->is_rewritten() && manifest.code.holds(address - bias)
                                              ? manifest.origin_in_stubs(address - bias - manifest.code.start)
                                              : manifest.origin_of_relay(address - bias);
  if (origin) origin->address += bias;
  return origin;
}

std::optional<symbols::Origin> FunctionCatalog::origin_in_stubs(std::string_view path, uint64_t address,
                                                                uint64_t start) const {
  const size_t name = path.find(stubs_file_name);
  if (name == std::string_view::npos) return std::nullopt;
  const std::vector<std::string_view> parts = split(path.substr(name + stubs_file_name.size()), '-');
  std::string_view place = parts.back();
  const auto serial = static_cast<size_t>(parse_integer(parts[0]).value_or(-1));
  const std::scoped_lock lock(worker_->mutex);
  if (serial >= worker_->plans.size()) return std::nullopt;
  const instrument::Manifest& manifest = worker_->plans[serial]->manifest();
  std::optional<symbols::Origin> origin = manifest.origin_in_stubs(address - start - manifest.code.start);
  if (origin) origin->address += start - take_hexadecimal(place).value_or(0);
  return origin;
}

}  // namespace timeloom::record
