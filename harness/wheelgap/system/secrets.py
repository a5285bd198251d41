"""Masks credentials in text: those in URLs, and the values of variables whose names look secret.

A value is found in two ways. After its name, as in `HF_TOKEN=abc`, it is masked in any text, also
in a run that was stored long ago. A value that this process has seen, in its environment or through
`learn`, is masked wherever it stands.
"""

import json
import os
import re
import threading
from collections.abc import Iterator, Mapping

MASK = "****"

# A name's words are set apart by underscores, so that TOKENIZERS_PARALLELISM is no secret.
_SECRET_NAME = re.compile(
    r"PASSW(OR)?D|PASSPHRASE|SECRET|CREDENTIAL|TOKEN(_|\d*$)|(API|ACCESS|PRIVATE)_?KEY"
    r"|(^|_)(KEY|PASS|PAT|AUTH|AUTHORIZATION|BEARER|COOKIE|DSN|JWT|WEBHOOK)(_?\d*|_ID|_URL)$|_PWD$",
    re.I,
)
# In lower case, these are as often a workload's argument, such as sort_key or pad_token.
_SECRET_ARGUMENT = re.compile(
    r"passw(or)?d|passphrase|secret|(api|access|private)_?key|(^|api_|access_|auth_|hf_)token$",
    re.I,
)
_SWITCHES = ("", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null")
# A shorter value would be found in other text too, so it is masked only after its name.
_SHORTEST_VALUE = 6
_PLAIN = re.compile(r"[a-z]{,12}|\d{,12}")
# CI systems have keys that name a job or a cache, such as STEP_KEY=pip-1.9.1.
_LABEL = re.compile(r"[a-z]{,12}\d{,4}([-_./ ][a-z]{,12}\d{,4})++")

# In a Python string, a name may follow \n, and its quotes may be escaped for that or for a shell.
_ESCAPED_QUOTE = r"""(?:'"'"'|\\{1,3}['"])"""
_QUOTE = rf"""(?:{_ESCAPED_QUOTE}|['"])"""
_NAMED = re.compile(
    r"(?:(?<![\w\\])|(?<=\\n))(?P<variable>env\.)?(?P<name>[A-Za-z_]\w{0,99}+)"
    rf"""(?P<sign>(?:{_QUOTE}\])?[ ]?=[ ]?(?=[bru]?{_QUOTE})|(?::[A-Z]+)?=(?!=)|['"]?:[ \t]+)"""
)
_QUOTED = (
    rf"(?P<opening>[bru]?(?P<quote>{_QUOTE}))"
    r"""(?>\\.|.){,9999}?(?P=quote)"""
)
# After NAME=, as in a side's settings, a comma ends the value only before another name.
_ASSIGNED = re.compile(rf"""{_QUOTED}|(?:[^\s,'"`&]|,(?![\w.]+=|\s|$))*+""")
# After NAME:, as in YAML, JSON and Python.
_MAPPED = re.compile(rf"""{_QUOTED}|(?![{{\[|>&])[^\s,}}\]]*+""")
_FLAG_START = re.compile(r"--(?:[a-z]+-)+$|(?<![\w-])-$")
_HINT = re.compile(
    r"pass|secret|credential|token|key|pat(?![a-z])|auth|bearer|cookie|dsn|jwt|hook|pwd"
)

# Each repeat stops at the next URL, which keeps the search linear.
_IN_URLS = (
    # user:password@, even if the password has a slash that was never escaped; or token@.
    (re.compile(r"://[^/\s:@\[]+:(?!\d+/)(?:(?!://)\S)+@|://(?!git@)[^/\s]+@"), "://****@"),
    # A URL that was taken for a path has one slash left.
    (re.compile(r"\b(https?:/)[^/\s]+@"), r"\1****@"),
    # conda's channel tokens.
    (re.compile(r"(://[^/\s]+/t/)[\w-]+(?=/)"), r"\1****"),
    (
        re.compile(
            r"([?&](?:[\w-]{0,30}(?:token|secret|password|signature|credential|key)|sig|auth)=)"
            r"[^&#\s\"'<>)]+",
            re.I,
        ),
        r"\1****",
    ),
)

_lock = threading.Lock()
# Each text to look for, with what replaces it. The longest is first, since one may hold another.
_values: tuple[tuple[str, str], ...] = ()
_names: set[str] = set()


def is_secret(name: str, value: str, *, variable: bool = False) -> bool:
    """Whether a named value is to be masked. A name in capitals is taken for a variable's."""
    return _names_secret(name, variable) and value.lower() not in _SWITCHES


def learn(named: Mapping[str, str], *, variables: bool = True) -> None:
    """From now on, mask the secret ones among these settings in any text."""
    global _values
    secret = {n: value for n, value in named.items() if is_secret(n, value, variable=variables)}
    masks = dict(
        (spelling, MASK)
        if len(spelling) >= _SHORTEST_VALUE
        else (f"{name}={spelling}", f"{name}={MASK}")
        for name, value in secret.items()
        for part in (value, *value.splitlines())
        for spelling in _spellings(part.strip())
        if spelling
    )
    with _lock:
        _names.update(secret)
        _values = tuple(sorted({*_values, *masks.items()}, key=lambda each: -len(each[0])))


def learn_environment(variables: Mapping[str, str]) -> None:
    """As `learn`, but a value that the user's own environment has may be a mere word or a path."""
    learn(
        {
            name: value
            for name, value in variables.items()
            if is_secret(name, value, variable=True)
            and not (os.environ.get(name) == value and _is_ordinary(name, value))
        }
    )


def _is_word(text: str) -> bool:
    """Whether a text is one plain word, which a secret may share with anything by chance."""
    return bool(_PLAIN.fullmatch(text))


def redact(text: str) -> str:
    """The text with every credential replaced by `MASK`. Masking it again changes nothing."""
    for value, mask in _values:
        if value in text and _is_word(value):
            text = re.sub(rf"(?<![^\W_]){value}(?![^\W_])", mask, text)
        else:
            text = text.replace(value, mask)
    return redact_evident(text)


def redact_evident(text: str) -> str:
    """As `redact`, but by the text alone: the values in URLs and after secrets' names."""
    if ":/" in text or "?" in text:
        for pattern, mask in _IN_URLS:
            text = pattern.sub(mask, text)
    return "".join(_masked_after_names(text)) if _HINT.search(text.lower()) else text


def _is_ordinary(name: str, value: str) -> bool:
    is_mere_key = name.upper().endswith("_KEY") and not _SECRET_ARGUMENT.search(name)
    is_path = value.startswith(("/", "~")) and os.path.exists(os.path.expanduser(value))
    return _is_word(value) or is_path or (is_mere_key and bool(_LABEL.fullmatch(value)))


def _masked_after_names(text: str) -> Iterator[str]:
    """The text in pieces, with `MASK` in place of each value that follows a secret's name."""
    done = 0
    for found in _NAMED.finditer(text):
        is_assigned, is_variable = "=" in found["sign"], bool(found["variable"])
        if found.start() < done or not any(_names_secret(n, is_variable) for n in _readings(found)):
            continue
        after = (_ASSIGNED if is_assigned else _MAPPED).match(text, found.end())
        if not after or after[0].strip("'\"").lower() in _SWITCHES or _is_no_value(found, after):
            continue
        # A bare mask would not be valid YAML.
        quote = after["quote"] or ("" if is_assigned else "'")
        yield f"{text[done : found.end()]}{after['opening'] or quote}{MASK}{quote}"
        done = after.end()
    yield text[done:]


def _readings(named: re.Match[str]) -> Iterator[str]:
    """A name, and what it stands for in a flag: KEY in `-DKEY`, and api_key in `--api-key`."""
    name, before = named["name"], named.string[max(named.start() - 40, 0) : named.start()]
    yield name
    if flag := _FLAG_START.search(before):
        yield (
            name.removeprefix("D")
            if flag[0] == "-"
            else (flag[0].lstrip("-") + name).replace("-", "_")
        )


def _is_no_value(named: re.Match[str], after: re.Match[str]) -> bool:
    """Whether it is prose, as in `bad token: x`, or code, as in `sign(data, secret=name)`."""
    name, before = named["name"], named.string[max(named.start() - 200, 0) : named.start()]
    if "=" not in named["sign"]:
        return before.endswith(".") or (name.isalpha() and not name.isupper())
    is_in_call = before.endswith(("(", ", ")) and before.count("(") > before.count(")")
    return is_in_call and name.islower() and not named["variable"] and not after["quote"]


def _names_secret(name: str, is_variable: bool) -> bool:
    pattern = _SECRET_NAME if is_variable or name.isupper() else _SECRET_ARGUMENT
    return name in _names or bool(pattern.search(name))


def _spellings(value: str) -> set[str]:
    """A value as it is, and as JSON, Python, YAML and the shell quote it."""
    return {
        value,
        json.dumps(value)[1:-1],
        repr(value)[1:-1],
        value.replace("'", "''"),
        value.replace("'", "'\"'\"'"),
    }


learn_environment(os.environ)
