"""What the usual column names mean. Each function ranks a header: higher is surer, 0 is no."""

import re
import unicodedata

_BPM = re.compile(
    r"\b(heart ?rates?|hr|bpm|pulse( ?rate)?|beats (per )?min(ute)?|heart ?beats?|puls|hf|fc|pouls"
    r"|herzfrequenz|herzschlag|frequence cardiaque|rythme cardiaque|fre[cq]uencia cardiaca|pulso"
    r"|ritmo cardiaco|frequenza cardiaca|battito|hartslag|tetno|syke|пульс|чсс)\b"
    r"|心拍|脈拍|心率|脉搏|심박"
)
_PER_MINUTE = re.compile(r"(\b(1|b|s|count|beats) ?)?/ ?min(ute)?\b", re.IGNORECASE)
_BPM_UNIT = re.compile(r"\b(in|value)\b")
_OTHER_MEASURE = re.compile(
    r"\b(rest(ing)?|ruhe|max(imum)?|min(imum)?|peak|lowest|highest|variability|hrv|zones?|walking"
    r"|recovery|reserve|target|confidence|quality|status|source|context|sd|std|ms|time|date|id)\b"
)
_AVERAGE = re.compile(r"\b(avg|average|mean|median)\b")
_TIME = re.compile(
    r"\b(time ?stamps?|date ?time|time|date|day|ts|t|epoch|unix(time)?|utc|when|start|recorded"
    r"|measured|elapsed|seconds|secs|minute|zeit|uhrzeit|zeitstempel|zeitpunkt|datum|heure"
    r"|horodatage|fecha|hora|data|ora|tijd|tid|czas|время|дата)\b"
    r"|日時|時刻|時間|日付|时间|日期|시간|날짜"
)
_OTHER_TIME = re.compile(r"\b(end|stop|creat\w+|updat\w+|modified|export\w*|sync\w*|upload\w*)\b")
_NOT_A_TIME = re.compile(r"\b(birth\w*|dob|zone|offset|duration|id)\b")
_PERSON = re.compile(
    r"(person|user|subject|participant|patient|athlete|member|wearer|individual|volunteer|proband"
    r"|teilnehmer|benutzer|personne|utilisateur|persona|usuario)( ?(id|name|code|number|no))?|pid"
)


def words(header: str) -> str:
    """`HeartRate_(BPM)` as `heart rate bpm`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKD", header[:200]))
    bare = unicodedata.normalize("NFC", re.sub(r"[\u0300-\u036f]", "", spaced))
    return " ".join(re.findall(r"[^\W_]+", bare.lower()))


def bpm_rank(header: str) -> int:
    """4 for a plain name, 3 for a longer one, 2 for an average, 1 for a mere `value`."""
    name = words(_PER_MINUTE.sub(" bpm", header[:200]))
    if not _BPM.search(name):
        return int(name in ("value", "values", "wert", "valeur", "valor", "reading", "qty"))
    rest = _BPM_UNIT.sub("", _BPM.sub("", name)).strip()
    if _OTHER_MEASURE.search(rest):
        return 0
    if _AVERAGE.search(rest):
        return 2
    return 3 if rest else 4


def time_rank(header: str) -> int:
    """3 for a usual name, 2 for an unknown one, 1 for a time other than the reading's."""
    name = words(header)
    if _NOT_A_TIME.search(name):
        return 0
    if _OTHER_TIME.search(name):
        return 1
    return 3 if _TIME.search(name) else 2


def person_rank(header: str) -> int:
    """2 for a person, 1 for what may be one."""
    name = words(header)
    if _PERSON.fullmatch(name):
        return 2
    return int(name in ("id", "name", "full name", "who", "uid", "device id"))


def is_kind(header: str) -> bool:
    """Whether the column says what each row measures."""
    return words(header) in ("type", "data type", "metric", "measure", "measurement", "variable")


def is_offset(header: str) -> bool:
    return bool(re.fullmatch(r"(utc |time |tz )?offset|time ?zone|tz", words(header)))
