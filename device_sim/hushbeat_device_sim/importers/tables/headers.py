"""What the usual column names mean. A rank is higher where the meaning is surer, and 0 for no."""

import re
import unicodedata
from functools import lru_cache

VALUE, AVERAGE, LONGER_NAME, PLAIN_NAME = 1, 2, 3, 4
"""The ranks of a heart-rate column, as in `value`, `Avg HR`, `wrist HR` and `HR`."""
OTHER_TIME, UNKNOWN_NAME, USUAL_TIME = 1, 2, 3
"""The ranks of a time column, as in `uploaded`, `moment` and `timestamp`."""
SURE_PERSON = 5
"""From this rank on, the name itself says that the column holds persons."""

# What records and Avro's JSON encoding put around a field's name: `value.time`, `userId.string`.
_WRAPPERS = re.compile(
    r"^((key|value|data|body|payload|fields|attributes|properties|meta|metadata)\.)+(?=\w)"
    r"|\.(string|int|long|float|double)$"
)
_WORD_BREAK = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z][A-Za-z])(?=[A-Z][a-z]{2})")
_BPM = re.compile(
    r"\b(heart ?rates?|hr|bpm|pulse( ?rate)?|beats (per )?min(ute)?|heart ?beats?|puls|hf|fc|pouls"
    r"|herzfrequenz|herzschlag|frequence cardiaque|rythme cardiaque|fre[cq]uencia cardiaca|pulso"
    r"|ritmo cardiaco|frequenza cardiaca|battito|hartslag|hartfrequentie|tetno|syke|пульс|чсс"
    r"|hjertefrekvens|hjartfrekvens|tep|tepova frekvence|pulzus|nab[i\u0131]z"
    r"|activities heart)\b"
    r"|心拍|脈拍|心率|脉搏|심박"
)
_PER_MINUTE = re.compile(
    r"(\b(1|b|s|count|beats|slag|schl\w+|уд) ?)?/ ?(min(ute)?|мин)\b", re.IGNORECASE
)
_BPM_UNIT = re.compile(r"\b(in|value|qty)\b")
_EXTREMES = (
    r"ma(x|ks)(i[a-z]*|ym[a-z]*)?|min(im[a-z]*)?|massim[ao]|peak|low(est)?|high(est)?|hochste?[rs]?"
    r"|niedrigste?[rs]?|tiefste?[rs]?|hoogste|laagste|hø[jy]este|laveste|hogsta|lagsta|korkein|alin"
    r"|naj[a-z]+|nej[a-z]+|yuksek|dusuk|макс\w*|мин(им\w*)?"
)
_RESTING = r"rest(ing)?|ruhe|repos[o]?|repouso|riposo|rust|hvile|vilo|lepo|spoczynk\w+|klidov\w+"
_AVERAGES = (
    r"avg|ave|average|mean|median|daily|ø|durchschn\w*?|mittel(wert)?|mittlere[rs]?|moy(en(ne)?)?"
    r"|medi[ao]|promedio|prom|gem(iddelde?)?|gennemsnit\w*?|gns|gjennomsnitt\w*?|genomsnitt\w*?"
    r"|snitt|medel|keski\w*?|sr(edni[ae]?)?|prumer\w*|atlag\w*?|ort(alama)?|средн\w*"
)
_COMPOUND = re.compile(
    rf"\b({_EXTREMES}|{_RESTING}|{_AVERAGES})"
    r"(?=(puls|herzfrequenz|hartslag|syke|pulzus|hr|hf|heartrate)\b)"
)
_OTHER_MEASURE = re.compile(
    rf"\b({_EXTREMES}|{_RESTING}|поко\w+|variab\w+|hrv|zones?|walking|recovery|reserve|target"
    r"|confidence|quality|accuracy|status|source|context|sd|std|ms|time(stamp)?|date|id|units?"
    r"|threshold|limit|alert|link|has|count|percent(age)?|baseline|cadence|steps|strokes"
    r"|resp(irat\w+)?|breath\w*|k?cal(ories)?|km|liters?|litres?|ml)\b"
    r"|最大|最高|最小|最低|安静|静息|変動|变异|최대|최고|최소|최저|안정"
)
_AVERAGE = re.compile(rf"\b({_AVERAGES})\b|平均|평균")
_TIME = re.compile(
    r"\b(time ?stamps?|date ?time|time|date|day|dt|ts|t|epoch|unix(time)?|utc|when|start|recorded"
    r"|measured|elapsed|seconds?|secs?|sek(unden)?|millis(econds)?|^m?s$|minute|zeit|uhrzeit|zeitstempel"
    r"|zeitpunkt|datum|heure|temps|horodatage|fecha|hora|tiempo|data|ora|tempo|tijd|tid|tidspunkt"
    r"|dato|aika|czas|godzina|время|дата)\b"
    r"|日時|時刻|時間|日付|时间|日期|시간|날짜"
)
_BOOKKEEPING = re.compile(
    r"\b(creat\w+|updat\w+|modified|export\w*|sync\w*|upload\w*|received|ingest\w*|insert\w*"
    r"|loaded|processed|enrol\w*|consent\w*)\b"
)
_END = re.compile(r"\b(end(ed|time|date)?|stop|finish(ed)?|ende|fin)\b")
_SESSION = re.compile(r"\b(session|workout|activity|exercise|training|cycle|sleep|visit|lap)\b")
_NOT_A_TIME = re.compile(r"\b(birth\w*|dob|zone|timezone|offset|duration|interval|id)\b")
_PERSON = (
    r"(person|user|u?subj(ect)?|participant|patient|athlete|member|wearer|individual|volunteer"
    r"|respondent|player|client|pseudonym|proband(en)?|teilnehmer|benutzer|personne|utilisateur"
    r"|persona|usuario|participante|paciente|sujet|deelnemer|deltager)"
)
_ID = r"(id(entifier)?|[ug]?uid|code|number|num|no|nr|key|pk|ref(erence)?|hash|label)"
# What may stand between the two, as in `participant_full_id`. A `patient_visit_id` is a visit's.
_ID_KIND = (
    r"(full|short|study|trial|unique|global|local|public|[ei][xn]ternal|anon\w*|pseudo\w*|hashed"
    r"|account|profile|record|id)"
)
_NOT_A_PERSON = re.compile(
    r"\b(device|sensor|source|session|workout|activity|group|arm|cohort|site|project|type|zip|post)\b"
    r"|^user label$"
)
# Names that may hold persons, but also rows, studies or devices; the likeliest last.
_MAYBE_PERSON = ("device id", "(full )?name|who", "u?id|eid", "(study|record) ?id")
_ZONE = re.compile(r"\b(time ?zone|tz(name|id)?|zeitzone|fuseau|zona horaria|tijdzone|tidszone)")
_HEART_RATE_ZONE = re.compile(r"time ?zone ?\d")
_OFFSET = re.compile(r"\b(utc|gmt|zone) ?(offset|diff|shift)|\boffset (from )?(utc|gmt)\b")
_UNITS = {
    0.001: r"ms|msec|milli\w*",
    3600: r"h|hrs?|hours?|stunden?|heures?|horas?|uur|timme",
    60: r"min(ut[eo]?[sn]?|uut)?|mins",
    1: r"s|secs?|second[eo]?s?|sek(und(en?)?)?|segundos?",
}


@lru_cache(maxsize=4096)
def words(header: str) -> str:
    """The header as lower-case words without accents: `HeartRate_(BPM)` as `heart rate bpm`."""
    header = unicodedata.normalize("NFKD", _WRAPPERS.sub("", header[:200]))
    spaced = _WORD_BREAK.sub(" ", header)
    bare = unicodedata.normalize("NFC", re.sub(r"[\u0300-\u036f]", "", spaced))
    return " ".join(re.findall(r"[^\W_]+", bare.lower()))


def mentions_heart_rate(text: str) -> bool:
    return bool(_BPM.search(_bpm_words(text)))


@lru_cache(maxsize=4096)
def bpm_rank(header: str) -> int:
    name = _bpm_words(header)
    if not _BPM.search(name):
        return VALUE * (name in ("value", "values", "wert", "valeur", "valor", "reading", "qty"))
    rest = _BPM_UNIT.sub("", _BPM.sub("", name)).strip()
    if _OTHER_MEASURE.search(rest):
        return 0
    if _AVERAGE.search(rest):
        return AVERAGE
    return LONGER_NAME if rest else PLAIN_NAME


def time_rank(header: str) -> int:
    name = words(header)
    if _NOT_A_TIME.search(name):
        return 0
    if is_end(header) or is_bookkeeping(header):
        return OTHER_TIME
    return USUAL_TIME if _TIME.search(name) else UNKNOWN_NAME


def person_rank(header: str) -> int:
    """An identifier ranks above a name, which two people may share."""
    name = words(header)
    if not _NOT_A_PERSON.search(name):
        identifier = rf"({_PERSON}( {_ID_KIND})? ?{_ID}|{_ID} {_PERSON})"
        if re.fullmatch(rf"{identifier}|{_PERSON}|p?pid", name):
            # A client may also be the app that sent the row.
            return SURE_PERSON if name.startswith("client") else SURE_PERSON + 2
        if re.fullmatch(rf"(\w+ )+{identifier}", name):
            return SURE_PERSON + 1
        if re.fullmatch(rf"{_PERSON} ?name|study {_PERSON}|health code|mrn", name):
            return SURE_PERSON
    ranks = (rank for rank, names in enumerate(_MAYBE_PERSON, 1) if re.fullmatch(names, name))
    return next(ranks, 0)


def is_identifier(header: str) -> bool:
    """Whether the column identifies something that could be a person, as `ring_id` does."""
    name = words(header)
    ends_as_id = re.search(r"\b(id|identifier|[ug]?uid|code|serial|e?mail|alias|token)$", name)
    return bool(person_rank(header) or ends_as_id) and not is_not_a_person(header)


def is_not_a_person(header: str) -> bool:
    """Whether the column names a session, a group or the like, rather than a person."""
    return bool(_NOT_A_PERSON.search(words(header)) or _SESSION.search(words(header)))


def is_kind(header: str) -> bool:
    """Whether the column says what each row measures, or over what span."""
    kinds = r"((data|record|row|sample) )?(type|kind)|metric|measure(ment)?|variable"
    return bool(re.fullmatch(f"{kinds}|granularity|resolution|aggregation|level", words(header)))


def is_summary(text: str) -> bool:
    """Whether a table's name, or a row's kind, says that it sums up other readings."""
    if re.search(r"\b(workouts|activities|sessions|exercises|laps)\b", words(text)):
        return True
    return bool(
        re.search(r"\b(daily|day(?! \d)|summar\w+|aggregated?|average|avg|mean)\b", words(text))
    )


def names_other_measure(name: str) -> bool:
    """Whether a file's or table's name says that its heart rates are resting ones, or the like."""
    extreme = re.search(r"\b(max(imum)?|minimum|recovery|walking)\b", words(name))
    other = re.search(r"resting|variability|zone", name.lower())
    return bool(other or (extreme and mentions_heart_rate(name)))


def is_zone(header: str) -> bool:
    name = words(header)
    return bool(_ZONE.search(name) or _OFFSET.search(name)) and not _HEART_RATE_ZONE.search(name)


def is_offset(header: str) -> bool:
    """Whether the column is an offset, either from UTC or from the start of a recording."""
    return "offset" in words(header).split()


def is_end(header: str) -> bool:
    return bool(_END.search(words(header)))


def is_bookkeeping(header: str) -> bool:
    """Whether the column says when a row was stored or sent, rather than measured."""
    return bool(_BOOKKEEPING.search(words(header)))


def is_session_time(header: str) -> bool:
    """Whether the column may be the start of the whole recording that a row belongs to."""
    return bool(_SESSION.search(words(header)))


def unit_seconds(header: str) -> float | None:
    """The length of the unit of time that the header names."""
    name = words(header)
    return next((size for size, unit in _UNITS.items() if re.search(rf"\b({unit})\b", name)), None)


def _bpm_words(header: str) -> str:
    return _COMPOUND.sub(r"\1 ", words(_PER_MINUTE.sub(" bpm", header[:200])))
