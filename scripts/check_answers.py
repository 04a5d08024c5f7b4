"""Compare parspade's patterns with known answers, through the command line.

Usage: python scripts/check_answers.py FOLDER [TABLE]...

The tables in FOLDER, by default expected.tsv, expected-closed.tsv and expected-timed.tsv, have the columns
file, min_count, mine_options, query_options, patterns, support_sum and digest.
The digest is the first 16 hex digits of the SHA-256 of the sorted lines `a b|c<TAB>support`.
"""

import csv
import hashlib
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

PARSPADE = [sys.executable, "-m", "parspade"]


def summary(spmf: str) -> list[str]:
    lines, total = [], 0
    for line in spmf.splitlines():
        pattern, _, support = line.rpartition(" -1 #SUP: ")
        lines.append(
            "|".join(" ".join(sorted(event.split())) for event in pattern.split(" -1 ")) + f"\t{support}\n"
        )
        total += int(support)
    return [str(len(lines)), str(total), hashlib.sha256("".join(sorted(lines)).encode()).hexdigest()[:16]]


def run(*arguments: object) -> str:
    done = subprocess.run([*PARSPADE, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def check(folder: Path, row: dict[str, str]) -> list[str]:
    """A verdict for one worker, and one for two."""
    expected, summarised, lines = [row["patterns"], row["support_sum"], row["digest"]], cache(summary), []
    for jobs in (1, 2):
        with tempfile.TemporaryDirectory() as store:
            options = "--min-support", row["min_count"], *row["mine_options"].split()
            run("mine", folder / row["file"], *options, "-j", jobs, "-o", store)
            found = summarised(run("query", store, *row["query_options"].split(), "--format", "spmf"))
        verdict = "ok" if found == expected else f"WRONG: {found}, not {expected}"
        lines.append(" ".join([row["file"], *options[1:], row["query_options"], f"-j {jobs}:", verdict]))
    return lines


def main(folder: Path, tables: list[str]) -> int:
    rows = [
        row
        for name in tables or ("expected.tsv", "expected-closed.tsv", "expected-timed.tsv")
        for row in csv.DictReader((folder / name).read_text().splitlines(), delimiter="\t")
    ]
    wrong = 0
    with ProcessPoolExecutor(2) as pool:
        for lines in pool.map(partial(check, folder), rows):
            print(*lines, sep="\n", flush=True)
            wrong += sum("WRONG" in line for line in lines)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
