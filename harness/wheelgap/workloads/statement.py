"""The script behind a workload that is a statement. Its first run shows how it must be timed.

A statement that changes its input gets fresh input for each run, one that only imports gets a
fresh process, and a lazy result is read.
"""

from __future__ import annotations

import ast
import itertools
import linecache
import sys
import time
import types
from typing import Any

_worker = sys.modules["wheelgap_worker"]
_lazy = _worker.beside("lazy_results")

# Reading the clock around each run of a very short statement would hide most of a gap.
BATCH_SECONDS = 0.0005
# A batch stops growing once it takes this long to make its inputs, which bounds their memory.
PREPARING_SECONDS = 0.005
SETUP_MODULE = "wheelgap_setup"
_IMPORTS = (ast.Import, ast.ImportFrom)
_DEFINITIONS = (*_IMPORTS, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

before_turn: Any = None
method = ""  # the class that times it
_told: list[str] = []  # how the statement is timed, where that is not as it was written


def setup(context: Any) -> Any:
    global before_turn, method
    _worker.offer_to_children(SETUP_MODULE, _definitions(context.setup), context.scratch)
    _worker.meter.begin()
    names = _set_up(context)
    _worker.meter.started()
    body = _parsed(context.statement, "<statement>").body
    if _only_imports(body):
        _run_once(context, names)  # which shows what it loads, and compiles its bytecode
        _told.append("each run imports in a new process")
        runs = _worker.beside("fresh_process").FreshProcess(context)
        _worker.meter.follow_children()
    else:
        runs = _batches(context, names, body)
    if hasattr(runs, "prepare"):
        before_turn = type(runs).prepare
    method = type(runs).__name__
    return runs


def turn(runs: Any) -> Any:
    return runs.run()


def describe_work(context: Any) -> str | None:
    return "; ".join(_told) or None


def sample(context: Any) -> Any:
    """The value of the statement's last expression, after a fresh setup."""
    timed = sys.modules[SETUP_MODULE]
    try:
        value = _lazy.read_if_finite(_run_once(context, _set_up(context)))
    finally:
        sys.modules[SETUP_MODULE] = timed  # later turns pickle its functions by name
    return value if isinstance(ast.parse(context.statement).body[-1], ast.Expr) else None


class _Batches:
    """Runs the statement `count` times in a row, on the same input."""

    def __init__(self, loop: Any) -> None:
        self.loop, self.count = loop, 1

    def run(self) -> int:
        self.loop(itertools.repeat(None, self.count))
        return self.count


class _FreshBatches(_Batches):
    """Each run of a batch has its own copies of the values that the statement changes."""

    def __init__(self, loop: Any, names: dict[str, Any], originals: dict[str, Any]) -> None:
        super().__init__(loop)
        self._names, self._originals = names, originals
        self._inputs: list[Any] = []

    def prepare(self) -> None:
        import copy

        # The last batch's inputs are freed here, and not in the timed part.
        self._names.update(self._originals)
        self._inputs.clear()
        self._inputs += (copy.deepcopy([*self._originals.values()]) for _ in range(self.count))

    def run(self) -> int:
        self.loop(self._inputs)
        return self.count


class _FreshSetups:
    """Runs the whole setup again before each run, for input that cannot be copied."""

    def __init__(self, context: Any, names: dict[str, Any], loop: Any) -> None:
        self._code = compile(context.setup, "<setup>", "exec", dont_inherit=True)
        self._names, self._loop = names, loop

    def prepare(self) -> None:
        exec(self._code, self._names)
        self._alive = list(self._names.values())  # so that none is freed in the timed part

    def run(self) -> int:
        self._loop((None,))
        return 1


def _batches(context: Any, names: dict[str, Any], body: list[ast.stmt]) -> Any:
    nodes = [node for each in body for node in ast.walk(each)]
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
    shared, watching = sorted(used & set(names)), _worker.beside("changed_inputs").Watch
    watch, inputs = watching(names), list(names.values())
    spare = _copies({name: names[name] for name in watch.small()})
    value = _run_once(context, names)
    is_input = any(value is each for each in inputs)
    if _lazy.is_lazy(value) and not (is_input and hasattr(value, "__next__")):
        _lazy.read_if_finite(value)
        names["_read"], last = _lazy.read, body[-1]
        assert isinstance(last, (ast.Expr, ast.Assign))
        last.value = ast.Call(ast.Name("_read", ast.Load()), [last.value], [])
        _told.append(f"the {type(value).__name__} that it returns is read")
    if any(isinstance(node, _IMPORTS) for node in nodes):
        _told.append("its imports are done once, untimed; to time them, give them alone")
    changed = watch.changed((used - stored) | _read_by_functions(names, used))
    if not changed:
        return _sized(_Batches(_loop(body, names, shared, "_run")))
    _told.append(f"each run gets a fresh {', '.join(changed)}, since it changes that")
    again = _FreshSetups(context, names, _loop(body, names, shared, "_run"))
    try:
        again.prepare()
    except Exception:  # Some setups can run only once.
        if not spare or not spare.keys() >= set(changed):
            raise
        names.update({name: spare[name] for name in changed})
    originals = {name: names[name] for name in changed}
    loop = _loop(body, names, sorted({*shared, *changed}), ", ".join(changed) + ",")
    copies, watch = _FreshBatches(loop, names, originals), watching(originals)
    if _copies(originals) is None:
        return again
    copies.prepare()
    copies.run()
    # The statement may reach the originals by another way than their names, as by a closure.
    if watch.changed():
        return again
    with _worker.meter.not_the_sides():  # The faster side gets more copies.
        return _sized(copies)


def _read_by_functions(names: dict[str, Any], used: set[str]) -> set[str]:
    """The names that those of the setup's functions mention which the statement can reach."""
    found, queue = set(), list(used)
    for name in queue:
        if isinstance(names.get(name), types.FunctionType) and names[name].__globals__ is names:
            queue += set(names[name].__code__.co_names) - set(queue)
            found.update(names[name].__code__.co_names)
    return found


def _copies(values: dict[str, Any]) -> dict[str, Any] | None:
    """Copies of the values; None unless they would make for the same work."""
    import copy

    try:
        copies = copy.deepcopy(values)
    except Exception:
        return None
    # The copy of an array's view is laid out in another way.
    is_alike = all(
        getattr(value, "strides", None) == getattr(copies[name], "strides", None)
        for name, value in values.items()
    )
    return copies if is_alike else None


def _sized(batches: _Batches) -> _Batches:
    """The batches, made long enough to be timed."""
    prepare = getattr(batches, "prepare", lambda: None)
    while True:
        began = time.perf_counter()
        prepare()
        started = time.perf_counter()
        batches.run()
        if time.perf_counter() - started >= BATCH_SECONDS or started - began >= PREPARING_SECONDS:
            return batches
        batches.count *= 2


def _loop(body: list[ast.stmt], names: dict[str, Any], shared: list[str], targets: str) -> Any:
    """A function that runs the body once for each item, which it assigns to `targets`."""
    module: Any = ast.parse(f"def _loop(_runs):\n    for {targets} in _runs:\n        pass")
    module.body[0].body[0].body = body
    if shared:
        module.body[0].body.insert(0, ast.Global(shared))
    code = compile(ast.fix_missing_locations(module), "<statement>", "exec", dont_inherit=True)
    exec(code, names)
    return names.pop("_loop")


def _run_once(context: Any, names: dict[str, Any]) -> Any:
    """Run the statement, and return the value that its last line gives or assigns."""
    module = _parsed(context.statement, "<statement>")
    last = module.body[-1]
    if isinstance(last, ast.Expr):
        module.body[-1] = last = ast.copy_location(ast.Assign([], last.value), last)
    if isinstance(last, ast.Assign):
        last.targets.append(ast.Name("_result", ast.Store()))
    code = compile(ast.fix_missing_locations(module), "<statement>", "exec", dont_inherit=True)
    exec(code, names)
    return names.pop("_result", None)


def _only_imports(body: list[ast.stmt]) -> bool:
    """Whether the statement imports, and at most looks at attributes besides."""
    nodes = [node for each in body for node in ast.walk(each)]
    called = {
        getattr(node.func, "id", None) or getattr(node.func, "attr", None)
        for node in nodes
        if isinstance(node, ast.Call)
    }
    imports = called or any(isinstance(node, _IMPORTS) for node in nodes)
    # A loop may be one over the modules to import.
    loops = () if called else (ast.For, ast.While, ast.comprehension)
    working = (ast.operator, ast.unaryop, ast.Compare, ast.Subscript, *loops)
    computes = any(isinstance(node, working) for node in nodes)
    return bool(imports) and called <= {"__import__", "import_module"} and not computes


def _set_up(context: Any) -> dict[str, Any]:
    # A module of its own, so that what the setup defines can be pickled for a pool.
    module = sys.modules[SETUP_MODULE] = types.ModuleType(SETUP_MODULE)
    names = vars(module)
    names["context"] = context
    exec(compile(_parsed(context.setup, "<setup>"), "<setup>", "exec", dont_inherit=True), names)
    return names


def _definitions(text: str) -> str:
    """Code that gives a child process the setup's imports, functions, classes and constants."""
    kept = [
        at
        for at, each in enumerate(ast.parse(text).body)
        if isinstance(each, _DEFINITIONS)
        or not any(isinstance(node, (ast.Call, ast.Name)) for node in _read_by(each))
    ]
    return (
        f"import ast as _ast\n_tree = _ast.parse({text!a})\n"
        f"_tree.body = [_tree.body[at] for at in {kept}]\nexec(compile(_tree, '<setup>', 'exec'))\n"
    )


def _read_by(line: ast.stmt) -> Any:
    return ast.walk(line.value if isinstance(line, ast.Assign) else line)


def _parsed(text: str, name: str) -> ast.Module:
    linecache.cache[name] = (len(text), None, text.splitlines(True), name)  # for tracebacks
    return ast.parse(text, name)
