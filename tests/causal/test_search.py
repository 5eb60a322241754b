"""The search with an oracle, or with a table of answers, in place of the statistical test and from any ordering."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest

from kernwise.causal.arrows.ancestral import Ancestral
from kernwise.causal.arrows.colliders import Triples, weighed_triples
from kernwise.causal.arrows.orientation import Orientation
from kernwise.causal.edges.checks import Checks
from kernwise.causal.edges.hidden import prune_for_hidden_causes
from kernwise.causal.edges.ordering import Proposal
from kernwise.causal.edges.skeleton import Skeleton
from kernwise.causal.knowledge import Knowledge
from kernwise.stats.conditional import Outcome


def track(items, _):
    return items


def checked(names, log_pvalue, max_depth=None, hidden=False):
    """The skeleton and its triples, from a proposal that has the ``names`` in their order and no edge."""

    def test(a, b, given):
        assert max_depth is None or len(given) <= max_depth + 1
        return Outcome(0.0, log_pvalue(a, b, set(given)), 0.5, 99)

    names = list(names)
    proposal = Proposal(names, [], {name: set() for name in names}, dict.fromkeys(names, np.zeros(len(names))), set())
    skeleton = Skeleton(names, test, 0.05, max_depth, {})
    checks = Checks(skeleton, proposal, lambda *_: set(), track)
    if hidden:
        prune_for_hidden_causes(skeleton, checks.shielded, {}, track)
    assert max_depth is None or all(len(given) <= max_depth for given, _ in skeleton.evidence.values())
    return skeleton, weighed_triples(skeleton, proposal, hidden)


def search(names, is_independent, max_depth=None, hidden=False, **known):
    knowledge = Knowledge.of(str, **known)
    skeleton, triples = checked(names, lambda *asked: 0.0 if is_independent(*asked) else -30, max_depth, hidden)
    skeleton.impose(knowledge)
    return (Ancestral if hidden else Orientation)(triples, knowledge)


def with_oracle(dag, names=None, **options):
    return search(names or list(dag), lambda a, b, given: nx.is_d_separator(dag, a, b, given), **options)


def arcs(graph):
    """Arrows, and both directions of each undirected edge."""
    return {(a, b) for a in graph.neighbours for b in graph.neighbours[a] if (b, a) not in graph.arrows}


def random_dag(rng, most_edges=11):
    names = [f"v{number}" for number in rng.permutation(rng.integers(3, 9))]
    pairs = list(combinations(names, 2))
    dag = nx.empty_graph(names, nx.DiGraph)
    dag.add_edges_from(pairs[i] for i in rng.permutation(len(pairs))[: rng.integers(2, most_edges + 1)])
    return dag


def equivalent_dags(dag):
    """By brute force: every acyclic orientation of the skeleton that has the same unshielded colliders."""
    joined = set(dag.to_undirected().to_directed().edges)

    def colliders(arrows):
        return {(a, m, b) for (a, m), (b, n) in product(arrows, arrows) if m == n and a < b and (a, b) not in joined}

    true = colliders(dag.edges)
    fixed = {(end, m) for a, m, b in true for end in (a, b)}
    for arrows in product(*([arrow] if arrow in fixed else [arrow, arrow[::-1]] for arrow in dag.edges)):
        if colliders(arrows) == true and nx.is_directed_acyclic_graph(nx.DiGraph(arrows)):
            yield set(arrows)


def test_an_oracle_gives_the_exact_equivalence_class_in_any_order():
    rng, rules = np.random.default_rng(0), set()
    for _ in range(200):
        dag = random_dag(rng)
        expected = set().union(*equivalent_dags(dag))
        for _ in range(2):
            graph = with_oracle(dag, rng.permutation(list(dag)).tolist())
            assert arcs(graph) == expected
            assert not graph.all_conflicts()
        rules |= {case.reason[:13] for case in graph.arrows.values()}
    assert {f"Meek's rule {number}" for number in (1, 2, 3)} <= rules


def test_an_oracle_gives_the_exact_skeleton_of_a_dense_graph():
    rng, pairs = np.random.default_rng(0), list(combinations("abcdefghijk", 2))
    for _ in range(5):
        dag = nx.DiGraph(pairs[i] for i in rng.permutation(len(pairs))[:22])
        assert with_oracle(dag, rng.permutation(list(dag)).tolist()).neighbours == {
            name: set(nx.all_neighbors(dag, name)) for name in dag
        }


def test_true_knowledge_gives_exactly_the_dags_that_agree_with_it():
    rng = np.random.default_rng(1)
    for _ in range(150):
        dag = random_dag(rng, most_edges=8)
        required, allowed = (list(dag.edges)[i] for i in rng.permutation(len(dag.edges))[:2])
        graph = with_oracle(dag, required_arrows=[required], forbidden_arrows=[allowed[::-1]])
        assert arcs(graph) == set().union(*(other for other in equivalent_dags(dag) if {required, allowed} <= other))


def test_knowledge_can_need_meeks_fourth_rule():
    dag, known = nx.DiGraph(["ab", "ac", "ad", "dc", "cb"]), {("d", "c"), ("c", "b")}
    graph = with_oracle(dag, required_arrows=known)
    assert arcs(graph) == set().union(*(other for other in equivalent_dags(dag) if known <= other))
    assert graph.arrows["a", "b"].reason.startswith("Meek's rule 4")


def oriented(edges, **supports):
    """Each keyword is a triple of letters, with its support as a collider. Other triples are surely none."""
    graph = nx.Graph(edges.split())
    triples = Triples({v: set(graph[v]) for v in graph}, lambda *_: (), lambda *abc: supports.get("".join(abc), -9))
    return Orientation(triples, Knowledge())


def test_conflicting_colliders_leave_their_edge_undirected():
    graph = oriented("ab bc cd", abc=200, bcd=20)
    assert arcs(graph) == {("a", "b"), ("b", "c"), ("c", "b"), ("d", "c")}
    assert len(graph.conflicts) == 1
    assert graph.conflicts[0].startswith("b -- c stays undirected")


def test_colliders_that_would_form_a_cycle_are_reported():
    # x, y and z hang on the triangle, and each makes a collider with one of its edges: a → b → c → a.
    graph = oriented("ab bc ca xa yb zc", aby=9, bcz=9, cax=9, bax=0, cby=0, acz=0)
    assert set(graph.arrows) == {("x", "a"), ("y", "b"), ("z", "c")}
    assert sum("cycle" in conflict for conflict in graph.conflicts) == 3


def test_an_arrow_loses_confidence_with_each_step_and_is_not_drawn_if_unsure():
    graph = oriented("ac bc cd de", acb=np.log(19), cde=-np.log(9))
    odds = np.cumsum([1 / 19, 1 / 99, 1 / 9])
    assert [graph.link(*pair).confidence for pair in ("ac", "cd", "de")] == pytest.approx(1 / (1 + odds))
    weak = oriented("ac bc cd", acb=np.log(0.705 / 0.295))
    assert not weak.arrows
    assert weak.link("a", "c").reason == "too unsure to draw: a -> c has a confidence of 70%"
    assert weak.link("a", "c").confidence is None


def test_arbitrary_answers_never_give_a_cycle_or_break_the_knowledge():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        known = {"tiers": [["a"], ["b", "c"]], "required_arrows": [("d", "e")], "forbidden_edges": [("f", "g")]}
        graph = search("abcdefg", lambda *_, rng=rng: rng.random() < 0.1, **known)
        assert nx.is_directed_acyclic_graph(nx.DiGraph([*graph.arrows, ("a", "b"), ("a", "c")]))
        assert ("d", "e") in graph.arrows
        assert not arcs(graph) & {("b", "a"), ("c", "a"), ("f", "g")}


def test_a_chain_too_weak_to_show_from_end_to_end_is_no_collider():
    skeleton, triples = checked("xzy", lambda a, b, given: np.log(0.4) if (a, b) == ("x", "z") else -30)
    assert skeleton.separator("x", "z") == ()
    assert triples.support("x", "y", "z") == 0


@pytest.mark.parametrize("hidden", [False, True])
def test_a_complete_graph_takes_polynomial_work(hidden):
    asked = set()

    def log_pvalue(a, b, given):
        asked.add((a, b, frozenset(given)))
        return -30 - sum(map(ord, given))

    assert len(checked("abcdefghijklmn", log_pvalue, hidden=hidden)[0].edges()) == 91
    assert len(asked) <= 91 * 80


def test_the_depth_limit_holds():
    diamond = nx.DiGraph(["ab", "ac", "bd", "cd"])
    assert "d" in with_oracle(diamond, max_depth=1).neighbours["a"]
    assert "d" not in with_oracle(diamond, max_depth=2).neighbours["a"]
    assert set(with_oracle(nx.DiGraph(["ac", "bc"]), max_depth=0).arrows) == {("a", "c"), ("b", "c")}


def shared_marks(dag, shown):
    """By brute force: the marks that all ancestral graphs with the DAG's separations share, and circles elsewhere.

    A hidden parent stands for each edge with two heads. The value for (a, b) is the mark at b's end.
    """
    parting = {}
    for a, b in combinations(shown, 2):
        given = (nx.ancestors(dag, a) | nx.ancestors(dag, b)) & set(shown) - {a, b}
        if nx.is_d_separator(dag, a, b, given):
            parting[a, b] = parting[b, a] = given
    edges = [pair for pair in combinations(shown, 2) if pair not in parting]
    seen = {end: set() for pair in edges for end in (pair, pair[::-1])}

    def is_equivalent(heads):
        mag = nx.empty_graph(shown, nx.DiGraph)
        for a, b in heads:
            mag.add_edge(frozenset((a, b)) if (b, a) in heads else a, b)
        if not nx.is_directed_acyclic_graph(mag) or any(nx.has_path(mag, b, a) for a, b in heads):
            return False
        return all(nx.is_d_separator(mag, a, b, given) for (a, b), given in parting.items() if a < b)

    def extend(heads, ends):
        if len(ends) == len(seen):
            marks = {end: ">" if end in heads else "-" for end in seen}
            if any(mark not in seen[end] for end, mark in marks.items()) and is_equivalent(heads):
                for end, mark in marks.items():
                    seen[end].add(mark)
            return
        new = edges[len(ends) // 2], edges[len(ends) // 2][::-1]
        for more in (heads | {new[0]}, heads | {new[1]}, heads | set(new)):
            triples = [(a, m, c) for a, m in new for c, end in ends if end == m and (a, c) in parting]
            if all(({(a, m), (c, m)} <= more) == (m not in parting[a, c]) for a, m, c in triples):
                extend(more, [*ends, *new])

    extend(set(), [])
    return {end: "o" if len(marks) > 1 else marks.pop() for end, marks in seen.items()}


def test_an_oracle_gives_the_exact_partial_ancestral_graph():
    rng, reasons, count = np.random.default_rng(2), "", 0
    while count < 200:
        names = [f"v{number}" for number in rng.permutation(rng.integers(5, 10))]
        pairs = list(combinations(names, 2))
        dag = nx.empty_graph(names, nx.DiGraph)
        dag.add_edges_from(pairs[i] for i in rng.permutation(len(pairs))[: len(names) + rng.integers(-2, 2)])
        dag.add_edges_from((f"h{i}", end) for i in range(rng.integers(1, 4)) for end in rng.choice(names, 2).tolist())
        shown = rng.permutation(names)[rng.integers(2) :].tolist()
        graph = with_oracle(dag, shown, hidden=True)
        # Brute force triples its work with each edge.
        if len(graph.marks) > 2 * 11:
            continue
        assert graph.marks == shared_marks(dag, shown)
        assert not graph.all_conflicts()
        reasons, count = reasons + "".join(graph.link(*end).reason for end in graph.marks), count + 1
    assert [number for number in (1, 2, 3, 4, 9) if f"rule {number}:" not in reasons] == []


def test_the_rules_that_random_graphs_seldom_need():
    dag = nx.DiGraph(["ad", "ac", "ab", "be", "bc", "bd", "ce", "de"])
    graph = with_oracle(dag, hidden=True)
    assert graph.marks == shared_marks(dag, list(dag))
    assert "rule 10" in graph.link("b", "e").reason
    graph = with_oracle(nx.DiGraph(["ab", "bc", "ac"]), hidden=True, required_arrows=[("a", "b"), ("b", "c")])
    assert (graph.link("a", "c").marks, "rule 8" in graph.link("a", "c").reason) == ("->", True)


def test_fci_finds_a_separating_set_beyond_the_neighbours():
    """Only a set with z, which is joined to neither, parts x and y."""
    dag = nx.DiGraph(["zu", "zv", "uy", "vx", "1x", "1u", "2y", "2v"])
    rng = np.random.default_rng(0)
    for _ in range(20):
        graph = with_oracle(dag, rng.permutation(list("xyzuv")).tolist(), hidden=True)
        assert ("x", "y") not in graph.marks
        assert [graph.link(*pair).marks for pair in ("xu", "yv")] == ["<->", "<->"]


def test_selected_rows_give_edges_with_two_tails():
    """Rows are kept by the values of each two neighbours on a ring, and e is an effect of one of them."""
    dag = nx.DiGraph([*((end, f"kept {pair}") for pair in ("ab", "bc", "cd", "da") for end in pair), "ae", "ef"])
    kept = {name for name in dag if "kept" in name}
    graph = search("fabcde", lambda a, b, given: nx.is_d_separator(dag, a, b, given | kept), hidden=True)
    assert [graph.link(*pair).marks for pair in ("ab", "bc", "cd", "ad", "ae", "ef")] == ["--"] * 4 + ["-o"] * 2


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"required_arrows": [("a", "b"), ("b", "c"), ("c", "a")]}, "cycle"),
        ({"required_arrows": [("c", "b"), ("b", "a")], "tiers": ["a", "c"]}, "cycle"),
        ({"required_arrows": [("b", "a")], "tiers": [["a"], ["b"]]}, "rules it out"),
        ({"required_edges": [("a", "b")], "forbidden_arrows": [("a", "b"), ("b", "a")]}, "rules it out"),
        ({"tiers": [["a", "b"], ["b"]]}, "two tiers"),
        ({"forbidden_edges": ("ab", "cd")}, "no pair"),
        ({"forbidden_edges": [("a", "a")]}, "both ends"),
    ],
)
def test_knowledge_that_contradicts_itself_is_refused(known, message):
    with pytest.raises(ValueError, match=message):
        Knowledge.of(str, **known)
