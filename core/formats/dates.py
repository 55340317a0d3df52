"""Dates as instruments, spreadsheets and people spell them, read by dateutil."""

import datetime
import re
from typing import Literal

from dateutil import parser

Order = Literal["day first", "month first"]
ORDERS: tuple[Order, ...] = ("day first", "month first")

_LONGEST = 60  # characters: a weekday, a date, a time and a zone fit
_MONTHS = (
    "Jan January janv janvier Januar Jänner ene enero gen gennaio",
    "Feb February fév févr février fev fevr fevrier Februar febrero febbraio",
    "Mar March mars Mär Mrz März marzo",
    "Apr April avr avril abr abril aprile",
    "May mai mayo mag maggio",
    "Jun June juin Juni junio giu giugno",
    "Jul July juil juillet Juli julio lug luglio",
    "Aug August aoû août aou aout ago agosto",
    "Sep Sept September septembre septiembre set settembre",
    "Oct October octobre Okt Oktober octubre ott ottobre",
    "Nov November novembre noviembre",
    "Dec December déc décembre decembre Dez Dezember dic diciembre dicembre",
)


class _Words(parser.parserinfo):
    """The months in English, French, German, Spanish and Italian."""

    MONTHS = [tuple(names.split()) for names in _MONTHS]  # noqa: RUF012
    JUMP = [*parser.parserinfo.JUMP, "_", "er"]  # noqa: RUF012


_PARSER = parser.parser(_Words())
# dateutil fills in what the text lacks, so a date is whole only if both of these give the same.
_FILLERS = (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3))


def date_readings(text: str) -> dict[Order, datetime.date]:
    """The date that ``text`` means under each order of day and month that fits it.

    A spelling that starts with the year, or names the month, gives the same date under both.
    """
    if len(text) > _LONGEST:
        return {}
    numeric = re.match(r"\s*(\d\d?)\W+\d\d?\W+\d", text)
    readings: dict[Order, datetime.date] = {}
    for order in ORDERS:
        day_first = bool(numeric) and order == "day first"
        try:
            date, other = (
                _PARSER.parse(text, filler, ignoretz=True, dayfirst=day_first).date()
                for filler in _FILLERS
            )
        except (ValueError, ArithmeticError):
            continue
        # Where the order asked for gives no date, dateutil takes the other one.
        in_order = not numeric or int(numeric[1]) == (date.day if day_first else date.month)
        if date == other and in_order:
            readings[order] = date
    return readings
