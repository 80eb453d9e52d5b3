# shellcheck shell=bash
# What the scripts share. They source it, and then run in the root of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache="${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/timeloom"
tools="$cache/tools-1"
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

# Python's nvtx package, the NVTX headers and ruff, none of which Debian has.
install_tools() {
  [[ -e $tools/complete ]] && return
  if ! command -v micromamba >/dev/null; then
    say "micromamba is not installed, so what needs conda-forge's nvtx or ruff is skipped"
    return
  fi
  say "Installing the test tools from conda-forge into $tools"
  rm -rf "$tools"
  micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge \
    python=3.11 nvtx cuda-nvtx-dev 'ruff=0.16' libstdcxx >/dev/null
  touch "$tools/complete"
}

# build_with_tests PRESET [TARGET...]
build_with_tests() {
  install_packages ccache libgtest-dev libbenchmark-dev
  install_tools
  local preset=$1
  shift
  scripts/build "$preset" -DTIMELOOM_TESTS=ON -DTIMELOOM_WERROR=ON \
    "-DNVTX_ROOT=$tools/targets/$(uname -m)-linux/include" -- "$@"
}
