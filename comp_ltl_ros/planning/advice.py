"""What to write instead of a formula that has no plan."""

from collections.abc import Callable, Sequence

import shapely

from comp_ltl_ros.logic.formula import Formula, conjunction, negation, proposition
from comp_ltl_ros.logic.monitor import Obligation
from comp_ltl_ros.planning.plan import Plan
from comp_ltl_ros.world.arena import Arena
from comp_ltl_ros.world.cells import Letter

TryPlan = Callable[[Formula], Plan | None]


def advise(
    arena: Arena, obligations: Sequence[Obligation], start: Letter, try_plan: TryPlan
) -> Formula | None:
    """Return the mission with its violated conjuncts put off until the robot can keep them.

    There is no advice if that mission has no plan, or if its plan enters a second forbidden region.
    """
    kept = [part.automaton.formula for part in obligations if part.states]
    broken = [
        rule for part in obligations if not part.states for rule in _single_rules(part.automaton.formula)
    ]
    rules = [rule for part in broken if (rule := _standing_rule(part)) and not rule.holds_in(start)]
    for choice in dict.fromkeys(tuple(_put_off(part, start)[pick] for part in broken) for pick in (0, -1)):
        plan = try_plan(advice := conjunction([*kept, *choice]))
        if plan and not any(_enters_another(arena, plan, rule, start) for rule in rules if rule.holds_in(())):
            return advice
    return None


def advise_on_next(arena: Arena, parts: Sequence[Formula], try_plan: TryPlan) -> Formula | None:
    """Return the mission with each `X` read as the next region that it names, if that has a plan."""
    mission = conjunction(parts)
    regions = mission.names.difference(arena.events)

    def skip_floor(formula: Formula) -> Formula:
        args = tuple(map(skip_floor, formula.args))
        if formula.op == "X" and formula.names_wanted() & regions:
            others = tuple(proposition(name) for name in sorted(regions - {args[0].name}))
            if not others:
                return Formula("X", (Formula("F", args),))
            between = negation(Formula("|", others) if len(others) > 1 else others[0])
            return Formula("X", (Formula("U", (between, *args)),))
        return formula._replace(args=args)

    advice = skip_floor(mission)
    return advice if advice != mission and try_plan(advice) else None


def _standing_rule(part: Formula) -> Formula | None:
    """Return the Boolean `p` of `G p`, `p U q` or `p W q`, which must hold from the first letter on."""
    return part.args[0] if part.op in ("G", "U", "W") and part.args[0].is_boolean else None


def _put_off(part: Formula, start: Letter) -> list[Formula]:
    """Return what may have been meant by a conjunct that the start violates, the likeliest first."""
    rule = _standing_rule(part)
    if rule and rule.holds_in(start):
        return [part]
    if rule and rule.holds_in(
        ()
    ):  # it forbids regions, and a plain F would allow a drive through all of them
        return [Formula("U", (negation(rule), part))]
    if rule and part.op != "G":
        return [Formula("F", (conjunction([rule, part]),)), Formula("F", part.args[1:])]
    return [Formula("F", (part,))]


def _single_rules(part: Formula) -> list[Formula]:
    """Split `G(p & q)` and `G !(p | q)`, so that a rule which the start keeps stays in force."""
    if part.op != "G":
        return [part]
    rule = part.args[0]
    if rule.op == "!" and rule.args[0].op == "|":
        rule = conjunction([negation(arg) for arg in rule.args[0].args])
    if rule.op != "&":
        return [part]
    return [single for arg in rule.args for single in _single_rules(Formula("G", (arg,)))]


def _enters_another(arena: Arena, plan: Plan, rule: Formula, start: Letter) -> bool:
    """Say whether the way out of a forbidden region leads into another one that touches it."""
    events, way_out = start.intersection(arena.events), []
    for leg in plan.legs:
        way_out += leg.route.tolist()
        if rule.holds_in(leg.letter | events):
            break
    if not way_out:
        return False
    line, origin = shapely.linestrings(way_out), shapely.points(way_out[0])
    return any(
        region.area.intersects(line) and not region.area.intersects(origin)
        for region in arena.regions
        if region.propositions & rule.names and not rule.holds_in(region.propositions | events)
    )
