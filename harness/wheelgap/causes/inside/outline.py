"""What a Python file defines, on which lines, and what each definition refers to."""

import ast
import contextlib
import functools
import importlib.util
import io
import pickle
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wheelgap import cache
from wheelgap.errors import WheelgapError
from wheelgap.system import process

# The name under which the statements of a module or a class that bind no name are kept.
REST = "<other statements>"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_NAMED = (*FUNCTIONS, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_BLOCKS = (ast.If, ast.Try, ast.ExceptHandler, ast.With)
_PARSER = (
    "import ast, pickle, sys; "
    "pickle.dump(ast.parse(open(sys.argv[1], 'rb').read()), open(sys.argv[2], 'wb'), 4)"
)

# A module, and a name in it. With None, the module itself.
Link = tuple[str, str | None]


@dataclass(frozen=True, eq=False)
class Statement:
    """The lines from `first` up to `end`, counted from 0, and the `nodes` that they hold.

    - `text` is what to write for it. An import is split into one statement for each name.
    - `is_shared` says that its lines bind other names too, and so cannot be taken away.
    - `body` is the line on which the body of a class begins, if its members are outlined.
    """

    nodes: Sequence[ast.stmt]
    first: int
    end: int
    text: Sequence[str]
    is_shared: bool = False
    body: int | None = None


@dataclass(frozen=True)
class Uses:
    """What some code refers to.

    - `chains` are its free names with the attributes that follow them, as in ("np", "random").
    - `imports` are what it imports, by the name that each is bound to.
    - `reads` and `writes` are the names of the attributes that it reads and sets, on any object.
    - `calls` has the number of positional arguments and the keywords of each call, by callee.
    """

    chains: set[tuple[str, ...]] = field(default_factory=set)
    imports: set[tuple[str, Link]] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    calls: dict[str, set[tuple[object, ...]]] = field(default_factory=lambda: defaultdict(set))


@dataclass(frozen=True, eq=False)
class Definition:
    """All the statements that bind one `name` in a module, or in the class `scope`.

    A class whose members are outlined stands for its decorators and bases alone.
    """

    source: "Source"
    scope: str
    name: str
    statements: list[Statement] = field(default_factory=list)

    @property
    def path(self) -> str:
        """As in `DataFrame.apply`."""
        return f"{self.scope}.{self.name}" if self.scope else self.name

    @property
    def first(self) -> int:
        return self.statements[0].first

    @property
    def is_class(self) -> bool:
        return any(each.body for each in self.statements)

    @functools.cached_property
    def function(self) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        """The last function of its name that it defines, which may be under a condition."""
        nodes = (node for each in self.statements for node in _binders(each.nodes))
        found = [node for node in nodes if isinstance(node, FUNCTIONS) and node.name == self.name]
        return found[-1] if found else None

    @property
    def is_import(self) -> bool:
        return all(isinstance(node, _IMPORTS) for each in self.statements for node in each.nodes)

    @property
    def text(self) -> list[str]:
        return [
            line
            for each in self.statements
            for line in (each.text[: each.body - each.first] if each.body else each.text)
        ]

    @functools.cached_property
    def nodes(self) -> list[ast.AST]:
        return [
            part
            for each in self.statements
            for node in each.nodes
            for part in (_header(node) if each.body else [node])
        ]

    @functools.cached_property
    def uses(self) -> Uses:
        return self.source.uses(self.nodes)

    @functools.cached_property
    def eager(self) -> set[str]:
        """The names that it needs at once, and not only when it is called."""
        nodes = _outside(self.function) if self.function else self.nodes
        return {name for name, *_ in self.source.uses(nodes).chains}

    def pieces(self) -> Iterator[tuple[object, list[str]]]:
        """The `meaning` of each statement and condition in its blocks, and the paths it binds."""
        for node in (queue := list(self.nodes)):
            if isinstance(node, _BLOCKS):
                queue += ast.iter_child_nodes(node)
            elif not _is_inert(node):
                names = self.source.bound([node], self.scope) if isinstance(node, ast.stmt) else []
                yield meaning(node), [f"{self.scope}.{each}".lstrip(".") for each in names]

    def is_like(self, other: "Definition") -> bool:
        """Whether both have one syntax tree, but for their own names, docstrings and types."""
        if self.text == other.text:
            return True
        return self.is_class == other.is_class and self._meaning == other._meaning

    @functools.cached_property
    def _meaning(self) -> object:
        return [meaning(node, self.name) for node in self.nodes]


class Source:
    """One Python file. `definitions` go by their paths, and an `import *` by `*` and its module.

    Raises `SyntaxError` or `UnicodeError` if neither this Python nor `python` can read it.
    """

    def __init__(self, file: Path, place: str, module: str, python: Path) -> None:
        self.place, self.module = place, module
        content = file.read_bytes()
        self.encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        self.lines = importlib.util.decode_source(content).split("\n")
        is_package = place.endswith("/__init__.py")
        self._package = module if is_package else module.rpartition(".")[0]
        self.definitions: dict[str, Definition] = {}
        self.members: dict[str, list[Definition]] = defaultdict(list)  # by scope, in order
        body = _without_docstring(_parsed(content, file, python).body)
        futures = [n for n in body if isinstance(n, ast.ImportFrom) and n.module == "__future__"]
        # With this import, no annotation is evaluated.
        self.postpones = any(name.name == "annotations" for n in futures for name in n.names)
        self.top = _first_line(body[0]) if body else len(self.lines)
        self.start = max((each.end_lineno or 0 for each in futures), default=self.top)
        self._add(body[len(futures) :], "")

    def function_at(self, line: int, name: str) -> Definition | None:
        """The definition that holds a code object, given its first line counted from 1."""
        holding = [
            each
            for each in self.definitions.values()
            if any(one.first < line <= (one.body or one.end) for one in each.statements)
        ]
        return max(holding, key=lambda each: (each.name == name, bool(each.function)), default=None)

    def uses(self, nodes: Iterable[ast.AST]) -> Uses:
        """What these nodes refer to. Annotations count only where Python evaluates them."""
        found = Uses()
        for root in nodes:
            chains, local, declared = set[tuple[str, ...]](), set[str](), set[str]()
            for node in self._walk(root):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    local.add(node.id)
                elif isinstance(node, ast.Name | ast.Attribute) and (chain := _chain(node)):
                    chains.add(chain)
                if isinstance(node, ast.Attribute):
                    (found.writes if isinstance(node.ctx, ast.Store) else found.reads).add(
                        node.attr
                    )
                elif isinstance(node, ast.arg):
                    local.add(node.arg)
                elif isinstance(node, ast.Global):
                    declared.update(node.names)
                elif isinstance(node, _IMPORTS):
                    found.imports.update(self._imported(node))
                elif isinstance(node, ast.Call):
                    callee = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
                    found.calls[callee].add((len(node.args), *(k.arg for k in node.keywords)))
            if isinstance(root, FUNCTIONS):
                # In `def f(len=len)`, the default is not the argument.
                declared |= {name for name, *_ in self.uses(_outside(root)).chains}
                chains = {each for each in chains if each[0] not in local - declared}
            found.chains.update(chains)
        return found

    def _walk(self, root: ast.AST) -> Iterator[ast.AST]:
        for node in (queue := [root]):
            yield node
            unseen = ("annotation", "returns") if self.postpones else ()
            for name, value in ast.iter_fields(node):
                values = value if isinstance(value, list) else [value]
                queue += [each for each in values if isinstance(each, ast.AST)] * (
                    name not in unseen
                )

    def _imported(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Link]]:
        for each in node.names:
            if isinstance(node, ast.Import):
                yield each.asname or each.name, (each.name, None)
            else:
                yield each.asname or each.name, (self._absolute(node), each.name)

    def _absolute(self, node: ast.ImportFrom) -> str:
        above = self._package.rsplit(".", node.level - 1)[0] if node.level else ""
        return ".".join(filter(None, [above, node.module]))

    def _add(self, body: Sequence[ast.stmt], scope: str) -> None:
        for nodes in _by_lines(body):
            (node, *others), first = nodes, _first_line(nodes[0])
            end = nodes[-1].end_lineno or first
            if _is_inert(node) and not others:
                continue
            if isinstance(node, _IMPORTS) and not others:
                for name, one in self._split(node):
                    text = self.lines[first][: node.col_offset] + ast.unparse(one)
                    self._bind(scope, name, Statement([one], first, end, [text], is_shared=True))
                continue
            names = self.bound(nodes, scope) or [REST]
            inner = _first_line(node.body[0]) if isinstance(node, ast.ClassDef) else 0
            # A class on one line has no body that could be edited apart from its head.
            is_apart = inner and not self.lines[inner][: node.body[0].col_offset].strip()  # type: ignore[attr-defined]
            statement = Statement(
                nodes,
                first,
                end,
                self.lines[first:end],
                bool(names[1:]),
                inner if is_apart else None,
            )
            for name in names:
                definition = self._bind(scope, name, statement)
            if isinstance(node, ast.ClassDef) and is_apart:
                self._add(_without_docstring(node.body), definition.path)

    def _split(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, ast.stmt]]:
        for each in node.names:
            if isinstance(node, ast.Import):
                yield each.asname or each.name.partition(".")[0], ast.Import([each])
            else:
                module = self._absolute(node)
                name = f"*{module}" if each.name == "*" else each.asname or each.name
                yield name, ast.ImportFrom(module, [each], 0)

    def bound(self, nodes: Sequence[ast.stmt], scope: str) -> list[str]:
        """The names that statements bind, or else the variable whose value they change."""
        names = []
        for node in _binders(nodes):
            if isinstance(node, _NAMED):
                names.append(node.name)
            elif isinstance(node, _IMPORTS):
                names += [name for name, _ in self._split(node)]
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.append(node.id)
        changed: Any = getattr(nodes[0], "targets", [getattr(nodes[0], "value", None)])[0]
        while isinstance(changed, ast.Call | ast.Attribute | ast.Subscript):
            changed = changed.func if isinstance(changed, ast.Call) else changed.value
        if not names and not scope and isinstance(changed, ast.Name):
            known = self.definitions.get(changed.id)
            if known and isinstance(known.statements[0].nodes[0], ast.Assign | ast.AnnAssign):
                return [changed.id]
        return list(dict.fromkeys(names))

    def _bind(self, scope: str, name: str, statement: Statement) -> Definition:
        new = Definition(self, scope, name)
        if (found := self.definitions.setdefault(new.path, new)) is new:
            self.members[scope].append(new)
        found.statements.append(statement)
        return found


def meaning(node: object, own_name: str = "") -> object:
    """A syntax tree as nested tuples, without docstrings, annotations and a function's own name."""
    if isinstance(node, list):
        return tuple(meaning(each, own_name) for each in node if not _is_inert(each))
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.AnnAssign) and node.value:
        return meaning(ast.Assign([node.target], node.value), own_name)
    unseen = {"annotation", "returns", "type_comment", "type_params", "kind", "ctx"}
    if isinstance(node, FUNCTIONS) and node.name == own_name:
        unseen.add("name")
    fields = (value for name, value in ast.iter_fields(node) if name not in unseen)
    return type(node).__name__, *(meaning(each, own_name) for each in fields)


def _is_inert(node: object) -> bool:
    """Whether it does nothing: a docstring, `pass`, or code for type checkers alone."""
    if isinstance(node, ast.If) and not node.orelse:
        return (_chain(node.test) or [""])[-1] == "TYPE_CHECKING"
    is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_constant or isinstance(node, ast.Pass)


def _binders(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that run in the scope of these, and not in one of their own."""
    for node in nodes:
        if not _is_inert(node):
            yield node
            if not isinstance(node, (*_NAMED, ast.Lambda, ast.comprehension)):
                yield from _binders(ast.iter_child_nodes(node))


def _by_lines(body: Sequence[ast.stmt]) -> list[list[ast.stmt]]:
    """Statements that share a line are one."""
    groups: list[list[ast.stmt]] = []
    for node in body:
        if not groups or groups[-1][-1].end_lineno != node.lineno:
            groups.append([])
        groups[-1].append(node)
    return groups


def _chain(node: ast.AST) -> tuple[str, ...]:
    if isinstance(node, ast.Attribute) and (before := _chain(node.value)):
        return *before, node.attr
    return (node.id,) if isinstance(node, ast.Name) else ()


def _outside(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.AST]:
    """What is evaluated as a function is defined."""
    defaults = filter(None, [*function.args.defaults, *function.args.kw_defaults])
    return [*function.decorator_list, *defaults]


def _header(node: ast.stmt) -> list[ast.AST]:
    assert isinstance(node, ast.ClassDef)
    return [*node.decorator_list, *node.bases, *node.keywords]


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1


def _without_docstring(body: list[ast.stmt]) -> list[ast.stmt]:
    return body[1:] if body and isinstance(body[0], ast.Expr) and _is_inert(body[0]) else body


def _parsed(content: bytes, file: Path, python: Path) -> ast.Module:
    """The file's tree. A side whose Python is newer than this one parses its own new syntax."""
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(SyntaxError, ValueError):
        return ast.parse(content)
    with cache.scratch() as folder:
        try:
            process.run([python, "-IS", "-c", _PARSER, file, folder / "tree"], what="Parsing")
        except WheelgapError as error:
            raise SyntaxError(str(error)) from None
        tree: ast.Module = _Trees(io.BytesIO((folder / "tree").read_bytes())).load()
    return tree


class _Trees(pickle.Unpickler):
    """Loads nothing but syntax trees. A kind of node that this Python lacks gets a stand-in."""

    def find_class(self, module: str, name: str) -> object:
        if module == "builtins" and name in ("Ellipsis", "complex"):
            return ... if name == "Ellipsis" else complex
        known = getattr(ast, name, None)
        if isinstance(known, type) and issubclass(known, ast.AST):
            return _lenient(known)
        fields = property(lambda node: [n for n in vars(node) if n not in ast.stmt._attributes])
        return _lenient(type(name, (ast.AST,), {"_fields": fields}))


def _lenient(kind: type[ast.AST]) -> object:
    """Makes an empty node, whatever arguments a newer Python has stored for that."""
    return lambda *_: kind.__new__(kind)
