"""A user's own script, statement or command as a workload, from its text alone."""

import ast
import builtins
import functools
import os
import re
from pathlib import Path

from wheelgap.errors import BadInput
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import data
from wheelgap.measure.workload import SCRIPTS, Workload
from wheelgap.system import process

# Python would also read `resnet50-inptu`, `lsmt:width=1` and `tests/wrok` as statements.
_NAME_OR_PATH = re.compile(r"[\w.-]+(:\S*)?|[\w.~-]*(/[\w.~ -]*)+|.*\.py", re.I)
# Code that never reads `context.device` would do the same work under any device's name.
_DEVICE = "device"


def script(name: str) -> Workload:
    """The workload in a file. Raises `BadInput` if it is not Python, or defines no `turn`."""
    path = Path(name).absolute()
    try:
        tree = ast.parse(path.read_bytes(), path.name)
    except (SyntaxError, ValueError) as error:
        raise BadInput(
            f"The workload {name} cannot be read as Python: {error}. A script is UTF-8 text."
        ) from None
    except OSError as error:
        raise BadInput(f"The workload {name} cannot be read: {error.strerror}.") from None
    names = _names(tree)
    if not names & {"turn", "*"}:
        raise BadInput(
            f"The workload {name} must define turn(state), which does a little work and returns "
            "how many items that was. It may also define setup(context) and sample(context). "
            "A file of benchmarks for pytest-benchmark, pytest-codspeed or asv works too."
        )
    stages = _stages(name, tree) if "includes" in names else ()
    return Workload(
        name,
        path,
        kind="script",
        data=data.mentioned_in(names),
        cpu_only=_DEVICE not in names,
        ladder=stages,
        uses_threads=False,
    )


def is_statement(given: WorkloadSpec) -> bool:
    """Whether text is meant as code. What could be a name or a path must use its setup's names."""
    text, setup = given.text, given.setup
    if not _NAME_OR_PATH.fullmatch(text.strip()):
        return bool(text.strip())
    try:
        used = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
    except (SyntaxError, ValueError):
        return False
    defined = _names(_parsed(setup, "setup"))
    return not text.endswith(".py") and ("*" in defined or used <= defined)


def statement(given: WorkloadSpec) -> Workload:
    """The workload for a statement. Raises `BadInput` if it is not Python."""
    text, setup = given.text, given.setup
    timed, before = _parsed(text, "statement"), _parsed(setup, "setup")
    if not timed.body:
        raise BadInput(f"The statement '{text}' does nothing. Give the code to time.")
    if any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(timed)):
        raise BadInput("A statement cannot hold `import *`. Move that to its setup.")
    _check_defined(text, timed, before)
    of_context = {
        node.attr
        for node in (*ast.walk(timed), *ast.walk(before))
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "context"
    }
    return Workload(
        given.name,
        SCRIPTS / "statement.py",
        item="run",
        kind="statement",
        statement=given,
        data=data.mentioned_in(of_context),
        cpu_only=_DEVICE not in of_context,
        uses_threads=False,
    )


def command(given: WorkloadSpec) -> Workload:
    """The workload for a command. Raises `BadInput` if it is empty, or the shell cannot read it."""
    words = given.command or ""
    if not words.strip():
        raise BadInput("The command is empty. Give one, as in --command 'python work.py'.")
    if complaint := _shell_complaint(words):
        raise BadInput(f"The command '{words}' is not valid for sh. Mend it: {complaint}")
    return Workload(
        given.name,
        SCRIPTS / "command.py",
        item="run",
        kind="command",
        command=words,
        cpu_only=True,
    )


@functools.cache
def _shell_complaint(words: str) -> str:
    done = process.run(["/bin/sh", "-n", "-c", words], what="sh", timeout=10, check=False)
    return done.stderr.strip()


def _check_defined(text: str, timed: ast.Module, before: ast.Module) -> None:
    """Refuse a statement with no setup that uses a name from nowhere, before any download."""
    if before.body:
        return
    nodes = list(ast.walk(timed))
    read = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    bound = {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
    bound |= {
        str(getattr(node, field, None)).partition(".")[0]
        for node in nodes
        for field in ("name", "asname", "arg", "rest")
    }
    if unknown := sorted(read - bound - {"context", *dir(builtins)}):
        raise BadInput(
            f"The statement '{text}' uses {', '.join(unknown)}, which nothing defines. "
            "Give the imports and the data with --setup, or `setup` in a matrix."
        )


def _parsed(text: str, what: str) -> ast.Module:
    try:
        compile(text, what, "exec", dont_inherit=True)  # which also refuses a stray `return`
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        path = " If it is a script's path, there is no such file." * (os.sep in text)
        problem = getattr(error, "msg", None) or error
        raise BadInput(f"The {what} '{text}' is not valid Python: {problem}.{path}") from None


def _names(tree: ast.AST) -> set[object]:
    fields = ("name", "id", "asname", "attr")
    return {getattr(node, field, None) for node in ast.walk(tree) for field in fields}


def _stages(name: str, tree: ast.Module) -> tuple[str, ...]:
    """The names in the script's `STAGES = (...)`; none if it has no such line."""
    for node in reversed(tree.body):
        if not isinstance(node, ast.Assign | ast.AnnAssign) or not node.value:
            continue
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if not any(getattr(target, "id", None) == "STAGES" for target in targets):
            continue
        items = node.value.elts if isinstance(node.value, ast.Tuple | ast.List) else []
        values = [item.value for item in items if isinstance(item, ast.Constant)]
        stages = tuple(dict.fromkeys(value for value in values if isinstance(value, str) and value))
        if not stages or len(stages) < len(items):
            raise BadInput(
                f"{name}:{node.lineno}: STAGES must list different names in quotes, in the "
                'order of the work, as in STAGES = ("decode", "resize").'
            )
        return stages
    return ()
