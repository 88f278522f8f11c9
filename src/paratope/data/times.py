"""Units of time, and numbers that count them since 1970."""

HOUR, DAY = 3600, 86_400
#: Seconds since 1970 are told from other numbers by falling in 1998 to 2096.
_EARLIEST, _LATEST = 9e8, 4e9


def ticks_in_a_second(low: float, high: float) -> float | None:
    """Where numbers from `low` to `high` can be times since 1970: 1 if they count seconds, 1,000 if
    milliseconds, and so on to nanoseconds."""
    fitting = (n for n in (1.0, 1e3, 1e6, 1e9) if low / n > _EARLIEST and high / n < _LATEST)
    return next(fitting, None)
