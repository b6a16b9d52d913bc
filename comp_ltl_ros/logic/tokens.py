"""Formula text as tokens, with every word resolved against the arena's names."""

import difflib
import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from comp_ltl_ros.errors import Code, InputError, LimitError

MAX_NESTING = 150
PREFIX = frozenset("!FGX")
_SPELLINGS = {
    "F": "<> ◇ ◊ ⋄ ♢ eventually",
    "G": "[] □ ◻ ☐ always",
    "X": "○ ◯ next",
    "U": "until",
    "R": "",
    "W": "",
    "M": "",
    "!": "~ ¬ not",
    "&": "&& ∧ /\\ and",
    "|": "|| ∨ \\/ or",
    "^": "⊕",
    "->": "=> --> → ⇒",
    "<->": "<=> <--> ↔ ⇔",
    "true": "",
    "false": "",
    "(": "",
    ")": "",
}
_OPERATORS = {spelling: op for op, others in _SPELLINGS.items() for spelling in (op, *others.split())}
# These are operators only after an operand, where no name can stand, so they remain free as names.
_INFIX_WORDS = {"V": "R", "release": "R", "xor": "^", "implies": "->", "iff": "<->"}
OPERATOR_WORDS = frozenset(spelling for spelling in _OPERATORS if spelling.islower())
_SYMBOLS = sorted((spelling for spelling in _OPERATORS if not spelling.isalpha()), key=len, reverse=True)
_NOT_IN_WORDS = re.escape("".join(_SYMBOLS) + '"“”„{};,*+^\\')
_SINGLE_QUOTES = "'\u2018\u2019"
_TOKEN = re.compile(
    rf"""(?P<symbol>{"|".join(map(re.escape, _SYMBOLS))})
    | X\s*\[\s*(?P<nexts>[0-9]+)\s*\]
    | ["“”„](?P<quoted>[^"“”„]*)["“”„] | [{_SINGLE_QUOTES}](?P<single>[^{_SINGLE_QUOTES}]*)[{_SINGLE_QUOTES}]
    | (?P<word>(?:[^\s{_NOT_IN_WORDS}]|-(?!-?>)|/(?!\\))+)
    | (?P<other>\S)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    """`kind` is an operator in its usual spelling, "name" or "end"."""

    kind: str
    text: str
    column: int

    def __str__(self) -> str:
        return "the end" if self.kind == "end" else repr(self.text)


def syntax_error(column: int, cause: str, code: Code = Code.BAD_FORMULA) -> InputError:
    return InputError(f"formula, column {column}: {cause}", code)


def too_deep(column: int) -> LimitError:
    return LimitError(f"formula, column {column}: nested deeper than the limit of {MAX_NESTING}")


def tokenize(text: str, names: Collection[str], places: bool) -> list[Token]:
    """Split a formula. With `places`, a word such as `@12` is a name too."""
    # Marks that editors paste in unseen become spaces, which keeps the columns.
    text = re.sub("[\ufeff\u200b\u200e\u200f\u2060]", " ", unicodedata.normalize("NFC", text))
    tokens: list[Token] = []
    for match in _TOKEN.finditer(text):
        column, found = match.start() + 1, match[str(match.lastgroup)]
        after_operand = bool(tokens) and tokens[-1].kind in ("name", ")", "true", "false")
        if match.lastgroup == "other":
            cause = "this quote is never closed" if found in '"“”„' else f"{found!r} is not part of LTL"
            raise syntax_error(column, cause)
        if match.lastgroup == "nexts":
            if len(found) > 9 or int(found) > MAX_NESTING:
                raise too_deep(column)
            tokens += [Token("X", "X", column)] * int(found)
        elif match.lastgroup in ("quoted", "single"):
            name = " ".join(found.split())
            readings = [("", name)] if name in names else _in_another_case(name, names)
            tokens.append(Token("name", _only(readings, name, column, names)[1], column))
        elif found in _OPERATORS:
            tokens.append(Token(_OPERATORS[found], found, column))
        elif after_operand and (infix := _INFIX_WORDS.get(found) or _INFIX_WORDS.get(found.lower())):
            tokens.append(Token(infix, found, column))
        elif found in names or (places and re.fullmatch("@[0-9]{1,9}", found)):
            tokens.append(Token("name", found, column))
        elif found.lower() in OPERATOR_WORDS:
            tokens.append(Token(_OPERATORS[found.lower()], found, column))
        else:
            tokens += _split_word(found, column, names, after_operand)
    return [*tokens, Token("end", "", len(text.rstrip()) + 1)]


def _split_word(word: str, column: int, names: Collection[str], after_operand: bool) -> list[Token]:
    """Read a word as operators run into a name, or as a name in another case."""
    infix = after_operand and word[0] in "URVWM"
    run = len(word) - len(word[infix:].lstrip("FGX"))
    if run > MAX_NESTING:
        raise too_deep(column)
    splits = [(word[:size], word[size:]) for size in range(1, run + 1)]
    names = [name for name in names if name not in _OPERATORS]  # the others must be quoted
    readings = [(ops, rest) for ops, rest in splits if rest in names or rest in ("", "true", "false")]
    readings += _in_another_case(word, names)
    readings = readings or [(ops, name) for ops, rest in splits for _, name in _in_another_case(rest, names)]
    operators, name = _only(readings, word, column, names)
    tokens = [Token(_INFIX_WORDS.get(op, op), op, column + index) for index, op in enumerate(operators)]
    kind = "name" if name in names else name
    return [*tokens, Token(kind, name, column + len(operators))] if name else tokens


def _in_another_case(word: str, names: Collection[str]) -> list[tuple[str, str]]:
    return [("", name) for name in sorted(names) if name.casefold() == word.casefold()]


def _only(readings: list[tuple[str, str]], word: str, column: int, names: Collection[str]) -> tuple[str, str]:
    """Return the one reading of a word as (operators, name)."""
    if len(readings) == 1:
        return readings[0]
    if readings:
        spelt = (" ".join([*operators, f'"{name}"'] if name else operators) for operators, name in readings)
        raise syntax_error(column, f"{word!r} could be {' or '.join(spelt)}; write the one you mean")
    raise syntax_error(column, f"unknown name {word[:80]!r}; {_advice(word[:80], names)}", Code.UNKNOWN_NAME)


def _advice(word: str, names: Collection[str]) -> str:
    by_case = {name.casefold(): name for name in sorted(names)}
    close = difflib.get_close_matches(word.casefold(), by_case, 1)
    close = close or [name for name in by_case if name.startswith(word.casefold() + " ")]
    if word in ("0", "1"):
        return "the constants are true and false"
    if re.fullmatch("[fgx]+|[urvwm]", word):
        return f"operators are capitals, as in {word.upper()}"
    if close:
        name = by_case[close[0]]
        bare = (match := _TOKEN.fullmatch(name)) and match.lastgroup == "word" and name not in _OPERATORS
        return f"did you mean {name}?" if bare else f'did you mean "{name}", in double quotes?'
    listed = ", ".join(sorted(names)[:20]) + (", ..." if len(names) > 20 else "")
    return f"the arena has {listed or 'no regions'}"
