# shellcheck shell=bash disable=SC2034 # Its variables are for those that source it.
# What the scripts share. They source it, and then run in the root of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache="${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/timeloom"
tools="$cache/tools-1"
cuda="$cache/cuda-1"
rocm="$cache/rocm-1"
sysroot="$cache/sysroot-1"
# Debian's names for what Timeloom links, and for the headers that one probe each needs.
libraries=(libfmt-dev libzstd-dev libxxhash-dev libsqlite3-dev zlib1g-dev libiberty-dev libdw-dev libelf-dev libbz2-dev
  liblzma-dev libpfm4-dev libprotozero-dev libotf2-trace-dev libevent-dev libzydis-dev)
probe_headers=(libvulkan-dev libvkd3d-headers ocl-icd-opencl-dev)
# Keep Python's caches out of the checkout.
export PYTHONDONTWRITEBYTECODE=1

say() { printf '\n== %s\n' "$*" >&2; }

# install_packages NAME...: Debian's names. Where they cannot be installed, it lists them and goes on, since
# the same software may be there under other names.
install_packages() {
  local name missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    say "There is no apt here. This needs what Debian calls: $*"
    return
  fi
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  if [[ ${TIMELOOM_INSTALL_PACKAGES:-} == no ]]; then
    say "These packages are missing: ${missing[*]}"
    return
  fi
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      say "Without root or sudo these cannot be installed: ${missing[*]}"
      return
    fi
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null ||
    say "These could not be installed: ${missing[*]}"
}

# Those that the viewer's page is built and tested with. Without them the build goes on, and has no viewer.
install_page_packages() {
  cmp -s viewer/package-lock.json viewer/node_modules/.installed && return
  command -v npm >/dev/null || install_packages nodejs npm
  say "Installing the packages of viewer/"
  if npm ci --prefix viewer --silent --ignore-scripts --no-audit --no-fund --prefer-offline; then
    cp viewer/package-lock.json viewer/node_modules/.installed
  else
    say "The viewer is left out. It needs Node.js 18 or later, and npm"
  fi
}

# in_viewer TOOL [ARGUMENT...]: one of those packages' programs.
in_viewer() {
  install_page_packages
  (cd viewer && "node_modules/.bin/$1" "${@:2}")
}

# from_conda FOLDER [OPTION...] PACKAGE...: fails if there is no micromamba.
from_conda() {
  local folder=$1
  shift
  [[ -e $folder/complete ]] && return
  command -v micromamba >/dev/null || return 1
  say "Installing from conda-forge into $folder"
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >/dev/null &&
    touch "$folder/complete"
}

# Python's nvtx package, the NVTX headers and ruff, none of which Debian has.
install_tools() {
  from_conda "$tools" python=3.11 nvtx cuda-nvtx-dev 'ruff=0.16' libstdcxx ||
    say "What needs conda-forge's nvtx or ruff is skipped. They are installed with micromamba"
}

# install_cuda VERSION...: the headers, CUPTI and the runtime of each.
install_cuda() {
  local version
  for version in "$@"; do
    local packages=(cuda-cupti cuda-cupti-dev cuda-nvml-dev cuda-cudart-dev_linux-64 cuda-cudart_linux-64)
    [[ $version == 12.1 ]] || packages+=(cuda-crt-dev_linux-64 cuda-profiler-api)
    from_conda "$cuda/$version" --no-deps "${packages[@]/%/=$version}" ||
      say "What needs CUDA $version is skipped. It is installed with micromamba"
  done
}

# For the CUDA examples, where the machine has none.
install_nvcc() {
  [[ -x /usr/local/cuda/bin/nvcc ]] || command -v nvcc >/dev/null && return
  local packages=(cuda-{nvcc,nvvm}-{tools,impl,dev_linux-64} cuda-crt-{tools,dev_linux-64}
    cuda-cudart-{static,dev}_linux-64)
  from_conda "$cuda/nvcc" --no-deps "${packages[@]/%/=13.1}" cuda-cccl_linux-64=13.1 ||
    say "What needs nvcc is skipped"
  PATH+=:$cuda/nvcc/bin
}

# AMD's own HIP and HSA, which the tests run on a stand-in driver.
install_rocm() {
  from_conda "$rocm/6.3.3" hip-runtime-amd=6.3.3 rocr-runtime=6.3.3 ||
    say "What needs HIP is skipped. It is installed with micromamba"
}

# build_with_tests PRESET [TARGET...]
build_with_tests() {
  install_packages ccache libgtest-dev libbenchmark-dev glslang-tools libegl-dev libopengl-dev libgl-dev libvkd3d-dev \
    libopenmpi-dev libmpich-dev libomp-19-dev libtrilinos-kokkos-dev libucx-dev
  install_tools
  install_cuda 13.1
  install_rocm
  local preset=$1 headers=
  shift
  [[ -e $cuda/13.1/complete ]] && headers=$cuda/13.1
  scripts/build "$preset" -DTIMELOOM_TESTS=ON -DTIMELOOM_WERROR=ON "-DCUDA_ROOT=$headers" "-DROCM_ROOT=$rocm/6.3.3" \
    "-DNVTX_ROOT=$tools/targets/$(uname -m)-linux/include" -- "$@"
}
