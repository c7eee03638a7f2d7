"""The names that labs give to columns, variables and units. Letter case never matters."""

import re
import unicodedata
from functools import lru_cache

TIME = r"t|(elapsed[ _]?)?times?|time[ _]?stamps?|seconds|.* time series"
LABEL = (
    r"(labels?|class|(re)?stim(ulus)?|condition|gesture|target|movement|motion|activity"
    r"|(trial|event)[ _]?type)([ _]?(id|idx|index|code|number|type|name|label))?"
)
LIKE_LABEL = (
    rf"y|.*(label|class|gesture).*|(.*[ _.-])?({LABEL}|category|task|action|pose|posture|grasp"
    r"|grip|state|exercise|output)([ _.-].*|\d+|id)?"
)
"""A channel of such a name is asked about even if it never changes."""
TRIGGER = rf"trig|triggers?|markers?|events?|ttl|{LABEL}"
"""A channel of such a name marks trials."""
REPETITION = r"(re)?repetition|rep|trial([ _]?(id|number))?"
SUBJECT = r"(subject|participant|animal)([ _]?(id|number))?"
AUXILIARY = (
    rf"{TRIGGER}|{REPETITION}|status|sync|(sti|trig|trigger|ttl|marker|event)[ _-]?(\d+|channel)"
)
"""A channel of such a name is never signal."""

SECONDS = dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0) | {"min": 60.0}
SECONDS |= dict.fromkeys(("ms", "msec", "millisec", "millisecond", "milliseconds"), 1e-3)
SECONDS |= dict.fromkeys(("us", "\N{GREEK SMALL LETTER MU}s", "microseconds"), 1e-6) | {"ns": 1e-9}

_MICROVOLTS = {"v": 1e6, "volt": 1e6, "mv": 1e3, "millivolt": 1e3, "nv": 1e-3}
_MICROVOLTS |= {"uv": 1.0, "\N{GREEK SMALL LETTER MU}v": 1.0, "microvolt": 1.0}
_WITH_UNIT = re.compile(r"(.*?)\s*[(\[]([^(\[]*)[)\]]|(.*)[ _/,]\s*(\w+)")


@lru_cache(maxsize=2**14)  # a folder's files share their names
def is_named(name: str, names: str) -> bool:
    return re.fullmatch(names, name.strip(), re.I) is not None


def folded(label: str) -> str:
    """The same for labels that differ only in letter case or in how Unicode spells them."""
    return unicodedata.normalize("NFKC", label).casefold()


def microvolts(unit: str) -> float | None:
    """How many of them `unit` is, or None if it is no unit of voltage."""
    return _MICROVOLTS.get("".join(unit.split()).casefold().removesuffix("s"))


def split_unit(heading: str) -> tuple[str, str]:
    """("a", "mV") from "a (mV)" or "a_mV". Without brackets, only a known unit counts."""
    heading = " ".join(unicodedata.normalize("NFKC", heading).split())
    found = _WITH_UNIT.fullmatch(heading)
    if found and found[2] is not None:
        return found[1], found[2].strip()
    if found and (microvolts(found[4]) or is_time_unit(found[4])):
        return found[3].strip(" ,"), found[4]
    return heading, heading if microvolts(heading) else ""


def is_time_unit(unit: str) -> bool:
    return unit.casefold() in (*SECONDS, "sample", "samples")
