"""PC with an oracle, or with a table of answers, in place of the statistical test."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest

from kernwise.causal.colliders import judge_triples
from kernwise.causal.knowledge import Knowledge
from kernwise.causal.orientation import Orientation
from kernwise.causal.skeleton import find_skeleton
from kernwise.stats.conditional import Outcome


def search(names, is_independent, max_depth=None, **known):
    knowledge, rng = Knowledge.of(str, **known), np.random.default_rng(0)

    def test(a, b, given):
        assert max_depth is None or len(given) <= max_depth
        return Outcome(0.0, np.log(rng.uniform(0.06, 1)) if is_independent(a, b, set(given)) else -30, rng.random(), 99)

    def track(items, _):
        return items

    skeleton = find_skeleton(names, test, 0.05, max_depth, knowledge, track)
    return Orientation(skeleton.neighbours, judge_triples(skeleton, test, max_depth, track), knowledge)


def with_oracle(dag, names=None, **options):
    return search(names or list(dag), lambda a, b, given: nx.is_d_separator(dag, a, b, given), **options)


def arcs(graph):
    """Arrows, and both directions of each undirected edge."""
    return {(a, b) for a in graph.neighbours for b in graph.neighbours[a] if (b, a) not in graph.reasons}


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
            assert not graph.conflicts + graph.unsupported_colliders()
        rules |= {reason[:13] for reason in graph.reasons.values()}
    assert {f"Meek's rule {number}" for number in (1, 2, 3)} <= rules


def test_an_oracle_gives_the_exact_skeleton_of_a_dense_graph():
    rng, pairs = np.random.default_rng(0), list(combinations("abcdefghijk", 2))
    for _ in range(5):
        dag = nx.DiGraph(pairs[i] for i in rng.permutation(len(pairs))[:22])
        assert with_oracle(dag).neighbours == {name: set(nx.all_neighbors(dag, name)) for name in dag}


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
    assert graph.reasons["a", "b"].startswith("Meek's rule 4")


def independences(*statements):
    """Each statement is two variables and the set that separates them, a letter each."""
    stated = {(frozenset(text[:2]), frozenset(text[2:])) for text in statements}
    return lambda a, b, given: (frozenset((a, b)), frozenset(given)) in stated


def test_conflicting_colliders_leave_their_edge_undirected():
    graph = search("abcd", independences("ac", "bd", "ad"))
    assert arcs(graph) == {("a", "b"), ("b", "c"), ("c", "b"), ("d", "c")}
    assert len(graph.conflicts) == 1
    assert graph.conflicts[0].startswith("b -- c stays undirected")


def test_colliders_that_would_form_a_cycle_are_reported():
    # x, y and z hang on the triangle, and each makes a collider with one of its edges: a → b → c → a.
    graph = search("abcxyz", independences("ay", "bz", "cx", "bxa", "cyb", "azc", "xy", "yz", "xz"))
    assert set(graph.reasons) == {("x", "a"), ("y", "b"), ("z", "c")}
    assert sum("cycle" in conflict for conflict in graph.conflicts) == 3


def test_arbitrary_answers_never_give_a_cycle_or_break_the_knowledge():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        known = {"tiers": [["a"], ["b", "c"]], "required_arrows": [("d", "e")], "forbidden_edges": [("f", "g")]}
        graph = search("abcdefg", lambda *_, rng=rng: rng.random() < 0.1, **known)
        assert nx.is_directed_acyclic_graph(nx.DiGraph([*graph.reasons, ("a", "b"), ("a", "c")]))
        assert ("d", "e") in graph.reasons
        assert not arcs(graph) & {("b", "a"), ("c", "a"), ("f", "g")}


def test_a_chain_too_weak_to_show_from_end_to_end_is_no_collider():
    def test(a, b, given):
        return Outcome(0.0, np.log(0.4) if (a, b) == ("x", "z") else -30, 0.1, 99)

    skeleton = find_skeleton("xyz", test, 0.05, None, Knowledge(), lambda items, _: items)
    assert skeleton.evidence["x", "z"][0] == ()
    assert judge_triples(skeleton, test, None, lambda items, _: items) == {}


def counted_search(names, log_pvalue, max_depth=None):
    asked = []

    def test(a, b, given):
        asked.append(given)
        return Outcome(0.0, log_pvalue(a, b, set(given)), 0.5, 99)

    return find_skeleton(names, test, 0.05, max_depth, Knowledge(), lambda items, _: items), len(asked)


def test_a_complete_graph_takes_polynomial_work_unless_a_depth_is_asked_for():
    skeleton, count = counted_search("abcdefghijklmn", lambda a, b, given: -30 - sum(map(ord, given)))
    assert len(skeleton.unsettled) == 91
    assert count <= 91 * (1 + 12 + 66 + 3 * 10)
    skeleton, count = counted_search("abcdefghi", lambda *_: -30, max_depth=7)
    assert (skeleton.unsettled, count) == (set(), 36 * 2**7)


def test_a_large_separating_set_is_found_in_a_dense_graph():
    """a and b have five common causes and five common effects, in a linear Gaussian model with exact correlations."""
    names, weights = "abcdefghijkl", np.zeros((12, 12))
    weights[:2, 2:7], weights[7:, :2] = 0.6, [0.5, -0.5]
    mixing = np.linalg.inv(np.eye(12) - weights)

    def log_pvalue(a, b, given):
        rows = mixing[[names.index(name) for name in (a, b, *given)]]
        precision = np.linalg.inv(rows @ rows.T)
        return -1e6 * precision[0, 1] ** 2 / (precision[0, 0] * precision[1, 1])

    skeleton = counted_search(names, log_pvalue)[0]
    assert "b" not in skeleton.neighbours["a"]
    assert skeleton.evidence["a", "b"][0] == tuple("cdefg")


def test_the_depth_limit_holds():
    diamond = nx.DiGraph(["ab", "ac", "bd", "cd"])
    assert "d" in with_oracle(diamond, max_depth=1).neighbours["a"]
    assert "d" not in with_oracle(diamond, max_depth=2).neighbours["a"]
    assert set(with_oracle(nx.DiGraph(["ac", "bc"]), max_depth=0).reasons) == {("a", "c"), ("b", "c")}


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
