#!/usr/bin/env bash
# Runs tests under a sanitizer, in a copy of the tree, so that the ordinary build stays as it is.
#   address: every C++ and Python test, under AddressSanitizer and UBSan
#   thread:  the tests of the simulator and of concurrent callers, under ThreadSanitizer
# Further arguments replace the choice of Python tests.
set -euo pipefail
cd "$(dirname "$0")/.."
kind=${1:?give address or thread}
shift
root=$PWD/build/$kind
python=${PYTHON:-$PWD/.venv/bin/python}
compiler=${CXX:-c++}
jobs=${JOBS:-$(nproc)}

case $kind in
  address) runtime=libasan.so targets=(all) programs=. tests=(tests) ;;
  thread)
    runtime=libtsan.so targets=(tegula_package test_sim) programs=sim
    tests=(tests/sim tests/runtime tests/cute/test_atomics.py tests/ops/test_softmax.py)
    ;;
  *) echo "The sanitizer is \`$kind\`; it must be address or thread." >&2 && exit 2 ;;
esac

# Every copy counts as new, and ccache tells which have changed.
rm -rf "$root/tree" "$root/reports" "$root/bin"
mkdir -p "$root/tree" "$root/reports"
git ls-files -z --cached --others --exclude-standard |
  tar --create --null --ignore-failed-read --files-from - | tar --extract --touch -C "$root/tree"
cd "$root/tree"

# Reports go to files, so that one from a child process whose failure a test expects is not lost.
shared=log_path=$root/reports/report:allocator_may_return_null=1
export ASAN_OPTIONS=$shared TSAN_OPTIONS=$shared:die_after_fork=0
export UBSAN_OPTIONS=$shared:print_stacktrace=1
finish() {
  local status=$?
  if grep -rhs -A 40 -E 'runtime error:|(ERROR|WARNING): [A-Za-z]+Sanitizer:' "$root/reports"; then
    status=1
  fi
  exit $status
}
trap finish EXIT

CXX=$compiler cmake -S . -B ../objects -G Ninja -DTEGULA_TESTS=ON -DTEGULA_SANITIZE="$kind" \
  -DPython_EXECUTABLE="$python" >/dev/null
cmake --build ../objects --parallel "$jobs" --target "${targets[@]}" -- --quiet
ctest --test-dir ../objects --output-on-failure -R "$programs"

# The compilers that tests run are wrapped, to keep the sanitizer out of them: nvcc crashes under it.
mkdir -p "$root/bin"
for tool in nvcc ptxas cc c++ gcc g++ clang-19 clang++-19; do
  if path=$(command -v $tool); then
    printf '#!/bin/sh\nLD_PRELOAD= exec %q "$@"\n' "$path" >"$root/bin/$tool"
    chmod +x "$root/bin/$tool"
  fi
done

# The runtime's dlopen forgets where NVRTC keeps its second library. It cannot see how the threads
# of NumPy's BLAS synchronise.
nvrtc=$("$python" -c 'import nvidia; print(*(f"{x}/cu13/lib" for x in nvidia.__path__), sep=":")')
export LD_LIBRARY_PATH=$nvrtc${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} OPENBLAS_NUM_THREADS=1

# Python was built without the sanitizer, and leaks on purpose. The runtime must be loaded before
# the C library, and must find the C++ one in order to follow exceptions. `tegula check` loads its
# stand-ins earlier still, and they handle segmentation faults themselves.
preload="$("$compiler" -print-file-name=$runtime) $("$compiler" -print-file-name=libstdc++.so)"
ASAN_OPTIONS+=:detect_leaks=0:verify_asan_link_order=0:handle_segv=0
CUDA_HOME=$root PATH=$root/bin:$PATH LD_PRELOAD=$preload PYTHONPATH=$PWD/python \
  "$python" -m pytest -q -n "$jobs" --timeout 1800 "${@:-${tests[@]}}"
