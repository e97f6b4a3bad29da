"""What the names of columns say about them. This is the one vocabulary for that."""

import re
from functools import lru_cache


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MACHINES = (
    "device machine turbine asset equipment host hostname node vehicle furnace engine station "
    "maschine anlage máquina equipo 装置 设备"
)
_NAMES = {
    "time": "time timestamp stamp ts datetime t epoch unix zeit zeitstempel uhrzeit heure "
    "horodatage hora tiempo horário 時刻 日時 时间 시간 время",
    "date": "date datum fecha 日付 日期 дата",
    "start": "start begin raised on when seconds detected occurred",
    "counter": "sec secs second seconds min mins minute minutes hour hours day days week weeks "
    "month months cycle cycles step steps seq sequence serial sample batch lot cumulative "
    "counter odometer",
    "end": "end ended off clear cleared stop finish resolved closed reset rtn return recovered "
    "gone ende gegangen fin",
    "ack": "ack acked acknowledge acknowledged",
    "duration": "duration dauer durée duración duração durata 継続 持续",
    "id": "id pid no nr num number index uuid nummer numéro número 番号",
    "machine": _MACHINES,
    "device": f"{_MACHINES} case trace sequence seq member unit patient bed session batch "
    "serial run 床",
    "event": "event alarm activity alert concept alarme alarma allarme evento meldung ereignis "
    "störung évènement アラーム 警報 报警 告警 알람",
    "message": "message msg meldetext mensaje mensagem",
    "fault": "fault failure error fehler",
    "code": "code tag tagname signal cause código コード 代码",
    "kind": "class type kind typ tipo flags",
    "text": "text name description desc label content remark template descripción descrição "
    "beschreibung display displaypath 要因 内容",
    "source": "source point module path",
    "state": "state status active transition action zustand etat état estado stato 状態 状态",
    "change": "transition action",
    "priority": "priority severity level urgency prio priorität priorité prioridad レベル 级别",
    "console": "console",
    "category": "category cat group family",
    "person": "user username operator resource technician by owner assignee comment usuario "
    "operador benutzer bediener utilisateur opérateur",
    "identity": "name serial org ip host",
    "quantity": "count qty quantity menge",
    "tag": "tag tagname variable var signal sensor parameter point channel metric item node field "
    "attribute analyte name key series messstelle path",
    "value": "value val wert valeur valor reading result pv varvalue tagvalue realvalue",
    "limit": "alarms state condition limit priority severity action",
    "record": "record subject participant",
    "place": "site plant line location well sample",
    "basket": "order basket transaction trans tid ticket invoice receipt bill cart purchase "
    "workorder wo",
    "item": "item items itemname product products article part parts sku component description",
}
NAMES = {role: word_set(words) for role, words in _NAMES.items()}
"""The words that hint at each role of a column."""

_JOINTS = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})"
    r"|(?i:(?<=^event|^alarm)(?=id|time|type|state|name|text|code|class|flags))"
)
_SUFFIXES = word_set("no nr id index number s ms h utc")


def words_of(name: str) -> list[str]:
    """The words of a name such as ``machineID``, ``eventtype`` or ``Time_ms``, in lower case."""
    return re.findall(r"[^\W\d_]+", _JOINTS.sub(" ", name).casefold())


@lru_cache(2**15)
def is_named(name: str, *roles: str) -> bool:
    """Whether a name hints at one of some roles. Chinese and Japanese have no spaces to go by."""
    words = words_of(name)
    return any(x in words or (x >= "⺀" and x in name) for role in roles for x in NAMES[role])


def is_called(name: str, *roles: str) -> bool:
    """Whether a name's last noun does: ``sample time`` is a time, but ``time limit`` is not."""
    return is_named(next((x for x in reversed(words_of(name)) if x not in _SUFFIXES), ""), *roles)
