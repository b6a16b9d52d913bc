"""Splitting a formula into small parts, since an automaton grows exponentially with what it joins."""

from comp_ltl_ros.logic.formula import Formula, conjunction, negation

_WIDE = 4  # conjuncts that make a disjunct worth planning apart
_MOST_ALTERNATIVES = 64
_DUAL = {"&": "|", "|": "&", "F": "G", "G": "F", "X": "X"}


def alternatives(formula: Formula) -> list[list[Formula]]:
    """Return lists of conjuncts. The formula holds exactly when all of one list do."""
    options: list[list[Formula]] = [[]]
    for part in conjuncts(formula):
        choices = [[part]]
        if part.op in ("|", "->") and not part.is_boolean:
            disjuncts = part.args if part.op == "|" else (negation(part.args[0]), part.args[1])
            split = [choice for disjunct in disjuncts for choice in alternatives(disjunct)]
            if max(map(len, split)) >= _WIDE and len(options) * len(split) <= _MOST_ALTERNATIVES:
                choices = split
        options = [option + choice for option in options for choice in choices]
    return options


def conjuncts(formula: Formula) -> list[Formula]:
    """Return the formula's top-level conjuncts, looking through negation, G and X."""
    if formula.is_boolean:
        return [formula]
    if formula.op == "!":
        op, args, _ = formula.args[0]
        if op in _DUAL:
            return conjuncts(Formula(_DUAL[op], tuple(map(negation, args))))
        if op == "->":
            return conjuncts(Formula("&", (args[0], negation(args[1]))))
        if op == "!":
            return conjuncts(args[0])
    if formula.op == "&":
        return list(dict.fromkeys(part for arg in formula.args for part in conjuncts(arg)))
    if formula.op == "G" and formula.args[0].op == "F":  # GF(a & F b) is GF a & GF b
        parts = conjuncts(formula.args[0].args[0])
        now, later = [p for p in parts if p.op != "F"], [p for p in parts if p.op == "F"]
        if later:
            again = [Formula("F", (conjunction(now),))] * bool(now) + later
            return [part for eventual in again for part in conjuncts(Formula("G", (eventual,)))]
        return [formula]
    if formula.op in ("G", "X"):
        parts = conjuncts(formula.args[0])
        wrapped = [part if part.op == formula.op == "G" else Formula(formula.op, (part,)) for part in parts]
        return wrapped if len(wrapped) == 1 else [part for whole in wrapped for part in conjuncts(whole)]
    return [formula]
