# Sourced by the other scripts: where things are, and how they are installed.
# shellcheck shell=bash disable=SC2034  # The variables are for those scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
deps=$root/.deps
dev=$root/.deps-dev
build=$root/build
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

fail() {
  echo "error: $*" >&2
  exit 1
}

# create_with_rattler FILE PREFIX
create_with_rattler() {
  local venv=$root/.deps-rattler
  python3 -m venv --clear "$venv" ||
    fail "installing the dependencies needs micromamba, mamba, conda, or python3 with its venv module"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check 'py-rattler==0.30.*' 'pyyaml==6.*'
  "$venv/bin/python" "$root/scripts/create_environment.py" "$1" "$2"
  rm -rf "$venv"
}

# ensure_environment FILE PREFIX
# The stamp is written last, so an interrupted install starts again. It names the prefix because an environment
# cannot be moved.
ensure_environment() {
  local file=$1 prefix=$2 wanted
  wanted=$(echo "$prefix" && cat "$file")
  [[ -f $prefix/.installed && $(<"$prefix/.installed") == "$wanted" ]] && return

  echo "Installing ${file##*/} into ${prefix##*/}/" >&2
  rm -f "$prefix/.installed"
  rm -rf "$prefix"
  case $(basename "$(command -v micromamba || command -v mamba || command -v conda)") in
    micromamba) micromamba create --yes --quiet --prefix "$prefix" --file "$file" ;;
    mamba) mamba env create --yes --quiet --prefix "$prefix" --file "$file" ;;
    conda) conda env create --yes --quiet --prefix "$prefix" --file "$file" ;;
    *) create_with_rattler "$file" "$prefix" ;;
  esac >&2
  # These files give gcc the prefix unquoted. CMake passes the same paths, with quotes.
  if [[ $prefix == *[[:space:]]* ]]; then rm -f "$prefix"/lib/gcc/*/*/*specs; fi
  echo "$wanted" >"$prefix/.installed"
}

ensure_dev_environment() { ensure_environment "$root/environment-dev.yml" "$dev"; }

# configure [CMAKE_OPTION...]
configure() {
  ensure_environment "$root/environment.yml" "$deps"
  # Packages keep their files' dates, so Ninja would not notice a new compiler or library.
  if [[ $deps/.installed -nt $build/CMakeCache.txt ]]; then rm -rf "$build"; fi
  # With paths relative to the checkout and the compiler known by its contents, every clone shares one cache.
  "$deps/bin/cmake" -S "$root" -B "$build" -G Ninja --log-level=WARNING \
    -DCMAKE_MAKE_PROGRAM="$deps/bin/ninja" \
    -DCMAKE_CXX_COMPILER="$deps/bin/g++" \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$deps/bin/ccache;base_dir=$root;compiler_check=content" \
    -DCMAKE_PREFIX_PATH="$deps" \
    -DTREADLE_BUILD_TESTS=OFF -DTREADLE_CUDA=ON "$@" >/dev/null
}
