"""Which of two classes is the positive one."""

import re
from collections.abc import Iterable
from enum import IntEnum

from sidelong.io.records import Log
from sidelong.io.tables.events import event_among
from sidelong.io.tables.numbers import number
from sidelong.wording import clipped


class _Meaning(IntEnum):
    """What a class's name says, from most surely the negative class to most surely the positive."""

    HEALTHY = 0
    DENIED = 1
    HARMLESS = 2
    NOTHING = 3
    DISEASE = 4
    GRAVE = 5


def _words(words: str) -> str:
    return rf"(.* )?({words})( .*)?"


_HEALTHY = r"normal|norm|healthy|controls?|ctrl|hc|cn|nc|neg(ative)?|no?|false|absent|none|background|-"
# The first that fits the whole name counts. Names are in lower case, with spaces between their words.
_MEANINGS = {
    _Meaning.HEALTHY: [rf"(\d+ )?(class |label )?({_HEALTHY})( ?\d+)?"],
    _Meaning.DENIED: [
        r"(\d+ )?(no|non|not|without) .*|non.*|no(tumou?r|finding|cancer|dr|disease).*",
        r"un(infected|affected|remarkable).*|.* (neg|negative|free|absent)|intact|alive|survived|wild ?type",
        _words("normal|healthy|controls?"),
    ],
    _Meaning.HARMLESS: [
        _words("benign|low (grade|risk)|lgg|na?ev(us|i)|nv|moles?|bkl|keratosis|fibroadenoma|mild"),
        "others?|rest|stroma|benign.*|low(er)?( .*)?",
    ],
    _Meaning.GRAVE: [
        ".*(malig|cancer|carcinoma|melanoma|sarcoma|blastoma|lymphoma|leuka?emia|metasta).*",
        _words("mel|bcc|scc|idc|hgg|gbm|high (grade|risk)|invasive|severe"),
    ],
    _Meaning.DISEASE: [
        ".*(tumou?r|disease|abnormal|anomal|patholog|pneumo|covid|fractur|infect|parasit|ha?emorrhag).*",
        ".*(effusion|edema|stroke|infarct|dement|alzheimer|parkinson|cataract|malaria|ulcer|polyp).*",
        _words(r"\w+(omas?|itis|[oa]sis|pathy|megaly|plasia)"),
        _words("pos|positive|present|sick|ill|dead|died|lesions?|nodules?|mass|tb|dr|amd"),
        r"y|yes|true|cases?|patients?|\+",
    ],
}


def negative_and_positive(pair: Iterable[str], log: Log) -> tuple[str, str]:
    """Order two labels, and say why."""
    negative, positive = sorted(pair, key=lambda label: (number(label) or 0, label.casefold()))
    event = event_among([negative, positive])
    gap = _meaning(positive) - _meaning(negative) or (event == positive) - (event == negative)
    if gap < 0:
        negative, positive = positive, negative
    if gap:
        why = "the names say that it has the disease or finding"
    elif number(positive) is not None and number(negative) is not None:
        why = "it is the higher number"
    else:
        why = "it comes later in the alphabet; the names do not say which is the disease"
    log.note(
        f"{clipped(positive)} is taken as the positive class, since {why}. --positive chooses the other."
    )
    return negative, positive


def _meaning(label: str) -> _Meaning:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()
    name = " ".join(re.findall(r"[^\W_]+", parted)) or parted
    fitting = (said for said, patterns in _MEANINGS.items() if re.fullmatch("|".join(patterns), name))
    return next(fitting, _Meaning.NOTHING)
