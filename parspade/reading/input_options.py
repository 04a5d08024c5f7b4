"""How to read an event log, and what a store remembers of it."""

import codecs
from dataclasses import dataclass, field, replace
from typing import Any

from parspade.errors import UsageError
from parspade.model.clock import parse_span
from parspade.model.input_formats import INPUT_FORMATS
from parspade.model.labels import clean_labels, several
from parspade.model.remembered import Remembered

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
    # Not an option: `over` puts the store's memory here.
    remembered: Remembered = field(default_factory=Remembered, init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        tidied: dict[str, Any] = {
            "where": tuple(map(str, several(self.where))),
            "ignore_item": tuple(clean_labels(several(self.ignore_item))),
        }
        for name in ("customer", "time", "item", "item_name", "time_bucket"):
            if getattr(self, name) is not None:
                tidied[name] = str(getattr(self, name))
        if self.input_format is not None:
            tidied["input_format"] = self.input_format.lower()
        if self.delimiter is not None:
            tidied["delimiter"] = _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
        vars(self).update(tidied)
        self._check()

    def _check(self) -> None:
        if self.input_format not in (None, *INPUT_FORMATS):
            raise UsageError(
                f"--input-format must be one of {', '.join(INPUT_FORMATS)}, not {self.input_format!r}."
            )
        if self.ties not in (None, "together", "ordered"):
            raise UsageError(f"--ties must be together or ordered, not {self.ties!r}.")
        if self.delimiter is not None and (len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n\0'):
            raise UsageError(f"--delimiter must be one ASCII character or 'tab', not {self.delimiter!r}.")
        if self.time_bucket is not None and not parse_span(self.time_bucket, "--time-bucket")[0]:
            raise UsageError("--time-bucket must be more than zero.")
        try:
            "".encode(codecs.lookup("utf-8" if self.encoding is None else self.encoding).name)
        except LookupError:
            raise UsageError(f"--encoding {self.encoding!r} is not a known text encoding.") from None

    def over(self, remembered: Remembered) -> "InputOptions":
        """These options, completed by those that a store remembered.

        Options about the meaning of rows are filled in. Those about one file's layout (columns, format,
        encoding, delimiter) stay unset, since the next file may differ: readers take them as hints.
        """
        bucket = remembered.time_bucket
        if self.time_bucket is not None and (
            bucket is None or parse_span(bucket, "") != parse_span(self.time_bucket, "")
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
        options = replace(
            self,
            time_bucket=bucket,
            time_format=remembered.time_format if self.time_format is None else self.time_format,
            ties=remembered.ties,
            ignore_item=self.ignore_item or tuple(remembered.ignore_item),
        )
        vars(options)["remembered"] = remembered
        return options
