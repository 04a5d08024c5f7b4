"""A stream that is closed or full gives no traceback, and the status says whether the store was committed."""

import os
import signal
import subprocess
import sys

import pytest

import parspade


def run(folder, command, **streams):
    script = f'exec "$0" -m parspade {command}'
    return subprocess.run(
        ["sh", "-c", script, sys.executable], cwd=folder, stderr=subprocess.PIPE, text=True, **streams
    )


@pytest.mark.parametrize("redirection", [">/dev/full", ">&- 2>&- <&-", "2>/dev/full", "unread"])
def test_a_commit_ends_well_whatever_becomes_of_the_report(store, redirection):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": writer if redirection == "unread" else subprocess.DEVNULL}
    done = run(
        store.parent, f"update store --min-support 4 --json {redirection.replace('unread', '')}", **streams
    )
    os.close(writer)
    assert (done.returncode, parspade.open(store).min_count) == (0, 4)
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr
    parspade.open(store).verify()


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("query store >/dev/full", 1, "No space left"),
        ("query store --count >&-", 1, "Bad file descriptor"),
        ("info store >/dev/full", 1, "No space left"),
        ("update store missing.csv 2>/dev/full", 1, ""),
        ("update store --wrong 2>&-", 2, ""),
    ],
)
def test_a_failure_keeps_its_status(store, command, status, words):
    done = run(store.parent, command, stdout=subprocess.PIPE)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr and len(done.stderr.splitlines()) <= 1


SIGNALLED_AT_THE_COMMIT = f"""
import os, sys
from parspade.cli import main
def hook(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("lattice.arrow"):
        os.kill(os.getpid(), {signal.SIGTERM.value})
sys.addaudithook(hook)
main()
"""


def test_a_signal_does_not_make_a_commit_look_failed(store):
    command = [sys.executable, "-c", SIGNALLED_AT_THE_COMMIT, "update", store, "--min-support", "4"]
    assert (subprocess.run(command).returncode, parspade.open(store).min_count) == (0, 4)
