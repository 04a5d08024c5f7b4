import dataclasses
import os
import subprocess
import sys
from contextlib import contextmanager

import oracle
import pytest
from checks import DATABASE, EAGER

import parspade
from parspade.model.wording import NAMES_FLAGS
from parspade.runtime import run as running
from parspade.scaling.rehearsal import rehearsing
from parspade.scaling.timing import Costs


@pytest.fixture(autouse=True)
def messages_as_written():
    """With flags, so that a test of a message serves both ways to call. tests/python has the keywords."""
    before = NAMES_FLAGS.set(True)
    yield
    NAMES_FLAGS.reset(before)


@pytest.fixture
def tuning(monkeypatch):
    """Setting a field on this changes it for every run of the test in this process."""

    class Changes:
        def __setattr__(self, name, value):
            monkeypatch.setattr(
                running, "DEFAULT_TUNING", dataclasses.replace(running.DEFAULT_TUNING, **{name: value})
            )

        def use_workers(self):
            for name, value in EAGER.items():
                setattr(self, name, value)

        @contextmanager
        def many_workers(self):
            """Tasks are made for as many workers as n_jobs says, and run one by one."""
            self.worth_sharing_seconds = 0
            with rehearsing(Costs()):
                yield

    return Changes()


@pytest.fixture
def in_the_test_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def store(tmp_path):
    parspade.mine(oracle.as_table(DATABASE), 3, store=tmp_path / "store", n_jobs=1)
    return tmp_path / "store"


@pytest.fixture
def cli(tmp_path):
    """Run the command line in the test's folder."""

    def run(*arguments, status=0, **keywords):
        command = [sys.executable, "-m", "parspade", *map(os.fspath, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **keywords)
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run
