"""A brute-force planner on a fine grid, to check the product's against. It shares no code with it."""

import functools
import itertools
import math

import numpy as np
import shapely
import spot
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

RADIUS, MARGIN = 0.2, 0.05


def shape(entry):
    if "circle" in entry:
        return shapely.Point(entry["circle"][:2]).buffer(entry["circle"][2], quad_segs=64)
    return shapely.box(*entry["rectangle"]) if "rectangle" in entry else shapely.Polygon(entry["polygon"])


def floor_of(arena):
    return shapely.box(*arena["bounds"]).difference(shapely.union_all([shape(o) for o in arena["obstacles"]]))


def letter_codes(arena, x, y):
    """Return a number for each point's letter, and the names that its bits stand for."""
    names = sorted({label for region in arena["regions"] for label in region["labels"]})
    codes = np.zeros(np.shape(x), int)
    for region in arena["regions"]:
        codes |= shapely.contains_xy(shape(region), x, y) * sum(1 << names.index(n) for n in region["labels"])
    return codes, names


def letter_of(code, names):
    return frozenset(name for bit, name in enumerate(names) if code >> bit & 1)


@functools.lru_cache(maxsize=64)
def automaton_of(formula):
    return spot.translate(formula, "buchi", "small", "low")


def letter_bdd(automaton, letter):
    condition = spot.buddy.bddtrue
    for atom in automaton.ap():
        literal = spot.buddy.bdd_ithvar if atom.ap_name() in letter else spot.buddy.bdd_nithvar
        condition &= literal(automaton.register_ap(atom))
    return condition


def has_run(automaton, letters, edges, looping_from=0):
    """Ask Spot for an accepted path from state 0 that keeps visiting states from `looping_from` on."""
    system = spot.make_twa_graph(automaton.get_dict())
    system.copy_ap_of(automaton)
    system.set_buchi()
    system.new_states(len(letters))
    conditions = [letter_bdd(automaton, letter) for letter in letters]
    for source, target in edges:
        system.new_edge(source, target, conditions[source], [0] if source >= looping_from else [])
    return system.intersects(automaton)


def satisfies(formula, prefix, cycle):
    word = [*prefix, *cycle]
    edges = [*itertools.pairwise(range(len(word))), (len(word) - 1, len(prefix))]
    return has_run(automaton_of(formula), word, edges)


class Grid:
    """An arena as pixels. `slack` metres are added to every margin. Set `start` to a deep pixel."""

    def __init__(self, arena, pixel, slack):
        left, bottom, right, top = arena["bounds"]
        xs, ys = np.arange(left + pixel / 2, right, pixel), np.arange(bottom + pixel / 2, top, pixel)
        x, y = np.meshgrid(xs, ys, indexing="ij")
        self.pixel, self.margin = pixel, MARGIN + slack
        self.start = (
            int(np.abs(xs - arena["start"][0]).argmin()),
            int(np.abs(ys - arena["start"][1]).argmin()),
        )
        self.code, self.names = letter_codes(arena, x, y)
        self.free = shapely.contains_xy(floor_of(arena).buffer(-RADIUS - self.margin), x, y)
        self.cell = np.zeros_like(self.code)
        for code in np.unique(self.code):
            pieces = ndimage.label(self.code == code)[0]
            self.cell += np.where(pieces > 0, pieces + self.cell.max(), 0)
        # How many cells lie within the margin: 1 deep in a cell, 2 where a border may be crossed.
        reach = self.margin / pixel + 0.5
        span = np.arange(-int(reach), int(reach) + 1)
        disc = np.hypot(*np.meshgrid(span, span)) < reach
        self.near = sum(ndimage.binary_dilation(self.cell == cell, disc) * 1 for cell in np.unique(self.cell))
        self.deep = self.free & (self.near == 1)

    @functools.cached_property
    def system(self):
        """The letters of the connected deep areas, the start's first, and the crossings between them."""
        place, count = ndimage.label(self.deep)
        codes = ndimage.maximum(self.code, place, range(1, count + 1))
        order = sorted(range(1, count + 1), key=lambda number: number != place[self.start])
        for _ in range(math.ceil(1.5 * self.margin / self.pixel)):  # grow the places up to the borders
            for axis, step in itertools.product((0, 1), (1, -1)):
                open_ = (np.roll(self.cell, step, axis) == self.cell) & self.free & (self.near == 2)
                place = np.where((place == 0) & open_, np.roll(place, step, axis), place)
        edges = set()
        for axis in (0, 1):
            other = np.roll(place, 1, axis)
            border = (place > 0) & (other > 0) & (np.roll(self.code, 1, axis) != self.code)
            pairs = set(zip(place[border], other[border], strict=True))
            edges |= {(order.index(a), order.index(b)) for a, b in pairs}
        letters = [letter_of(codes[number - 1], self.names) for number in order]
        return letters, edges | {edge[::-1] for edge in edges}

    def best_kind_of_plan(self, formula):
        """Return "finite", "endless" or None."""
        letters, edges = self.system
        size = len(letters)
        stops = [edge for state in range(size) for edge in ((state, state + size), (state + size,) * 2)]
        if has_run(automaton_of(formula), letters * 2, [*edges, *stops], looping_from=size):
            return "finite"
        return "endless" if has_run(automaton_of(formula), letters, edges) else None

    @functools.cached_property
    def moves(self):
        """Straight moves between deep pixels, as arrays of source, target and length."""
        index = np.arange(self.code.size).reshape(self.code.shape)
        crossable, found = self.free & (self.near <= 2), []
        for dx, dy in itertools.product(range(-7, 8), repeat=2):
            if not 0 < (length := math.hypot(dx, dy)) <= 7:
                continue

            def at(array, share, dx=dx, dy=dy):
                return np.roll(array, (-round(share * dx), -round(share * dy)), (0, 1))

            far_cell = at(self.cell, 1)
            crossing, short = far_cell != self.cell, math.gcd(dx, dy) == 1 and max(abs(dx), abs(dy)) <= 4
            allowed = self.deep & at(self.deep, 1) & (crossing | short)
            for share in np.linspace(0, 1, math.ceil(length) + 1)[1:-1] if allowed.any() else []:
                allowed &= np.where(crossing, at(crossable, share), at(self.deep, share))
                allowed &= (at(self.cell, share) == self.cell) | (at(self.cell, share) == far_cell)
            found.append((index[allowed], at(index, 1)[allowed], np.full(allowed.sum(), length * self.pixel)))
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    def shortest_finite(self, formula):
        """Return the length of the shortest plan that stops, by Dijkstra on the whole product."""
        automaton, size, code = automaton_of(formula), self.code.size, self.code.ravel()
        source, target, length = self.moves
        start, stays = np.ravel_multi_index(self.start, self.code.shape), code[source] == code[target]
        states = range(automaton.num_states())
        parts = [(source[stays] + q * size, target[stays] + q * size, length[stays]) for q in states]
        starts, ends = [], np.zeros((len(states), size), bool)
        for value in np.unique(code):
            letter, into = letter_of(value, self.names), np.flatnonzero(~stays & (code[target] == value))
            for edge in automaton.edges():
                if (edge.cond & letter_bdd(automaton, letter)) != spot.buddy.bddfalse:
                    parts.append(
                        (source[into] + edge.src * size, target[into] + edge.dst * size, length[into])
                    )
                    if edge.src == automaton.get_init_state_number() and code[start] == value:
                        starts.append(start + edge.dst * size)
            for state in states:
                moved = spot.make_twa_graph(automaton, spot.twa_prop_set.all())
                moved.set_init_state(state)
                ends[state, code == value] = has_run(moved, [letter], [(0, 0)])
        rows, columns, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
        product = sparse.csr_array((weights, (rows, columns)), shape=(ends.size, ends.size))
        return dijkstra(product, indices=starts, min_only=True)[ends.ravel()].min(initial=np.inf)

    def shortest_patrol(self, visits, avoid):
        """Return the length of the shortest cycle through three labels that never enters a fourth."""
        (source, target, length), size = self.moves, self.code.size
        has = {name: (self.code.ravel() >> bit & 1) > 0 for bit, name in enumerate(self.names)}
        allowed = ~has[avoid][source] & ~has[avoid][target]
        graph = sparse.csr_array(
            (length[allowed], (source[allowed], target[allowed])), shape=(size, size + 1)
        )
        spare = sparse.csr_array((1, size + 1))
        square = sparse.vstack([graph, spare])
        reached = np.isfinite(dijkstra(square, indices=np.ravel_multi_index(self.start, self.code.shape)))
        rim = (self.deep & ~ndimage.binary_erosion(self.deep)).ravel() & reached[:size]
        anchors, second, third = sorted((np.flatnonzero(rim & has[name]) for name in visits), key=len)
        # Two anchors' cycles differ by at most twice the way between them, so few need trying.
        best, bound = np.inf, np.zeros(len(anchors))
        while bound.min(initial=np.inf) < best - 0.03:
            from_anchor = dijkstra(square, indices=anchors[bound.argmin()])
            to_second = sparse.csr_array((from_anchor[second] + 1, (second * 0, second)), shape=spare.shape)
            by_second = dijkstra(sparse.vstack([graph, to_second]), indices=size) - 1
            cost = (by_second + from_anchor)[third].min(initial=1e9)
            best, bound = min(best, cost), np.maximum(bound, cost - 2 * from_anchor[anchors])
        return best


def drive(arena, routes):
    """Return the word along some routes, and the least clearance of the body."""
    line = shapely.LineString(np.concatenate(routes))
    corners = shapely.get_coordinates(line)
    along = np.r_[0, np.cumsum(np.hypot(*np.diff(corners, axis=0).T))]
    samples = np.r_[0, np.arange(0.00071, along[-1], 0.002), along[-1]]  # askew, to miss exact borders
    points = np.column_stack([np.interp(samples, along, axis) for axis in corners.T])
    codes, names = letter_codes(arena, *points.T)
    firsts = np.r_[0, np.flatnonzero(np.diff(codes)) + 1]
    kept = [codes[0]]
    for first, end in itertools.pairwise([*firsts[1:], len(codes)]):
        # A hairline region within one cell is a letter all the same; a hairline gap in one is not.
        between_two = end < len(codes) and (codes[end] != codes[first - 1] or codes[first] & ~codes[end] == 0)
        if not (between_two and end - first <= 10 and _is_sliver(arena, points[first], codes[first])):
            kept.append(codes[first])
    word = [letter_of(code, names) for code, _ in itertools.groupby(kept)]
    return word, floor_of(arena).boundary.distance(line) - RADIUS


def _is_sliver(arena, point, code):
    """Say whether a letter is nowhere 1 cm wide near a point, so that its two borders count as one."""
    x, y = np.meshgrid(*[np.linspace(-0.03, 0.03, 31)] * 2)
    return not ndimage.binary_erosion(
        letter_codes(arena, x + point[0], y + point[1])[0] == code, np.ones((6, 6))
    ).any()
