"""What the names of columns say about them."""

import re


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def words_of(name: str) -> set[str]:
    """The words of a name such as ``machineID`` or ``Time_ms``, in lower case."""
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


TIME_NAMES = word_set(
    "time timestamp stamp ts datetime date t start begin raised on when seconds epoch detected "
    "occurred zeit zeitstempel datum uhrzeit heure horodatage fecha hora"
)
END_NAMES = word_set(
    "end off clear cleared stop ack acknowledged duration finish resolved closed reset rtn return "
    "recovered ende gegangen dauer fin"
)
DEVICE_NAMES = word_set(
    "case trace sequence seq device machine turbine asset equipment member unit host hostname node "
    "patient session vehicle furnace engine station batch serial run maschine anlage"
)
"""Of columns that name what a row belongs to."""
