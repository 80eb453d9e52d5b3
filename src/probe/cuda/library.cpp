#include "probe/cuda/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace timeloom::cuda {

constinit Library cupti;

namespace {

constexpr const char* override_variable = "TIMELOOM_CUPTI";
constexpr long first_driver_of_13 = 580;

// NOLINTBEGIN(*-vararg): snprintf is all the formatting that a probe has
template <class... Arguments>
bool format(Path& path, const char* pattern, Arguments... arguments) {
  return static_cast<size_t>(std::snprintf(path.data(), path.size(), pattern, arguments...)) < path.size();
}
// NOLINTEND(*-vararg)

const char* file_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

void cut_file_name(Path& path) {
  if (char* slash = std::strrchr(path.data(), '/')) *slash = '\0';
}

// The path of a loaded library whose file name starts with `part` or, if `part` is a folder, that lies in it.
// The loader's list is locked during the walk, so nothing is opened from inside it.
bool find_loaded(const char* part, Path& path) {
  struct Wanted {
    const char* part;
    Path& path;
  } wanted = {part, path};
  const auto visit = [](dl_phdr_info* library, size_t, void* opaque) {
    const auto& [text, into] = *static_cast<Wanted*>(opaque);
    const char* name = library->dlpi_name;
    const bool matches = std::strchr(text, '/') != nullptr
                             ? std::strstr(name, text) != nullptr
                             : std::strncmp(file_name(name), text, std::strlen(text)) == 0;
    return matches && format(into, "%s", name) ? 1 : 0;
  };
  return dl_iterate_phdr(visit, &wanted) != 0;
}

// The number after ".so.", or 0.
long major_of(const char* path) {
  const char* suffix = std::strstr(file_name(path), ".so.");
  return suffix != nullptr ? std::strtol(suffix + 4, nullptr, 10) : 0;
}

class Finder {
 public:
  Finder() {
    if (find_loaded("libcuda.so", folder_) && realpath(folder_.data(), candidate_.data()) != nullptr) {
      const long driver = major_of(candidate_.data());
      is_driver_old_ = driver >= 100 && driver < first_driver_of_13;
    }
  }

  // Two copies in one process would each think that it is alone.
  void* loaded_copy() {
    const bool is_loaded = find_loaded("libcupti.so", candidate_) || find_loaded("libcupti-", candidate_);
    return is_loaded ? dlopen(candidate_.data(), RTLD_NOW | RTLD_NOLOAD) : nullptr;
  }

  void* named(const char* given) {
    if (void* handle = dlopen(given, RTLD_NOW)) return handle;
    const char* reason = dlerror();
    format(cupti.path, "%s=%s: %s", override_variable, given, reason != nullptr ? reason : "");
    for (const long major : {13, 12}) {
      major_ = major;
      if (void* handle = in(given, {"."})) return handle;
    }
    return nullptr;
  }

  // The program's own major version comes first, since a copy that we load also serves its later imports.
  void* any() {
    const bool is_12 = find_loaded("libcudart", folder_) && major_of(folder_.data()) == 12;
    for (const long major : {is_12 ? 12 : 13, is_12 ? 13 : 12}) {
      major_ = major;
      for (const auto place : {&Finder::near_runtime, &Finder::in_packages, &Finder::in_installations}) {
        if (void* handle = (this->*place)()) return handle;
      }
    }
    return nullptr;
  }

  bool met_too_new() const { return met_too_new_; }

 private:
  void* open(const char* path) {
    void* handle = dlopen(path, RTLD_NOW);
    if (handle == nullptr || major_ < 13 || !is_driver_old_) return handle;
    // It is never called, because some versions crash where they cannot start.
    met_too_new_ = true;
    format(cupti.path, "%s", path);
    dlclose(handle);
    return nullptr;
  }

  void* in(const char* root, std::initializer_list<const char*> folders) {
    void* handle = nullptr;
    for (const char* folder : folders) {
      if (handle != nullptr || root == nullptr || *root == '\0' ||
          !format(candidate_, "%s/%s/libcupti.so.%ld", root, folder, major_)) {
        continue;
      }
      glob_t found{};
      if (glob(candidate_.data(), GLOB_NOCHECK, nullptr, &found) == 0) handle = open(found.gl_pathv[0]);
      globfree(&found);
    }
    return handle;
  }

  void* in_toolkit(const char* root) { return in(root, {"lib64", "lib", "extras/CUPTI/lib64"}); }

  void* in_environment(const char* root) {
    return in(root, {"lib", "lib/python3*/*-packages/nvidia/cu1?/lib",
                     "lib/python3*/*-packages/nvidia/cuda_cupti/lib"});
  }

  void* near_runtime() {
    if (!find_loaded("libcudart", folder_)) return nullptr;
    cut_file_name(folder_);
    return in(folder_.data(),
              {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"});
  }

  void* in_packages() {
    for (const char* packages : {"/site-packages/", "/dist-packages/"}) {
      if (!find_loaded(packages, folder_)) continue;
      std::strstr(folder_.data(), packages)[std::strlen(packages) - 1] = '\0';
      if (void* handle = in(folder_.data(), {"nvidia/cu1?/lib", "nvidia/cuda_cupti/lib", "torch/lib",
                                             "triton/backends/nvidia/lib/cupti"})) {
        return handle;
      }
    }
    for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
      if (void* handle = in_environment(std::getenv(variable))) return handle;
    }
    // Conda's programs run without their environment being active.
    if (realpath("/proc/self/exe", folder_.data()) == nullptr) return nullptr;
    cut_file_name(folder_);
    cut_file_name(folder_);
    return in_environment(folder_.data());
  }

  void* in_installations() {
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
      if (void* handle = in_toolkit(std::getenv(variable))) return handle;
    }
    format(candidate_, "libcupti.so.%ld", major_);
    if (void* handle = open(candidate_.data())) return handle;
    for (const char* root : {"/usr/local/cuda", "/opt/cuda"}) {
      if (void* handle = in_toolkit(root)) return handle;
    }
    return nullptr;
  }

  Path folder_{};
  Path candidate_{};
  long major_ = 0;
  bool is_driver_old_ = false;
  bool met_too_new_ = false;
};

template <class Slot>
void resolve(void* handle, const char* name, Slot& slot) {
  slot.address = reinterpret_cast<decltype(slot.address)>(dlsym(handle, name));
}

}  // namespace

Search open_cupti() {
  Finder finder;
  const char* given = std::getenv(override_variable);
  const bool is_given = given != nullptr && *given != '\0';
  void* handle = finder.loaded_copy();
  if (handle == nullptr) handle = is_given ? finder.named(given) : finder.any();
  if (handle != nullptr) {
#define TIMELOOM_RESOLVE(name, ...) resolve(handle, "cupti" #name, cupti.name);
    TIMELOOM_CUPTI_FUNCTIONS(TIMELOOM_RESOLVE)
    TIMELOOM_CUPTI_NEWER_FUNCTIONS(TIMELOOM_RESOLVE)
    if (link_map* library = nullptr; dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library)) == 0) {
      format(cupti.path, "%s", library->l_name);
    }
    cupti.GetVersion(&cupti.version);
  }
  // Our failures are not the program's.
  dlerror();
  if (handle != nullptr) return Search::found;
  if (finder.met_too_new()) return Search::too_new;
  return is_given ? Search::override_failed : Search::nothing;
}

void open_counter_libraries() {
  Path folder = cupti.path;
  cut_file_name(folder);
  for (const char* name : {"libnvperf_host.so", "libnvperf_target.so"}) {
    if (Path path; format(path, "%s/%s", folder.data(), name)) dlopen(path.data(), RTLD_NOW);
  }
  dlerror();
}

const char* result_name(CUptiResult result) {
  const char* name = nullptr;
  return cupti.GetResultString(result, &name) == CUPTI_SUCCESS && name != nullptr ? name : "an unknown error";
}

}  // namespace timeloom::cuda
