"""How to read an event log, and what a store remembers of it."""

import codecs
from dataclasses import dataclass, field, fields, replace
from typing import Any

from parspade.errors import UsageError
from parspade.model.clock import parse_bucket
from parspade.model.input_formats import INPUT_FORMATS
from parspade.model.labels import clean_labels, several
from parspade.model.reading import LABEL, MISSING, STREAM_COLUMN, Reading

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class InputOptions:
    customer: str | None = None
    time: str | None = None
    item: str | None = None
    input_format: str | None = None
    time_format: str | None = None
    time_bucket: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    where: tuple[str, ...] = ()
    ignore_item: tuple[str, ...] = ()
    item_name: str | None = None
    ties: str | None = None
    sequence: str | None = None
    step_separator: str | None = None
    item_separator: str | None = None
    weight: str | None = None
    no_header: bool = False
    time_zone: str | None = None
    na_customers: str | None = None
    na_items: str | None = None
    no_customer: bool = False  # short for a `customer` of STREAM_COLUMN
    # Not an option: `over` puts the store's memory here.
    remembered: Reading = field(default_factory=Reading, init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        tidied: dict[str, Any] = {
            "where": tuple(map(str, several(self.where))),
            "ignore_item": tuple(clean_labels(several(self.ignore_item))),
        }
        for name in (
            "customer",
            "time",
            "item",
            "item_name",
            "time_bucket",
            "sequence",
            "weight",
            "time_zone",
        ):
            if getattr(self, name) is not None:
                tidied[name] = str(getattr(self, name))
        if self.no_customer:
            if self.customer not in (None, STREAM_COLUMN):
                raise UsageError("Give either --customer or --no-customer.")
            tidied |= {"customer": STREAM_COLUMN, "no_customer": False}
        if self.input_format is not None:
            tidied["input_format"] = self.input_format.lower()
        for name in ("delimiter", "step_separator", "item_separator"):
            if (value := getattr(self, name)) is not None:
                tidied[name] = _DELIMITER_NAMES.get(str(value).lower(), str(value))
        vars(self).update(tidied)
        self._check()

    def _check(self) -> None:
        if self.input_format not in (None, *INPUT_FORMATS):
            raise UsageError(
                f"--input-format must be one of {', '.join(INPUT_FORMATS)}, not {self.input_format!r}."
            )
        if self.ties not in (None, "together", "ordered"):
            raise UsageError(f"--ties must be together or ordered, not {self.ties!r}.")
        for name, value in (("customers", self.na_customers), ("items", self.na_items)):
            if value not in (None, LABEL, MISSING):
                raise UsageError(f"--na-{name} must be {LABEL} or {MISSING}, not {value!r}.")
        if self.delimiter is not None and (not self.delimiter or set(self.delimiter) & set('"\r\n\0')):
            raise UsageError(f"--delimiter must be text without quotes or line ends, not {self.delimiter!r}.")
        if self.time_bucket is not None:
            parse_bucket(self.time_bucket)
        if self.sequence is not None and self.item is not None:
            raise UsageError("--sequence takes the place of --item. Give one of them.")
        if self.item_separator and self.item_separator == self.step_separator:
            raise UsageError("--item-separator and --step-separator must differ.")
        try:
            "".encode(codecs.lookup("utf-8" if self.encoding is None else self.encoding).name)
        except LookupError:
            raise UsageError(f"--encoding {self.encoding!r} is not a known text encoding.") from None

    def over(self, remembered: Reading) -> "InputOptions":
        """These options, completed by those that a store remembered.

        Those for columns and for one file's layout stay as given. `reading` has them all.
        """
        bucket = remembered.time_bucket
        if self.time_bucket is not None and (
            bucket is None or parse_bucket(bucket) != parse_bucket(self.time_bucket)
        ):
            mined = f"with --time-bucket {bucket}" if bucket else "without --time-bucket"
            raise UsageError(
                f"The store was mined {mined}, so an update can't use --time-bucket {self.time_bucket}. "
                "Leave the option out, or mine again."
            )
        if self.ties not in (None, remembered.ties or "together"):
            raise UsageError(
                f"The store was mined with --ties {remembered.ties or 'together'}, so an update can't use "
                f"--ties {self.ties}. Leave the option out, or mine again."
            )
        zone = remembered.time_zone
        if bucket and self.time_zone not in (None, zone):
            raise UsageError(
                f"The store's days begin {f'in {zone}' if zone else 'by the offset of each time'}, so an "
                f"update can't use --time-zone {self.time_zone}. Leave the option out, or mine again."
            )
        given = {name: getattr(self, name) for name in ("time_format", "step_separator", "item_separator")}
        options = replace(
            self,
            time_bucket=bucket,
            time_zone=zone or self.time_zone,
            ties=remembered.ties,
            ignore_item=self.ignore_item or tuple(remembered.ignore_item),
            **{name: getattr(remembered, name) if value is None else value for name, value in given.items()},
        )
        vars(options)["remembered"] = remembered
        return options

    def changed(self, **changes: Any) -> "InputOptions":
        vars(options := replace(self, **changes))["remembered"] = self.remembered
        return options

    @property
    def names_columns(self) -> bool:
        return bool(self.customer or self.time or self.item or self.sequence or self.no_header)

    @property
    def has_settled_columns(self) -> bool:
        """Whether the store's columns hold. They say nothing about a table of another shape."""
        stored = self.remembered
        if self.no_header and not stored.no_header:
            return False
        return bool((stored.item and not self.sequence) or (stored.sequence and not self.item))

    @property
    def reading(self) -> Reading:
        """The store's, with each option that was given in the place of its own."""
        values: dict[str, Any] = (
            {} if self.has_settled_columns else dict.fromkeys(("customer", "time", "item", "sequence"))
        )
        values |= {
            each.name: value or None
            for each in fields(self)
            if each.init and each.name != "no_customer" and (value := getattr(self, each.name)) is not None
        }
        values |= {
            "no_header": self.no_header or self.remembered.no_header,
            "ties": "ordered" if self.ties == "ordered" else None,
            "time_zone": self.time_zone if self.time_bucket else None,
            "ignore_item": [label for label in self.ignore_item if label],
            "where": self.remembered.where,  # `conditions_of` merges these
        }
        return replace(self.remembered, **values)
