"""For any files, however they are grouped into updates, the store equals one fresh mine or has refused.

The model is the sender's: it knows what each file says, and has no notion of a batch or of skipping.
For a long run, set PARSPADE_TEST_STEPS.
"""

import gzip
import math
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import oracle
import pytest
from checks import content
from logs import log, patterns, rows

import parspade
from parspade.cli.main import commands
from parspade.errors import IncompleteUpdate, InputError
from parspade.store.provenance import ledger_invariants

LONG_RUN = int(os.environ.get("PARSPADE_TEST_STEPS", 0))
STEPS_EACH = 20
HABITS = ("plain", "replace", "append", "sync")
KINDS = {  # the header, a line, and the options
    "table": ("customer,time,item\n", "{0},{1},{2}\n", {}),
    "lines": ("", "{2} -1 {3} -1 -2\n", {"input_format": "spmf"}),
    "ordered": ("customer,time,item\n", "{0},{1},{2}\n", {"ties": "ordered"}),
    "paths": ("user,path\n", "{0},{2} > {3}\n", {"customer": "user", "sequence": "path"}),
}


class Sender:
    def __init__(self, folder, rng, kind, habit):
        self.inbox, self.store, self.rng, self.kind, self.habit = (
            folder / "in",
            folder / "store",
            rng,
            kind,
            habit,
        )
        self.files = {}  # name: lines, as they lie in the inbox
        self.told = {}  # name: each of its versions that the store was given and that counts, in order
        self.copied, self.forgotten, self.made, self.latest = set(), {}, 0, 0
        self.inbox.mkdir(parents=True)

    def lines(self):
        rng = self.rng
        lines = [
            (f"c{rng.randrange(5)}", rng.randrange(6), *rng.choices("abc", k=2))
            for _ in range(rng.randint(1, 3))
        ]
        if self.kind == "lines":
            return [(None, 0, *line[2:]) for line in lines]
        self.made += 1
        # Equal tables are copies, so one that isn't must differ. No forgotten customer comes back.
        return [
            (f"only{self.made}", 0, "a", "b"),
            *(line for line in lines if line[1] <= self.forgotten.get(line[0], 9)),
        ]

    def write(self, name, lines):
        header, line, _ = KINDS[self.kind]
        data = (header + "".join(line.format(*each) for each in lines)).encode()
        (self.inbox / name).write_bytes(gzip.compress(data) if self.rng.random() < 0.2 else data)
        self.files[name] = lines

    def remove(self, name):
        (self.inbox / name).unlink()
        return self.files.pop(name)

    def change_something(self):
        rng, self.made = self.rng, self.made + 1
        new, name, other = f"{self.made:03}.txt", *rng.choices(sorted(self.files), k=2)
        changes = ["create", "grow", "rewrite", "resave", "delete"]
        if self.kind in ("table", "lines"):  # the order of their files doesn't count
            changes += ["copy", "rename"] + ["swap", "rotate"] * (self.habit == "sync")
        change, lines = rng.choice(changes), self.files[name]
        if change == "create":
            self.write(new, self.lines())
        elif change in ("grow", "resave"):
            self.write(name, lines + self.lines() * (change == "grow"))
        # Under --replace, a copy of what was corrected is as wrong as that.
        elif change == "rewrite" and not (self.habit == "replace" and name in self.copied):
            self.write(name, self.lines() + [line for line in lines if rng.random() < 0.6])
        elif change == "delete" and len(self.files) > 1:
            self.remove(name)
        elif change in ("copy", "rename", "rotate"):
            self.copied |= {name, new}
            self.write(new, self.remove(name) if change == "rename" else lines)
            if change == "rotate":
                self.write(name, self.lines())
        elif change == "swap":
            self.write(name, self.files[other])
            self.write(other, lines)

    def tell(self, names, is_whole):
        if self.habit == "sync" and is_whole:
            self.told = {name: versions for name, versions in self.told.items() if name in names}
        for name in names:
            versions, lines = self.told.setdefault(name, []), self.files[name]
            continues = versions and lines[: len(versions[-1][1])] == versions[-1][1]
            if continues or (versions and self.habit != "append"):
                versions[-1] = versions[-1][0], lines
            else:
                self.made += 1
                versions.append((self.made, lines))

    def histories(self):
        """{customer: [its events' items]}, from all that counts, as one file would give them."""
        found = {}
        lines = [
            line
            for _, lines in sorted(each for versions in self.told.values() for each in versions)
            for line in lines
        ]
        for place, (who, time, item, then) in enumerate(lines):
            if self.kind in ("lines", "paths"):
                found.setdefault(who or place, {}).update({(place, 0): {item}, (place, 1): {then}})
            else:
                key = time, place * (self.kind == "ordered")
                found.setdefault(who, {}).setdefault(key, set()).add(item)
        return {
            who: [events[key] for key in sorted(events)]
            for who, events in found.items()
            if who not in self.forgotten
        }

    def update(self):
        """True unless it was refused. A refusal is first answered with the words that count everything."""
        rng, before = self.rng, content(self.store)
        is_whole = self.habit in ("replace", "sync") or rng.random() < 0.6
        names = sorted(
            self.files if is_whole else rng.sample(sorted(self.files), rng.randint(1, len(self.files)))
        )
        source = self.inbox if is_whole else [self.inbox / name for name in names]
        options = {self.habit: True} if self.habit != "plain" else {}
        options["forget"] = [f"c{rng.randrange(5)}"] * (self.kind != "lines" and rng.random() < 0.05)
        answer = (
            {"reapply": is_whole and self.habit != "plain"} if self.kind == "lines" else {"overlap": "follow"}
        )
        for words in ({}, answer):
            try:
                parspade.open(self.store).update(source, n_jobs=1, **options, **words)
            except InputError as error:
                assert "Nothing was changed" in str(error) and content(self.store) == before
                continue
            self.tell(names, is_whole)
            times = [
                line[1]
                for versions in self.told.values()
                for _, lines in versions
                for line in lines
                if line[0] not in self.forgotten
            ]
            for who in options["forget"]:
                self.forgotten.setdefault(who, max(times))
            return True
        return False

    def check(self):
        snapshot, expected, stored = (lattice := parspade.open(self.store)).snapshot, self.histories(), {}
        assert [rule for holds, rule in ledger_invariants(snapshot) if not holds] == []
        for histories in snapshot.idlists("A test").histories():
            for who, item, opens in zip(
                histories.owners(), histories.item, histories.opens_event(), strict=True
            ):
                events = stored.setdefault(histories.customers[who].as_py(), [])
                events += [set()] * int(opens)
                events[-1].add(snapshot.tree.labels[item].as_py())
        if self.kind == "lines":
            assert Counter(map(str, stored.values())) == Counter(map(str, expected.values()))
        else:
            assert stored == expected
        database = {who: dict(enumerate(events)) for who, events in expected.items()}
        assert oracle.as_dict(lattice.query()) == oracle.mine(database, 2, 3)


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.timeout(0 if LONG_RUN else 300)
def test_the_store_equals_a_fresh_mine_or_has_refused(kind, habit, tmp_path):
    accepted = steps = 0
    for run in range(math.ceil(LONG_RUN / STEPS_EACH / len(KINDS) / len(HABITS)) or 1):
        sender = Sender(tmp_path / str(run), rng := random.Random(f"{kind} {habit} {run}"), kind, habit)
        sender.write("000.txt", sender.lines())
        settings = {"min_support": 2, "max_length": 3, "store": sender.store, "n_jobs": 1}
        parspade.mine(sender.inbox, **settings, **KINDS[kind][2])
        sender.tell(["000.txt"], True)
        for _ in range(STEPS_EACH):
            files = dict(sender.files)
            for _ in range(rng.randint(0, 3)):
                sender.change_something()
            if sender.update():
                accepted += 1
            else:
                for name in list(sender.files):
                    sender.remove(name)
                for name, lines in files.items():
                    sender.write(name, lines)
            if rng.random() < 0.05:
                parspade.mine(sender.store, overwrite=True, **settings)
            sender.check()
            steps += 1
        shutil.rmtree(tmp_path / str(run))
    print(f"{accepted} of {steps} updates were accepted.")
    is_never_in_doubt = habit != "plain" and kind != "lines"
    assert accepted == steps if is_never_in_doubt else accepted > steps / 5


@pytest.mark.usefixtures("in_the_test_folder")
@pytest.mark.parametrize("mode", ["--replace", "--sync"])
def test_thirty_nights_of_an_inbox_run_from_one_command_line(mode):

    def day(number):
        return [f"{rng.choice(['ada', *'bcdefgh'])},{number},{rng.choice('wxyz')}" for _ in range(6)]

    rng, right, troubled = random.Random(0), {}, []
    right[0] = ["ada,0,w", *day(0)]
    parspade.mine(log("in/00.csv", *right[0]), "50%", max_length=3, store="store")
    Path("erase.txt").touch()
    for night in range(1, 31):
        right[night], name = day(night), f"in/{night:02}.csv"
        if night % 7 == 1:
            log(name, *right[night][:3], f"b,{night},wrong")
        elif night % 7 == 3:
            log(name, *right[night][:2], "b,yesterday,x")
        elif night % 7 != 5:
            log(name, *right[night])
        if (earlier := night - 2) % 7 in (1, 3, 5) and earlier > 0:  # corrected, mended, or late
            log(f"in/{earlier:02}.csv", *right[earlier])
        if night % 7 == 0:
            Path(f"in/again-{night}.csv.gz").write_bytes(
                gzip.compress(Path(f"in/{night - 1:02}.csv").read_bytes())
            )
        if night == 10:  # one on which a file is broken
            Path("erase.txt").write_text("ada\n")
        if night == 29:
            log(name, *right[night])
        try:
            command = ["update", "store", "in", mode, "--keep-going", "--forget-file", "erase.txt", "-j", "1"]
            commands(command, standalone_mode=False)
        except IncompleteUpdate:
            troubled.append(night)
        assert any(row.startswith("ada,") for row in rows(parspade.open("store"))) == (night < 10)
    assert troubled == [3, 4, 10, 11, 17, 18, 24, 25]
    everything = [line for lines in right.values() for line in lines if not line.startswith("ada,")]
    assert rows(parspade.open("store")) == sorted(set(everything))
    assert patterns(parspade.open("store")) == patterns(
        parspade.mine(log("all.csv", *everything), "50%", max_length=3)
    )
