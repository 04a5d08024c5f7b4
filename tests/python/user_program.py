"""For mypy, not to be run. Each line with an `ignore` must be an error, and no other."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import assert_type

import parspade
from parspade.sklearn import PatternFeatures

lattice = parspade.mine("log.csv", "1%", store=Path("shop"), max_gap=timedelta(hours=1), time="at", n_jobs=2)
assert_type(parspade.open("shop", memory_limit="2G"), parspade.Lattice)
many: bool = lattice.query(count=True, include=["tea", "milk"], closed=True) > 100
assert_type(lattice.support([["tea"], ["milk"]]), int)
assert_type(lattice.update("more.csv", forget=[17], expire_before=datetime.now(), where="n>0").added, int)
assert_type(lattice.select_contrast(outcome="cancel", alpha=0.01, max_length=3).tested, int)
lattice.query(top=5, group={"snacks": ["chips", "nuts"]})["pattern"].to_pylist()
lattice.rules(kind="any", min_confidence="50%", as_text=True).to_pandas()
lattice.match("tea -> milk", every=True, max_window="1d", int_ids=True)["customer"]
lattice.select_funnel("tea -> milk", without="jam").plot("funnel.png").suptitle("Tea")
parspade.summary("log.csv", top=5, no_customer=True)
parspade.generate("log.csv", 100, events=5, seed=1)
PatternFeatures(0.05, max_gap="30m", time="at").fit([[["a"]]]).transform([[["a"]]])

parspade.mine("log.csv", minsup=0.5)  # type: ignore[call-arg]
parspade.mine("log.csv", 2, n_jobs="all")  # type: ignore[arg-type]
parspade.mine("log.csv", 2, tuning=None)  # type: ignore[call-arg]
parspade.open("shop", top=3)  # type: ignore[call-arg]
lattice.query(includes="tea")  # type: ignore[call-arg]
lattice.rules(sort="best")  # type: ignore[arg-type]
lattice.update("more.csv", ties="apart")  # type: ignore[arg-type]
lattice.funnel("tea -> milk", every=True)  # type: ignore[call-arg]
