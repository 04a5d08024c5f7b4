"""Errors and notices name keywords in Python, and flags on the command line."""

import ast
import io
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import feather

import parspade
from parspade.errors import InputError, LimitError, ParspadeError, StoreError, UsageError
from parspade.model.wording import naming_keywords, reworded
from parspade.queries.formats import write

LOG = [[["a"], ["b"]]] * 2
SHOP = Path(__file__).parents[2] / "examples" / "shop.csv"


def refusal(function, *arguments, **keywords):
    with pytest.raises(ParspadeError) as caught:
        function(*arguments, **keywords)
    return str(caught.value)


def test_errors_name_keywords(shop, cli):
    assert refusal(parspade.mine, LOG) == "Give either `min_support` or `top`."
    assert "Give either --min-support or --top." in cli("mine", SHOP, status=2).stderr
    assert "Use overwrite=True to" in refusal(parspade.mine, LOG, 1, store=shop.path)
    assert refusal(shop.query, min_support=2).endswith("threshold first: update(min_support=2)")
    assert refusal(shop.query, n_jobs=0).startswith("`n_jobs` must be")
    assert "such as max_window='5m'. With" in refusal(parspade.mine, LOG, 1, occurrences=True)
    assert "ask for query(closed=True)." in refusal(parspade.mine, LOG, 1, closed=True, max_gap=1)
    assert "info(batches=True) lists" in refusal(shop.update, retract="other.csv")
    assert [each["path"] for each in shop.info(batches=True)["batches"]] == [str(SHOP)]
    with pytest.raises(LimitError, match="Raise `min_confidence`"):
        len(shop.select_rules(kind="any", max_patterns=2))


def test_an_unknown_keyword_comes_first_and_gets_a_suggestion(shop):
    message = "There is no option 'minsup'. Did you mean min_support or min_gap?"
    assert refusal(parspade.mine, LOG, minsup=0.5) == message
    assert "tuning" not in refusal(shop.query, tunings=1).partition(". ")[2] + refusal(shop.verify, zzz=1)


def test_notices_and_reports_name_keywords(shop, caplog, tmp_path):
    shop.update(SHOP)
    assert "To count it again, give reapply=True." in caplog.text
    (tmp_path / "odd.csv").write_text("who,when,what\nx,1,y\n")
    (reason,) = [each["reason"] for each in shop.update(tmp_path / "odd.csv", dry_run=True).inputs]
    assert "`customer`" in reason and "--" not in reason


def test_a_program_that_sets_up_no_logging_sees_each_warning_once():
    code = f"import parspade; parspade.mine({LOG}, 2, ignore_item='c').query(top=1)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stderr == "ignore_item='c' matches no item.\n"


def test_users_text_stays_as_it_is(shop, caplog, tmp_path, in_the_test_folder):
    shop.query(include=["--top", "it's --closed"])
    assert "no item '--top'" in caplog.text and '''no item "it's --closed"''' in caplog.text
    assert refusal(parspade.mine, "a --top 5 b.csv", 1).startswith("a --top 5 b.csv: No such")
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "run --closed -j 4.csv").write_text("customer,--item ,x\n1,2,3\n")
    message = refusal(parspade.mine, "logs", 1, time="at")
    assert "logs/run --closed -j 4.csv" in message and "'--item'" in message and "`time`" in message


def test_every_flag_in_a_message_has_a_keyword():
    assert parspade.mine and parspade.generate  # importing them lists their keywords
    package, left = Path(parspade.__file__).parent, set()
    for file in package.rglob("*.py"):
        if file.relative_to(package).parts[0] in ("cli", "explore", "scaling") or file.stem == "wording":
            continue
        nodes = list(ast.walk(ast.parse(file.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
        with naming_keywords():
            left |= {flag for text in texts for flag in re.findall(r"--[a-z-]*\w", reworded(str(text)))}
    assert left <= {"--na"}  # half a flag


def test_writing_a_result_names_keywords(shop):
    assert refusal(write, shop.select(), None, "xml").startswith("`format` must be table")
    assert "timing=True" in refusal(
        write, shop.select_matches("tea -> milk", timing=True), io.BytesIO(), "spmf"
    )


def test_missing_columns_get_their_advice_once(shop):
    log = pa.table({"a": ["x"], "b": ["y"], "c": ["z"], "d": ["w"]})
    assert "the customer, the time or the item: choose them with `customer`, `time` and" in refusal(
        parspade.mine, log, 1
    )
    assert refusal(shop.update, log).count("Rename the columns") == 1


def test_a_side_file_that_is_not_text_is_called_that(shop, tmp_path):
    (tmp_path / "groups.csv").write_bytes(bytes(range(256)) * 4)
    assert refusal(shop.query, taxonomy=tmp_path / "groups.csv").endswith("isn't text. Save it as UTF-8.")


def test_a_wrong_kind_of_path_is_called_what_it_is(shop, cli, tmp_path):
    assert "neither a store nor a lattice file" in cli("match", SHOP, "tea", status=1).stderr
    feather.write_feather(pa.table({"item": ["a"]}), tmp_path / "log.arrow")
    (tmp_path / "empty").touch()
    for path in (SHOP, tmp_path / "log.arrow", tmp_path / "empty"):
        for call in (parspade.open, lambda path: shop.query(since=path)):
            with pytest.raises(StoreError, match="neither a store nor a lattice file"):
                call(path)
    (tmp_path / "old.arrow").write_bytes((shop.path / "lattice.arrow").read_bytes()[:500])
    assert "damaged" in refusal(parspade.open, tmp_path / "old.arrow")
    for source in (shop.path, [SHOP, shop.path], shop.path / "lattice.arrow"):
        with pytest.raises(UsageError, match="is a store, and an update takes event logs"):
            shop.update(source)
    with pytest.raises(InputError, match="No such file"):
        shop.update(tmp_path / "nothing")


def test_a_store_among_logs_is_left_out(shop, tmp_path, caplog):
    (tmp_path / "log.csv").write_bytes(SHOP.read_bytes())
    lattice = parspade.mine(tmp_path, 3, n_jobs=1)
    assert lattice.query().equals(shop.query()) and f"Left out {shop.path}, as no event logs" in caplog.text
    assert "kept nowhere" in refusal(lattice.info, batches=True)
