#!/usr/bin/env bash
# Installs the project in each way that users do, away from the checkout, and runs the demo.
# The git URL gives what is committed; the source distribution, what is in the working tree.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
python=${PYTHON:-$PWD/.venv/bin/python}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# With the relative paths and the flags of `make build`, ccache has most objects already.
export TMPDIR=$scratch CCACHE_BASEDIR=$scratch SKBUILD_BUILD_DIR=build
export SKBUILD_CMAKE_DEFINE=TEGULA_WERROR=${CI:+ON}

try() {
  "$python" -m venv "$1"
  "$1/bin/pip" install -q "$2"
  "$1/bin/tegula" demo
}

# Installing a source distribution is building its wheel, and installing that.
"$python" -m build --sdist --outdir dist "$checkout" >/dev/null
"$python" -m pip wheel -q --no-deps --no-cache-dir --wheel-dir dist dist/*.tar.gz
wheel=$(echo dist/*.whl)
bytes=$(stat --format %s "$wheel")
echo "The wheel has $bytes bytes."
((bytes < 10000000))
try from_wheel "$wheel"
"$python" -m mypy --strict --python-executable from_wheel/bin/python "$checkout/tests/package/typed_client.py"

try from_git "git+file://$checkout"
