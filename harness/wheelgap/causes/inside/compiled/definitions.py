"""The functions and macros in a file of C, C++, Rust or Cython.

Files are read as they stand, with no preprocessor. One that does not parse gives what it can.
"""

import functools
import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

Language = Literal["cpp", "rust", "cython"]

# C is read as C++, whose grammar takes it in. A template for a generator has a second suffix.
_SUFFIXES: dict[Language, str] = {
    "cpp": r"c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl|ipp|tcc",
    "rust": r"rs",
    "cython": r"pyx|pxd|pxi",
}
_FILES = {name: re.compile(rf"\.({each})(\.(in|src|tp))?$") for name, each in _SUFFIXES.items()}
_PLACEHOLDER = re.compile(rb"@\w+@|\{\{\w+\}\}")
# What stands for each character of a placeholder. Compilers take it as a letter.
WILDCARD = "$"
WORD = re.compile(r"[A-Za-z_$][\w$]*")

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
_C_TOKEN = re.compile(rf"//[^\n]*|/\*.*?\*/|({_STRING}|[\w$]+|\S)", re.S)
_LONG_STRING = r"[rRuUbB]?(?:\"\"\".*?\"\"\"|'''.*?''')"
_SHORT_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
# A comment that sets an option of the compiler is no mere comment.
_CYTHON_TEXT = re.compile(rf"#(?! *(?:cython|distutils):).*|(?s:{_LONG_STRING})|({_SHORT_STRING})")
_CYTHON_CLASS = re.compile(r"(?:c[p]?def +(?:\w+ +)*)?(?:class|cppclass|property) +([\w$]+)")
# The last word before the parameters. A type in brackets, or a tuple of types, may come first.
_CYTHON_FUNCTION = re.compile(
    r"(?:async +def|def|cdef|cpdef) +(?:(?:inline|api|public) +)*(?:\([^()]*\))?"
    r"(?:[^()=\[\]:]|\[[^]]*\])*?([\w$]+) *\(.*:",
    re.S,
)
_OF_GENERATOR = re.compile(r" *(\{\{(?:for|if|elif) .*\}\}|\$+|#.*) *")

_FUNCTIONS = ("function_definition", "function_item")
_MACROS = ("preproc_def", "preproc_function_def", "macro_definition")
# The nodes that give their name to what they hold, with the field that has it.
_SCOPES = dict.fromkeys(
    ("namespace_definition", "class_specifier", "struct_specifier", "mod_item", "trait_item"),
    "name",
) | {"impl_item": "type"}
_NO_DEFINITIONS = ("initializer_list", "array_expression", "enumerator_list")


@dataclass(frozen=True)
class Definition:
    """`name` has the scopes and then the name. It is in the lines from `first` to before `end`."""

    name: tuple[str, ...]
    first: int
    end: int
    is_macro: bool = False


def language(file: str) -> Language | None:
    return next((name for name, suffix in _FILES.items() if suffix.search(file)), None)


def of_file(file: str, data: bytes) -> list[Definition]:
    """The outermost definitions, in order. Lines count from 0."""
    plain = _PLACEHOLDER.sub(lambda found: WILDCARD.encode() * len(found[0]), data)
    if (kind := language(file)) == "cython":
        return list(_of_cython(plain.decode(errors="replace")))
    return list(_of_tree(_parser(kind).parse(plain).root_node))


def essence(file: str, text: str) -> tuple[str, ...]:
    """What two texts share if they differ only in comments, docstrings and layout."""
    if language(file) != "cython":
        return tuple(filter(None, _C_TOKEN.findall(text)))
    lines = _CYTHON_TEXT.sub(lambda found: found[1] or "", text).split("\n")
    return tuple(each.rstrip() for each in lines if each.strip())


@functools.cache
def _parser(kind: Language) -> "Parser":
    import tree_sitter

    grammar = importlib.import_module(f"tree_sitter_{kind}").language()
    return tree_sitter.Parser(tree_sitter.Language(grammar))


def _of_tree(root: "Node") -> Iterator[Definition]:
    # Generated code can nest deeper than Python may recurse.
    waiting: list[tuple[Node, tuple[str, ...]]] = [(root, ())]
    while waiting:
        node, scope = waiting.pop()
        name = _name(node) if node.type in (*_FUNCTIONS, *_MACROS) else ()
        if name:
            (first, _), (last, column) = _with_heading(node).start_point, node.end_point
            is_macro = node.type in _MACROS
            yield Definition(
                name if is_macro else scope + name, first, last + bool(column), is_macro
            )
        elif node.type not in _NO_DEFINITIONS:
            if node.type in _SCOPES:
                scope += _words(node.child_by_field_name(_SCOPES[node.type]))
            waiting += ((each, scope) for each in reversed(node.named_children))


def _with_heading(node: "Node") -> "Node":
    """Where a definition starts, with its template parameters or its attributes."""
    while node.parent and node.parent.type == "template_declaration":
        node = node.parent
    while node.prev_sibling and node.prev_sibling.type == "attribute_item":
        node = node.prev_sibling
    return node


def _name(definition: "Node") -> tuple[str, ...]:
    """Empty for what only looks like a function, such as a namespace after a macro."""
    if definition.type != "function_definition":
        return _words(definition.child_by_field_name("name"))
    node, name = definition.child_by_field_name("declarator"), None
    while node and node.type.endswith("declarator"):
        inner = node.child_by_field_name("declarator") or next(iter(node.named_children), None)
        name = inner if node.type == "function_declarator" else name
        node = inner
    return _words(name)


def _words(node: "Node | None") -> tuple[str, ...]:
    """The parts of a name, without its template arguments."""
    text, count = (node.text or b"").decode(errors="replace") if node else "", 1
    text = re.sub(r"\boperator\b.*", "operator", text)
    while count:
        text, count = re.subn(r"<[^<>]*>|'\w+|\b(mut|dyn)\b", "", text)
    parts = (WORD.findall(part) for part in text.replace("~", "").split("::"))
    return tuple(words[-1] for words in parts if words)


def _of_cython(text: str) -> Iterator[Definition]:
    """A function ends before the next statement that is indented no further."""
    classes: list[tuple[int, str]] = []
    current: tuple[int, tuple[str, ...], int] | None = None
    decorated, last = None, 0
    for first, end, line in _statements(text):
        depth, statement = len(line) - len(line.lstrip()), line.strip()
        if current and depth <= current[0]:
            yield Definition(current[1], current[2], last)
            current = None
        last = end
        if current:
            continue
        classes = [each for each in classes if each[0] < depth]
        if found := _CYTHON_CLASS.match(statement):
            classes.append((depth, found[1]))
        elif found := _CYTHON_FUNCTION.match(statement):
            name = (*(each for _, each in classes), found[1])
            current = depth, name, first if decorated is None else decorated
        is_decorator = statement.startswith("@")
        decorated = (first if decorated is None else decorated) if is_decorator else None
    if current:
        yield Definition(current[1], current[2], last)


def _statements(text: str) -> Iterator[tuple[int, int, str]]:
    """Each logical line without its strings and comments, after the lines that it spans."""

    def blank(found: re.Match[str]) -> str:
        return "" if found[0].startswith("#") else "0" + "\\\n" * found[0].count("\n")

    first, open_brackets, parts = 0, 0, list[str]()
    for number, line in enumerate(_CYTHON_TEXT.sub(blank, text).split("\n")):
        # A generator's own lines, such as {{endfor}}, are indented at will.
        if not parts and (not line.strip() or _OF_GENERATOR.fullmatch(line)):
            continue
        first = first if parts else number
        parts.append(line)
        open_brackets += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
        if open_brackets <= 0 and not line.endswith("\\"):
            yield first, number + 1, " ".join(parts)
            open_brackets, parts = 0, []
