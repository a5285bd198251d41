"""Which definitions differ between two copies of a package, and hybrids of them that really run."""

import ast
import random
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from wheelgap.causes.difference import A, B
from wheelgap.causes.inside import diffs, outline
from wheelgap.causes.inside.code import Code
from wheelgap.causes.inside.pairing import Pairing
from wheelgap.causes.inside.splicing import Splicer
from wheelgap.causes.profiling.distributions import Package


class Releases:
    """Two copies of the package `p`, each from its files or its one text. Every function ran."""

    def __init__(self, folder, *sides):
        self.folder, parsed, code = folder, {}, []
        for name, files in zip("ab", sides, strict=True):
            files = files if isinstance(files, dict) else {"__init__.py": files}
            for place, text in files.items():
                (path := folder / name / "p" / place).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
            package = Package("p", folder / name, entries={"p"})
            code.append(Code(package, Path(sys.executable), parsed))
        self.code = tuple(code)
        ran = [
            {d for m in each.places for d in each.source(m).definitions.values() if d.function}
            for each in code
        ]
        self.pairing = Pairing(self.code, tuple(ran))
        self.changed = {(pair[B] or pair[A]).path: pair for pair in self.pairing.changed}

    def hybrid(self, side, *names):
        """The folder of a side that has the other's versions of these definitions."""
        members = [each for each in (*self.pairing.helpers, *self.pairing.partners) if each.scope]
        splicer = Splicer(
            self.code[side],
            self.code[1 - side],
            self.pairing.partners,
            lambda one: [each for each in members if each.name in one.uses.reads],
        )
        for name in names:
            splicer.swap(self.changed[name][side], self.changed[name][1 - side])
        shutil.rmtree(root := self.folder / "hybrid", ignore_errors=True)
        shutil.copytree(self.code[side].package.root, root)
        for place in splicer.brought:
            (root / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.code[1 - side].package.root / place, root / place)
        for place, content in splicer.written():
            (root / place).write_bytes(content)
        return root

    def value(self, side, *names, of="p.f()"):
        command = [sys.executable, "-SBc", f"import p; print(ascii({of}))"]
        done = subprocess.run(command, cwd=self.hybrid(side, *names), capture_output=True)
        assert not done.returncode, done.stderr.decode()
        return ast.literal_eval(done.stdout.decode())


@pytest.fixture
def releases(tmp_path):
    return lambda *sides: Releases(tmp_path, *sides)


def test_docstrings_types_comments_and_layout_are_no_change(releases):
    typed = 'def f(a: int,\n      b=(1)) -> int:\n    "Doc."\n    c: int = a  # why\n    return c\n'
    assert not releases("def f(a, b=1):\n    c = a\n    return c\n", typed).changed


def test_constants_imports_decorators_and_bases_that_a_function_depends_on_are_changes(releases):
    text = """
        import functools, re
        from {} import sqrt
        UNUSED = {n}
        WORD = "a{n}"
        PATTERN = re.compile(WORD)
        class Base: pass
        class C({}):
            __slots__ = {}
            LIMIT = {n}
            def m(self): return self.LIMIT
        {}
        def f(): return PATTERN.pattern, sqrt(4), C().m()
    """
    both = releases(
        text.format("math", "object", "()", "", n=1),
        text.format("cmath", "Base", "('x',)", "@functools.cache", n=2),
    )
    assert both.changed.keys() == {"WORD", "sqrt", "C", "C.__slots__", "C.LIMIT", "f"}
    assert both.value(A, "WORD") == ("a2", 2.0, 1)
    assert both.value(B, "C.LIMIT", "sqrt", of="repr(p.f())") == "('a2', 2.0, 1)"
    assert both.value(A, "C", of="(p.C.__base__.__name__, p.C().m())") == ("Base", 1)


def test_a_function_brings_what_it_needs_and_no_other_change(releases):
    old = {
        "__init__.py": "from . import util\ndef g(): return 'old g'\ndef f(): return 0\n",
        "util.py": "def kept(): return 'old'\n",
    }
    new = {
        "__init__.py": """
            from __future__ import annotations
            import typing
            from . import util
            from .deep.new import fresh
            if typing.TYPE_CHECKING:
                from nowhere import Missing
            TABLE = {}
            TABLE["key"] = 1
            def twice(function): return lambda: function() * 2
            def g(): return 'new g'
            @twice
            def f(_: Missing = None): return (TABLE["key"], g(), util.added(), fresh())
        """,
        "util.py": "SIZE = 3\ndef kept(): return 'new'\ndef added(): return kept(), SIZE\n",
        "deep/__init__.py": "",
        "deep/new.py": "from ..util import SIZE\ndef fresh(): return SIZE\n",
    }
    both = releases(old, new)
    assert both.value(A, "f") == (1, "old g", ("old", 3), 3) * 2
    assert both.value(B, "f") == 0


def test_a_method_brings_its_new_methods_at_the_depth_of_its_class(releases):
    old = "class C:\n\tdef m(self):\n\t\treturn ''\ndef f(): return C().m()\n"
    new = """
        class C:
            def m(self):
                return self.text()
            def text(self):
                return '''a
            b'''
        def f(): return C().m()
    """
    assert releases(old, new).value(A, "C.m") == "a\n    b"


def test_a_method_that_only_one_side_has_is_added_or_removed(releases):
    text = "class C:\n    {}\ndef f(): return bool(C())\n"
    both = releases(text.format("pass"), text.format("def __bool__(self): return False"))
    assert (both.value(A, "C.__bool__"), both.value(B, "C.__bool__")) == (False, True)


def test_the_caller_of_a_renamed_function_does_not_carry_its_change(releases):
    text = """
        def {0}(rows, size):
            total = len(rows) * size
            return total, {1}
        def f(): return {0}([1], 2)
    """
    both = releases(text.format("count", 1), text.format("measure", 2))
    assert both.changed.keys() == {"f", "measure"}
    assert (both.value(B, "f"), both.value(B, "measure")) == ((2, 2), (2, 1))


def test_a_function_that_moved_is_followed_and_its_import_is_no_change(releases):
    front = "from .{} import g, same\ndef f(): return g(), same()\n"
    back = "import math\ndef same(): return 0\ndef g(): return {}\n"
    both = releases(
        {"__init__.py": front.format("old"), "old.py": "def same(): return 0\ndef g(): return 1\n"},
        {"__init__.py": front.format("new"), "new.py": back.format("math.floor(2.5)")},
    )
    assert both.changed.keys() == {"g"}
    assert (both.value(A, "g"), both.value(B, "g")) == ((2, 0), (1, 0))


def test_a_decorator_that_this_side_defines_too_late_moves_up(releases):
    wrap = "def wrap(function): return lambda: [function()]\n"
    both = releases(f"def f(): return 1\n{wrap}", f"{wrap}@wrap\ndef f(): return 1\n")
    assert both.value(A, "f") == [1]


def test_a_file_as_people_save_it_is_spliced_like_any_other(releases):
    old = "# coding: latin-1\r\nx = 1; y = 'é'\r\n\fdef f():\r\n    return y".encode("latin-1")
    new = "\ufeffx = 1; y = 'é'\ndef f():\n    return y + 'π'\n".encode()
    both = releases({"__init__.py": old}, {"__init__.py": new})
    assert (both.value(A, "f"), both.value(B, "f")) == ("éπ", "é")


def test_a_diff_has_the_lines_of_its_files_and_no_docstring(releases):
    text = '{}def f():\n    """{}\n    """\n    return {}\n'
    both = releases(text.format("", "One.", 1), text.format("\n" * 9, "Two.", 2))
    assert diffs.of_definitions(*both.changed["f"]).split("\n") == [
        *("--- A/p/__init__.py", "+++ B/p/__init__.py", "@@ -1,2 +10,2 @@"),
        *(" def f():", "-    return 1", "+    return 2"),
    ]


def test_syntax_that_only_the_sides_python_knows_is_parsed_by_that(releases, monkeypatch):
    plain = releases(text := "def f(a=...): return 1j, f'{a}'\n", text).code[A]

    def too_new(_):
        raise SyntaxError

    with monkeypatch.context() as patched:
        patched.setattr(outline.ast, "parse", too_new)
        again = Code(plain.package, Path(sys.executable), {}).source("p")
    ours, theirs = (each.definitions["f"].nodes for each in (plain.source("p"), again))
    assert outline.meaning(ours) == outline.meaning(theirs)


def test_a_file_that_no_python_can_read_has_no_outline(tmp_path):
    (tmp_path / "p.py").write_text("def (")
    assert (
        Code(Package("p", tmp_path, entries={"p.py"}), Path(sys.executable), {}).source("p") is None
    )


@pytest.mark.parametrize("seed", range(20))
def test_any_choice_of_changes_is_swapped_and_no_other(releases, seed):
    chance = random.Random(seed)
    shapes = [
        ("def n{0}():\n{2}return {1}", "n{0}()"),
        ("n{0} = (\n{1})", "n{0}"),
        ("class C{0}:\n{2}'Doc.'\n{2}@staticmethod\n{2}def n{0}(): return {1}", "C{0}.n{0}()"),
        ("if True:\n{2}def n{0}(): return {1}\nelse:\n{2}n{0} = None", "n{0}()"),
        ("def h{1}{0}(): return {1}\ndef n{0}(x{1}=0): return (lambda: h{1}{0})()()", "n{0}()"),
    ]
    chosen = [chance.choice(shapes) for _ in range(6)]
    asks = ", ".join(use.format(at) for at, (_, use) in enumerate(chosen))

    def text(side):
        indent = chance.choice(["  ", "    ", "\t"])
        blocks = [shape.format(at, side, indent) for at, (shape, _) in enumerate(chosen)]
        return "\n".join([*chance.sample(blocks, len(blocks)), f"def f(): return [{asks}]"])

    both, side = releases(text(A), text(B)), chance.choice([A, B])
    names = [each for each in sorted(both.changed) if "n" in each and chance.random() < 0.5]
    swapped, space = {int(each[-1]) for each in names}, {}
    exec((both.hybrid(side, *names) / "p/__init__.py").read_text(), space)
    assert space["f"]() == [1 - side if at in swapped else side for at in range(6)]
