"""Dates as instruments, spreadsheets and people spell them."""

import datetime
import re
import unicodedata
from typing import Literal

Order = Literal["day first", "month first"]

# English, French, German, Spanish and Italian, by their first letters.
_MONTHS = (
    "jan|ene|gen",
    "feb|fev",
    "mar|mrz",
    "apr|avr|abr",
    "may|mai|mag",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|aou|ago",
    "sep|set",
    "oct|okt|ott",
    "nov",
    "dec|dez|dic",
)
_CLOCK = re.compile(r"[t\s,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s?([ap]m)?\s?(z|utc|[+-]\d\d:?\d\d)?$")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th|er)\b")


def date_readings(text: str) -> dict[Order, datetime.date]:
    """The date that ``text`` means under each convention that gives one.

    A spelling that leaves no doubt gives the same date under every convention.
    """
    if len(text) > 60:
        return {}
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower().strip()
    plain = _ORDINAL.sub("", _WEEKDAY.sub("", _CLOCK.sub("", plain)))
    if compact := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)", plain):
        plain = "-".join(compact.groups())
    parts = re.findall(r"\d+|[a-z]+", plain)
    if len(parts) != 3 or re.search(r"[^a-z\d\s./,_-]", plain):
        return {}
    first, second, third = parts
    orders: dict[Order, tuple[str, str, str]] = {
        "day first": (third, second, first),
        "month first": (third, first, second),
    }
    if first.isalpha():
        orders = dict.fromkeys(orders, orders["month first"])
    elif len(first) == 4:
        orders = dict.fromkeys(orders, (first, second, third))
    elif second.isalpha():
        orders = dict.fromkeys(orders, orders["day first"])
    return {order: date for order, fields in orders.items() if (date := _date(*fields))}


def _date(year: str, month: str, day: str) -> datetime.date | None:
    if month.isalpha():
        month = next((str(n) for n, start in enumerate(_MONTHS, 1) if re.match(start, month)), "")
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    try:
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        return datetime.date(century + int(year), int(month), int(day))
    except ValueError:
        return None
