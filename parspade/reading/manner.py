"""How a run reads its inputs, in the terms that a batch's record keeps."""

from dataclasses import dataclass, fields
from functools import cached_property

from parspade.model.batch_record import NUMBERING_OPTIONS, BatchRecord, salted
from parspade.model.reading import Reading
from parspade.reading.columns.conditions import conditions_of
from parspade.reading.input_options import InputOptions


@dataclass(frozen=True)
class Manner:
    options: InputOptions
    salt: str
    remembered: Reading | None = None  # once they are read

    @cached_property
    def conditions(self) -> list[str]:
        return sorted(salted(self.salt, *each.meaning) for each in conditions_of(self.options))

    @cached_property
    def filters(self) -> set[str]:
        return {*self.conditions, *(salted(self.salt, item) for item in self.options.ignore_item if item)}

    @cached_property
    def choices(self) -> dict[str, str]:
        """The other options: as given, or else as remembered."""
        remembered = self.remembered or self.options.remembered
        names = (each.name for each in fields(self.options) if each.init)
        values = {name: getattr(self.options, name) or getattr(remembered, name, None) for name in names}
        return {
            name: str(value)
            for name, value in values.items()
            if value and name not in ("where", "ignore_item")
        }

    def numbers_lines_like(self, record: BatchRecord) -> bool:
        """A line keeps its number under any filter, unless weights say how many numbers each line takes."""
        if any(self.choices.get(name) != record.choices.get(name) for name in NUMBERING_OPTIONS):
            return False
        return "weight" not in self.choices or self.conditions == record.conditions

    def takes_other_columns(self, record: BatchRecord) -> bool:
        roles = {"customer", "time", "item"} & record.choices.keys()
        return any(record.choices[role] != self.choices.get(role, record.choices[role]) for role in roles)

    def differs_from(self, record: BatchRecord) -> bool:
        return self.filters != set(record.filters) or any(
            record.choices.get(name) != value
            for name, value in self.choices.items()
            if name in record.choices or getattr(self.options, name)
        )
