"""Splitting a formula into small parts, since an automaton grows exponentially with what it joins."""

from comp_ltl_ros.logic.formula import TEMPORAL, Formula, conjunction, negation

_WIDE = 4  # conjuncts that make a disjunct worth planning apart
_LARGE = 4  # temporal operators that make a conjunct worth splitting from within
_LARGE_PATROL = 12  # and that make a choice between patrols worth planning apart
_MOST_ALTERNATIVES = 64
_MOST_PIECES = 512  # of one conjunct
_DUAL = {"&": "|", "|": "&", "F": "G", "G": "F", "X": "X"}
_DUAL_WITHIN = _DUAL | {"U": "R", "R": "U", "W": "M", "M": "W"}


def alternatives(formula: Formula) -> list[list[Formula]]:
    """Return lists of conjuncts. The formula holds exactly when all of one list do."""
    options: list[list[Formula]] = [[]]
    for part in conjuncts(formula):
        choices = [[part]]
        if part.op in ("|", "->") and not part.is_boolean:
            split = [choice for disjunct in _disjuncts(part) for choice in alternatives(disjunct)]
            patrols = _size(part) >= _LARGE_PATROL and any(p.op == "G" for choice in split for p in choice)
            if (patrols or max(map(len, split)) >= _WIDE) and len(options) * len(split) <= _MOST_ALTERNATIVES:
                choices = split
        options = [option + choice for option in options for choice in choices]
    return options


def conjuncts(formula: Formula, *, within: bool = False) -> list[Formula]:
    """Return formulas that together say the same, looking through negation, G and X.

    A large conjunct is also split `within` its other operators. A small one stays as the user wrote it.
    """
    if formula.is_boolean:
        return [formula]
    if formula.op == "!":
        op, args, _ = formula.args[0]
        if op in _DUAL or (op in _DUAL_WITHIN and (within or _size(formula) >= _LARGE)):
            return conjuncts(Formula(_DUAL_WITHIN[op], tuple(map(negation, args))), within=within)
        if op == "->":
            return conjuncts(Formula("&", (args[0], negation(args[1]))), within=within)
        if op == "!":
            return conjuncts(args[0], within=within)
    if formula.op == "&":
        return list(dict.fromkeys(part for arg in formula.args for part in conjuncts(arg, within=within)))
    within = within or (formula.op in TEMPORAL and _size(formula) >= _LARGE)
    if formula.op == "G" and formula.args[0].op == "F":  # GF(a & F b) is GF a & GF b
        parts = conjuncts(formula.args[0].args[0], within=within)
        now, later = [p for p in parts if p.op != "F"], [p for p in parts if p.op == "F"]
        if later:
            again = [Formula("F", (conjunction(now),))] * bool(now) + later
            return [part for eventual in again for part in conjuncts(Formula("G", (eventual,)))]
        return [formula]
    if formula.op in ("G", "X"):
        parts = conjuncts(formula.args[0], within=within)
        wrapped = [part if part.op == formula.op == "G" else Formula(formula.op, (part,)) for part in parts]
        return wrapped if len(wrapped) == 1 else [part for whole in wrapped for part in conjuncts(whole)]
    pieces = _pieces(formula) if within else []
    return pieces if 1 < len(pieces) <= _MOST_PIECES else [formula]


def _pieces(formula: Formula) -> list[Formula]:
    """Return what an operator gives when it is applied to each conjunct of its operands, where that holds."""
    op, args, _ = formula
    if op == "F":
        return [ending if ending.op == "F" else Formula(op, (ending,)) for ending in _endings(args[0])]
    if op in ("U", "W", "R", "M"):
        step = 1 if op in "UW" else -1
        held, last = args[::step]
        endings = _endings(last)
        return [Formula(op, (one, end)[::step]) for one in conjuncts(held, within=True) for end in endings]
    if op == "->" and args[0].is_boolean:
        return [Formula(op, (args[0], part)) for part in conjuncts(args[1], within=True)]
    if op in ("|", "->"):
        disjuncts = _disjuncts(formula)
        plain, temporal = [d for d in disjuncts if d.is_boolean], [d for d in disjuncts if not d.is_boolean]
        if len(temporal) == 1:
            return [Formula("|", (*plain, part)) for part in conjuncts(temporal[0], within=True)]
    return []


def _endings(formula: Formula) -> list[Formula]:
    """Split what must hold at some moment: F(a & F b & F c) is F(a & F b) & F(a & F c).

    The earliest of the pieces' moments serves for all, since what is eventual later is so already.
    """
    parts = conjuncts(formula, within=True)
    now = [part for part in parts if not _is_eventual(part)]
    later = [part for part in parts if _is_eventual(part)]
    return [conjunction([*now, part]) for part in later] if len(later) > 1 else [formula]


def _is_eventual(formula: Formula) -> bool:
    """Say whether a formula that holds at some moment is sure to hold at every earlier one."""
    op, args, _ = formula
    if op in ("X", "G", "&", "|"):
        return all(map(_is_eventual, args))
    return op == "F" or (op == "U" and args[0].op == "true") or (op == "!" and args[0].op == "G")


def _disjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.args if formula.op == "|" else (negation(formula.args[0]), formula.args[1])


def _size(formula: Formula) -> int:
    return (formula.op in TEMPORAL) + sum([_size(arg) for arg in formula.args])
