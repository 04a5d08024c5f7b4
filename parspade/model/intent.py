"""What the user says that a run's inputs mean."""

from dataclasses import dataclass

from parspade.errors import UsageError

FOLLOW, REPEAT = "follow", "repeat"


@dataclass(frozen=True)
class Intent:
    replace: bool = False
    append: bool = False
    sync: bool = False
    reapply: bool = False
    overlap: str | None = None

    def __post_init__(self) -> None:
        if bool(self.replace) + bool(self.append) + bool(self.sync) > 1:
            raise UsageError("Give only one of --replace, --append and --sync.")
        if self.overlap not in (None, FOLLOW, REPEAT):
            raise UsageError(f"--overlap must be {FOLLOW} or {REPEAT}, not {self.overlap!r}.")

    @property
    def corrects(self) -> bool:
        """Whether a changed file takes its batch's place."""
        return self.replace or self.sync

    def insists_on(self, is_named: bool) -> bool:
        """Whether an input is a new batch whatever it holds. In a folder, that would double all."""
        return self.reapply and is_named and not self.corrects
