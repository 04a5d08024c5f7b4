#!/bin/bash
# Run the main job on the lowest versions that pyproject.toml allows, and on the newest Python and numba.
#
# It installs uv into a temporary environment, and downloads the dependencies. PYTHON names the oldest
# interpreter. NEWEST names the newest; by default uv finds or fetches one. Arguments choose among the checks:
# lowest, highest and numba.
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

# The newest numba, release candidates included: every unit's known case, and the walk against the oracle.
check_numba() {
    tools/bin/uv venv --quiet --python "${PYTHON:-python3}" numba
    tools/bin/uv pip install --quiet --python numba/bin/python ./clone pytest pytest-timeout pytest-xdist
    tools/bin/uv pip install --quiet --python numba/bin/python --only-binary :all: --prerelease allow --upgrade-package numba \
        --upgrade-package llvmlite numba
    tools/bin/uv pip freeze --quiet --python numba/bin/python | grep -E '^(numba|llvmlite)==' | xargs
    numba/bin/parspade compile
    numba/bin/pytest --quiet clone/tests/mining/test_{mining,closed}.py -k brute_force
}

for name in ${@:-lowest highest numba}; do
    case $name in
        lowest) check lowest-direct "${PYTHON:-python3}" ;;
        highest) check highest "${NEWEST:->=3.14}" ;;
        numba) check_numba ;;
        *) echo "There is no check named $name." >&2 && exit 2 ;;
    esac
done
echo "All checks passed."
