#!/bin/bash
# Run the main job on the lowest versions that pyproject.toml allows, and on the newest Python.
#
# It installs uv into a temporary environment, and downloads the dependencies twice. PYTHON names the oldest
# interpreter. NEWEST names the newest; by default uv finds or fetches one.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
cd "$root"
export PARSPADE_CACHE=$root/cache
"${PYTHON:-python3}" -m venv tools && tools/bin/pip install --quiet uv
git clone --quiet "$checkout" clone

check() {
    tools/bin/uv venv --quiet --python "$2" "$1"
    tools/bin/uv pip install --quiet --python "$1" --only-binary :all: --no-binary parspade --resolution "$1" ./clone
    "$1/bin/python" --version && tools/bin/uv pip freeze --quiet --python "$1" | grep == | xargs
    "$1/bin/parspade" mine clone/examples/shop.csv --min-support 4 -o "$1/shop"
    "$1/bin/parspade" update "$1/shop" clone/examples/shop-april.csv
    "$1/bin/parspade" verify "$1/shop" --recount
    [[ $("$1/bin/parspade" query "$1/shop" --format csv) == $("$1/bin/parspade" mine clone/examples/shop{,-april}.csv --min-support 4 --format csv) ]]
    "$1/bin/python" -c '
import parspade
from parspade.model.tuning import Tuning
eager = Tuning(worth_starting_seconds=0, worth_sharing_seconds=0, patience_seconds=60)
assert len(parspade.mine("clone/examples/shop.csv", 4, n_jobs=2, tuning=eager)) == 20'
}

check lowest-direct "${PYTHON:-python3}"
check highest "${NEWEST:->=3.14}"
echo "All checks passed."
