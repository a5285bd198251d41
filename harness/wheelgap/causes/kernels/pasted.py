"""The lines of a profile whose line ends were lost or moved on its way through mail."""

import re

LABEL = r"GPU[ ]activities|API[ ]calls|Range|Open(?:ACC|MP)[ ]\(\w+\)"
_NUMBER = r"\d[\d.,]{0,30}"
# Whatever starts a line in either tool's output. Each match takes in all that could be mistaken
# for another start.
_START = re.compile(
    rf"""(?<![^ ])(?:
        =+\d*=+
      | "?(?:{LABEL})"?(?::(?!:)\s*(?:{_NUMBER}%)?|[,;\t|](?=\s*"?(?:\d|$)))
      | (?:"?Type"?\W+)?"?Time\ ?\(%\)
      | "?Total\ \([KMG]?i?B\)
      | {_NUMBER}%
      | (?:\d+[.,]\d\ +)(?:{_NUMBER}\ +)*{_NUMBER}
      | "?{_NUMBER}"?[,;\t|]"?{_NUMBER}"?[,;\t|]"?\d
      | (?:"")?[,;\t|]"?%
      | [+:]?-{{3,}}
      | \*\*\ (?:CUDA|NVTX|OS)
      | \[\d+/\d+\]
      | (?:Generating\ )?(?:CUDA|NVTX|Operating\ System)[\w -]{{0,40}}\ Statistics
      | (?:Generating|Generated|Exporting|Processing|Using|SKIPPED|NOTICE)[: ]
    )""",
    re.X,
)


def holds_more(name: str) -> bool:
    """Whether what was taken for a name runs on into the next line of the table."""
    return bool(_START.search(name, 1))


def relined(lines: list[str]) -> list[str]:
    joined = " ".join(line.strip(" ") for line in lines)
    return _START.sub(lambda start: f"\n{start[0]}", joined).split("\n")


def name_at_start(text: str) -> str:
    """A kernel's name, without the words of a mail that follow it."""
    depth, word = 0, 0
    for at, letter in enumerate(text):
        depth += (letter in "<([") - (letter in ">)]")
        if letter == "…":
            return text[: at + 1]
        if letter in ' "' and depth <= 0:
            if not re.fullmatch(r"void|.*(::type|_t<.*>)", text[word:at]):
                return text[:at]
            word = at + 1
    return text
