#!/usr/bin/env bash
# Checks formatting, lints and types. With --fix, it only formats.
set -euo pipefail
cd "$(dirname "$0")/.."

# Other versions format differently.
scripts/apt.sh clang-format-19 clang-tidy-19
sources() { git ls-files -z --cached --others --exclude-standard "$@"; }

if [[ ${1:-} == --fix ]]; then
  sources '*.hpp' '*.cpp' '*.cu' | xargs -0 clang-format-19 -i
  .venv/bin/ruff check --fix --select I
  .venv/bin/ruff format
  exit
fi

sources '*.hpp' '*.cpp' '*.cu' | xargs -0 clang-format-19 --dry-run --Werror
.venv/bin/ruff format --check
.venv/bin/ruff check
.venv/bin/mypy
# The programs that call exports include headers which only their own builds make.
sources '*.cpp' ':!examples/export' ':!tests/export' |
  xargs -0 -n 1 -P "$(nproc)" clang-tidy-19 --quiet -p build 2>&1 |
  { grep -v 'warnings\? generated' || true; }
