#include "record/output_path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "record/parallel/ranks.h"
#include "record/random.h"

namespace timeloom::record {
namespace {

Error cannot_create(const std::string& path, int code) {
  const std::string advice = code == ENOENT
                                 ? text("Create the folder {}, or choose another with -o.", folder_of(path))
                                 : "Choose a writable place with -o.";
  return Error(text("cannot create {}: {}. {}", path, errno_text(code), advice));
}

// Takes "{NAME}" from the start of `rest`.
std::string take_variable(std::string_view& rest) {
  const size_t close = rest.find('}');
  if (!rest.starts_with('{') || close == std::string_view::npos) {
    throw wrong_call("in the output name, %q needs a variable in braces, as in %q{SLURM_JOB_ID}.");
  }
  const std::string name(rest.substr(1, close - 1));
  rest.remove_prefix(close + 1);
  const char* value = getenv(name.c_str());
  if (value == nullptr) {
    throw wrong_call(text("the output name has %q{{{0}}}, but {0} is not set. Set it, or change -o.", name));
  }
  return value;
}

}  // namespace

std::string expand_output_pattern(std::string_view pattern, uint64_t number) {
  std::string name;
  while (!pattern.empty()) {
    if (pattern[0] != '%') {
      name += pattern[0];
      pattern.remove_prefix(1);
      continue;
    }
    const std::string_view code = pattern.substr(0, 2);
    pattern.remove_prefix(code.size());
    if (utsname system{}; code == "%h" && uname(&system) == 0) {
      name += system.nodename;
    } else if (code == "%p") {
      name += std::to_string(getpid());
    } else if (code == "%n") {
      name += std::to_string(number);
    } else if (code == "%q") {
      name += take_variable(pattern);
    } else if (code == "%%") {
      name += '%';
    } else {
      throw wrong_call(
          text("the output name has {}, which means nothing. Use %h, %p, %n, %q{{VARIABLE}} or %%.", code));
    }
  }
  for (const std::string_view suffix : {".tloom", ".nsys-rep"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  if (name.empty()) throw wrong_call("the output name is empty. Give one, as in -o run.");
  return name;
}

std::string hidden_path_beside(const std::string& path) {
  return text("{}/.timeloom-{:x}", folder_of(path), random_word());
}

Error cannot_write(const std::string& path, int code) {
  return Error(
      text("cannot write {}: {}. Free some space, or choose another place with -o.", path, errno_text(code)));
}

NewOutput::NewOutput(const std::string& given, bool overwrite, const std::string& folder)
    : is_of_rank_(given.find('%') == std::string::npos && own_membership().rank) {
  const auto name_of = [&](uint64_t number) {
    const std::string name = expand_output_pattern(given.empty() ? "report%n" : given, number);
    return folder.empty() || name.starts_with('/') ? name : text("{}/{}", folder, name);
  };
  if (create_first_free(name_of)) return;
  if (!overwrite) {
    throw Error(text("{} exists. Add -f to overwrite it, or choose another name with -o.", path_));
  }
  if (is_folder(path_)) throw Error(text("{} is a folder. Choose another name with -o.", path_));
  create_hidden();
}

NewOutput::NewOutput(After other) : is_of_rank_(other.is_of_rank) {
  const std::string_view name(other.name.data(), other.name.find_last_not_of('/') + 1);
  create_first_free([name](uint64_t number) { return text("{}-{}", name, number); });
}

NewOutput::NewOutput(InPlaceOf other) : path_(other.path) { create_hidden(); }

bool NewOutput::create_first_free(const std::function<std::string(uint64_t)>& name_of) {
  const bool is_numbered = name_of(1) != name_of(2);
  for (uint64_t number = 1; number == 1 || is_numbered; ++number) {
    name_ = name_of(number);
    if (!is_of_rank_ && name_.ends_with('/')) {
      throw wrong_call(text("the output name {0} is a folder. Name a file in it, as in -o {0}run.", name_));
    }
    // A folder of ranks and a single file do not share a number.
    if (is_numbered && exists(is_of_rank_ ? name_ + ".tloom" : name_ + "/rank-0.tloom")) continue;
    // A rank joins the newest folder, and not one of an earlier, smaller job that never had this rank.
    if (is_numbered && is_of_rank_ && is_folder(name_of(number + 1))) continue;
    if (is_of_rank_ && mkdir(name_.c_str(), 0777) != 0 && errno != EEXIST) throw cannot_create(name_, errno);
    path_ =
        is_of_rank_ ? text("{}/rank-{}.tloom", name_, own_membership().rank.value_or(0)) : name_ + ".tloom";
    if (create(path_)) return true;
  }
  return false;
}

void NewOutput::create_hidden() {
  while (!create(hidden_path_beside(path_))) {
  }
}

bool NewOutput::has_its_name() const {
  struct stat ours{}, named{};
  return fstat(fd_.get(), &ours) == 0 && stat(path_.c_str(), &named) == 0 && ours.st_ino == named.st_ino;
}

bool NewOutput::create(const std::string& path) {
  const int fd = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (fd < 0 && errno == EEXIST) return false;
  if (fd < 0) throw cannot_create(path_, errno);
  fd_ = Fd(fd);
  created_ = path;
  return true;
}

NewOutput::~NewOutput() {
  if (!created_.empty()) unlink(created_.c_str());
}

void NewOutput::keep() {
  const std::string created = std::exchange(created_, "");
  if (created.empty() || created == path_ || rename(created.c_str(), path_.c_str()) == 0) return;
  console::warning(
      text("cannot replace {}: {}. The recording goes to {}.", path_, errno_text(errno), created));
  path_ = created;
}

}  // namespace timeloom::record
