"""How benchmarks/regressions.py judges an explanation."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def regressions(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("regressions")


@pytest.fixture
def judge(regressions):
    known = regressions.Regression(
        "shop==1", "shop==2", "", "shop.pay()", [], "", ["_total"],
        guilty={"shop/cart.py": ["_total"]}, binaries=["tax"], also={"shop/log.py": []},
    )  # fmt: skip
    return lambda *causes: regressions.score(known, {"causes": causes})


def cause(*changes, summary="", ids=("release:shop",), component="shop", status="confirmed"):
    return {
        "component": component,
        "status": status,
        "summary": summary,
        "differences": ids,
        "changes": changes,
    }


def change(file, function=None, status="confirmed"):
    return {"file": file, "function": function, "status": status, "share": None}


def test_only_a_whole_name_in_the_top_cause_counts(judge):
    assert judge(cause(summary="the change to Cart._total()")).is_named
    assert not judge(cause(summary="sub_total and _totals"), cause(summary="_total")).is_named
    assert not judge().is_named


@pytest.mark.parametrize(
    ("top", "is_proof", "is_innocent"),
    [
        (cause(), False, False),
        (cause(change("src/shop/cart.py", "Cart._total")), True, False),
        (cause(change("shop/cart.py")), True, False),
        (cause(change("shop/cart.py", "_total", "likely")), False, False),
        (cause(change("shop/cart.py", "add")), False, True),
        (cause(change("workshop/cart.py", "_total")), False, True),
        (cause(change("shop/log.py", "write")), False, False),
        (cause(change("shop/tax.cpython-311-x86_64-linux-gnu.so")), True, False),
        (cause(change("shop.libs/libtax-0a1b.so.3.1")), True, False),
        (cause(change("shop/_tax.abi3.so")), False, True),
        (cause(change("shop/tax.py")), False, True),
        (cause(ids=["library:tax", "library:z"], component="tax"), True, False),
        (cause(ids=["library:tax"], component="tax", status="likely"), False, False),
        (cause(ids=["release:shop", "library:tax"]), False, False),
        (cause(ids=["module:shop.print"]), False, True),
        (cause(ids=["release:numpy"], component="numpy"), False, True),
    ],
)
def test_what_is_confirmed_is_a_proof_or_innocent_or_neither(judge, top, is_proof, is_innocent):
    score = judge(top)
    assert (bool(score.proofs), bool(score.innocent)) == (is_proof, is_innocent)


def test_a_lesser_cause_proves_nothing_but_may_blame_the_innocent(judge):
    score = judge(cause(), cause(change("shop/cart.py", "_total"), change("shop/menu.py")))
    assert (score.proofs, score.innocent) == ([], ["shop/menu.py"])


def test_no_headline_counts_for_naming_the_release_alone(regressions):
    for name, known in regressions.CORPUS.items():
        summary = f"the {known.project} release: {known.a} in A, {known.b} in B"
        gap = {"causes": [cause(summary=summary, component=known.project)]}
        assert regressions.score(known, gap) == regressions.Score(False, [], []), name
