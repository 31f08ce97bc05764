# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds. All that it prints goes to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

build_packages=(gcc g++ make cmake pkg-config liblua5.4-dev libdnnl-dev libfftw3-dev libhdf5-dev libnetcdf-dev
  libjson-c-dev libxxhash-dev libedit-dev libzip-dev libdlpack-dev libyaml-dev liblzf-dev libpng-dev check
  libblosc-dev libzstd-dev liblz4-dev zlib1g-dev libudunits2-dev libeccodes-dev)
# Only runs on several ranks need these.
# shellcheck disable=SC2034
mpi_packages=(libopenmpi-dev openmpi-bin)

say() { printf '%s\n' "$*" >&2; }

# die STATUS MESSAGE
die() {
  say "error: ${*:2}"
  exit "$1"
}

have() { command -v "$1" >/dev/null; }

# An active environment that has no compiler, such as conda's base, does not count.
builds_with_conda() { [[ -n ${CONDA_PREFIX:-} && $(command -v "${CC:-cc}") == "$CONDA_PREFIX"/* ]]; }

# Sets `missing` to the build's Debian packages that are not installed, which is all of them on other systems.
find_missing_packages() {
  local package
  missing=()
  for package in "${build_packages[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
}

# Installs Debian packages, or names them and returns non-zero.
install_packages() {
  local as_root=()
  if ! have apt-get; then
    say "There is no apt here. Install or load the equivalents of these Debian packages, then run this again:"
    say "  $*"
    return 1
  fi
  say "These packages are missing, and will be installed with apt: $*"
  if ((EUID != 0)); then
    as_root=(sudo)
    if ! have sudo || ! { sudo -n true 2>/dev/null || sudo -v; }; then
      say "That needs root. Have this run, or provide them with modules or conda, then run this again:"
      say "  apt-get install $*"
      return 1
    fi
  fi
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  # One broken repository fails the update, but need not stop the installation.
  "${apt[@]}" update >&2 || say "The package lists could not all be updated; going on with those at hand."
  "${apt[@]}" install -y --no-install-recommends "$@" </dev/null >&2
}

# The folder that a preset builds in.
build_folder() { if [[ $1 == default ]]; then echo "$root/build"; else echo "$root/build-$1"; fi; }

# try_configure PRESET [CMAKE_ARGUMENT ...]: leaves CMake's words in configure_output.
try_configure() {
  local cache fresh=true
  cache=$(build_folder "$1")/CMakeCache.txt
  [[ -e $cache ]] && fresh=false
  configure_output=$(cd "$root" && cmake --preset "$@" 2>&1) && return
  # A first attempt would remember the tools that it did not find. An older cache may hold the user's settings.
  if $fresh; then rm -f "$cache"; fi
  return 1
}

# build_project PRESET [CMAKE_ARGUMENT ...]
# CMake judges whether the dependencies are there, so those from modules or conda count as much as apt's.
build_project() {
  local folder
  folder=$(build_folder "$1")
  if ! try_configure "$@"; then
    if builds_with_conda; then
      say "$configure_output"$'\n'
      die 1 "the build in $folder could not be configured; see above, and update $CONDA_PREFIX from environment.yml"
    fi
    find_missing_packages
    if ((${#missing[@]} == 0)) || ! install_packages "${missing[@]}" || ! try_configure "$@"; then
      if have cmake; then say $'\n'"$configure_output"; fi
      die 1 "the build in $folder could not be configured; see above"
    fi
  fi
  say "Building in $folder"
  (cd "$root" && cmake --build --preset "$1" --parallel "$jobs" >&2) || die 1 "the build failed; see above"
}

# Builds the default preset. A new folder gets no tests, and an existing one keeps its own setting.
build_program() {
  local cache tests=
  cache=$(build_folder default)/CMakeCache.txt
  if [[ -e $cache ]]; then tests=$(sed -n 's/^AUTOCAST_TESTS:[A-Z]*=//p' "$cache"); fi
  build_project default "-DAUTOCAST_TESTS=${tests:-OFF}"
}
