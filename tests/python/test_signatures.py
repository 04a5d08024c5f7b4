"""What `help`, completion and a type checker see."""

import dataclasses
import inspect
import pydoc
import subprocess
import sys
from pathlib import Path

import pytest

import parspade
from parspade import Lattice
from parspade.cli.main import commands
from parspade.queries.customers.matcher import Limits
from parspade.queries.customers.matches import Sought
from parspade.queries.query_options import Filters, RuleOptions
from parspade.quest import Quest
from parspade.reading.input_options import InputOptions
from parspade.runtime.caller import UNSET_JOBS
from parspade.runtime.run import RunOptions

FUNCTIONS = [parspade.mine, parspade.open, parspade.summary, parspade.select_summary, parspade.generate]
FUNCTIONS += [each for name, each in inspect.getmembers(Lattice, inspect.isfunction) if name[0] != "_"]


def keywords(function, *but):
    parameters = inspect.signature(function).parameters.items()
    return {name: (each.annotation, each.default) for name, each in parameters if name not in ("self", *but)}


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_every_keyword_is_listed_with_a_type(function):
    assert "**" not in str(inspect.signature(function))
    assert all(kind is not inspect.Parameter.empty for kind, _ in keywords(function).values())
    assert "tuning" not in pydoc.render_doc(function)
    assert keywords(function).get("n_jobs", (None, UNSET_JOBS))[1] is UNSET_JOBS


@pytest.mark.parametrize(
    "function, groups",
    [
        (parspade.mine, [RunOptions, InputOptions]),
        (Lattice.update, [RunOptions, InputOptions]),
        (Lattice.query, [RunOptions, Filters]),
        (Lattice.rules, [RuleOptions]),
        (Lattice.match, [RunOptions, Sought, Limits]),
        (Lattice.funnel, [RunOptions, Limits]),
        (parspade.generate, [Quest]),
    ],
)
def test_the_listed_defaults_are_the_real_ones(function, groups):
    for field in (field for group in groups for field in dataclasses.fields(group) if field.init):
        if field.name not in ("tuning", "min_confidence") and field.default is not dataclasses.MISSING:
            assert keywords(function)[field.name][1] == (None if field.default == () else field.default)


@pytest.mark.parametrize("name", ["query", "rules", "match", "funnel", "contrast", "summary"])
def test_twins_and_commands_take_the_same_keywords(name):
    twin = {"query": "select", "match": "select_matches"}.get(name, f"select_{name}")
    own = keywords(getattr(Lattice, name), "count", "as_text", "int_ids")
    assert own == keywords(getattr(Lattice, twin), "count")
    options = {each.name for each in commands.get_command(None, name).params}
    known = keywords(parspade.summary if name == "summary" else getattr(Lattice, name))
    assert options - known.keys() <= {"store", "inputs", "format", "output", "plot"}


def test_the_listed_defaults_can_be_given(shop):
    for method, given in [
        (shop.query, {}),
        (shop.rules, {}),
        (shop.match, {"pattern": "tea"}),
        (shop.funnel, {"pattern": "tea -> milk"}),
        (shop.summary, {}),
    ]:
        defaults = {name: default for name, (_, default) in keywords(method).items()}
        assert method(**defaults | given).equals(method(**given))


def test_mypy_checks_a_users_program():
    program = Path(__file__).with_name("user_program.py")
    command = [sys.executable, "-m", "mypy", program]
    done = subprocess.run(command, cwd=program.parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
