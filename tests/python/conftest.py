from pathlib import Path

import pytest

import parspade
from parspade.model.wording import NAMES_FLAGS

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def messages_as_written():
    """In the place of the fixture above: these tests see what a caller in Python sees."""
    NAMES_FLAGS.set(False)


@pytest.fixture
def shop(tmp_path):
    return parspade.mine(EXAMPLES / "shop.csv", 3, store=tmp_path / "shop", n_jobs=1)
