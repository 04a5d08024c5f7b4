"""When two spellings are the same item or customer. The readers apply these rules to whole columns."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

# Unicode's white space, the zero-width space, a stray byte-order mark and the NULs that pad fields.
OUTER_SPACE = "\0 \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200C))
)
NO_BREAK_SPACE = "[\xa0\u2007\u202f]"
WHOLE_NUMBER_WITH_POINT = r"^(-?(?:0|[1-9][0-9]*))\.0+$"


def spell(value: object) -> str:
    """A value as text. A number has one spelling, whatever its type."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float | Decimal):
        return str(value)
    text = f"{Decimal(str(value)):f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def clean_labels(values: Iterable[object]) -> list[str]:
    return [re.sub(NO_BREAK_SPACE, " ", _trimmed(value)) for value in values]


def clean_customer_ids(values: Iterable[object]) -> list[str]:
    """17850.0 is 17850: pandas writes ids that way once one of them is missing. Inner spaces stay."""
    return [re.sub(WHOLE_NUMBER_WITH_POINT, r"\1", _trimmed(value)) for value in values]


def _trimmed(value: object) -> str:
    return unicodedata.normalize("NFC", spell(value).strip(OUTER_SPACE))


def several(values: object) -> Iterable[object]:
    """A repeatable option as Python users give it: None, one value or many."""
    if values is None:
        return ()
    return values if isinstance(values, Iterable) and not isinstance(values, str) else (values,)
