"""The words of ARFF: quoting, escapes, comments and date patterns."""

import re

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PIECE = re.compile(rf"""{QUOTED}|[,{{}}%]|\s+|[^\s,{{}}%]+""")
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"})
_PLAIN = re.compile(r"""[^\s,{}%'"\\@]+""")
_JAVA_DATE_FIELDS = {
    "yyyy": "%Y", "y": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m",
    "dd": "%d", "d": "%d", "DDD": "%j", "D": "%j", "EEEE": "%A", "EEE": "%a", "E": "%a",
    "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M", "ss": "%S", "s": "%S",
    "SSS": "%f", "a": "%p", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z", "z": "%Z",
}  # fmt: skip


class ArffSyntaxError(Exception):
    """What is wrong with a line. The reader adds which line it is."""


def pieces(line: str) -> list[str]:
    """Cut a line into words, quoted words, spaces, commas and braces, up to any comment."""
    found = _PIECE.findall(line)
    if "%" in found:
        del found[found.index("%") :]
    while found and found[-1].isspace():
        found.pop()
    return found


def split_at_commas(found: list[str]) -> list[str]:
    values = [""]
    for piece in found:
        if piece == ",":
            values.append("")
        else:
            values[-1] += piece
    return [value.strip() for value in values]


def split_at_spaces(found: list[str]) -> list[str]:
    """Weka parts values at spaces as well as at commas."""
    return [piece for piece in found if piece != "," and not piece.isspace()]


def unquote(word: str) -> str:
    if not word.startswith(("'", '"')):
        return word
    if not re.fullmatch(QUOTED, word):
        raise ArffSyntaxError(f"the quotes of {word[:40]!r} do not match")
    return re.sub(r"\\(.)", lambda escape: _UNESCAPED.get(escape[1], escape[1]), word[1:-1])


def quote(text: str) -> str:
    is_plain = _PLAIN.fullmatch(text) and text != "?"
    return text if is_plain else f"'{text.translate(_ESCAPES)}'"


def strptime_format(pattern: str) -> str:
    """Translate a pattern of Java's SimpleDateFormat, such as ``yyyy-MM-dd``."""

    def translate(part: re.Match[str]) -> str:
        if part[2] is None:
            return (part[0].strip("'") or "'").replace("%", "%%")
        if part[0] not in _JAVA_DATE_FIELDS:
            raise ArffSyntaxError(f"{part[0]!r} in the date pattern is not supported")
        return _JAVA_DATE_FIELDS[part[0]]

    return re.sub(r"('[^']*'|%)|([a-zA-Z])\2*", translate, pattern)
