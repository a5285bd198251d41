"""The axes of a source build that aim at speed: `env`, `rustflags`, `lto` and `pgo`."""

import re
from dataclasses import dataclass
from typing import Any

from wheelgap.matrix.axes import FlagAxis, PathAxis, Value, id_digest, id_words
from wheelgap.matrix.nodes import Node
from wheelgap.matrix.options import FlagsAxis, SettingsAxis
from wheelgap.system import secrets

_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
# Options that lose nothing as lower-case words, and that name no file or program.
_PLAIN_RUST = re.compile(
    r"(-C ?(opt-level|target-cpu|codegen-units|panic|overflow-checks)=[a-z0-9-]{1,20}( |$)){1,3}"
)


@dataclass(frozen=True)
class VariablesAxis(SettingsAxis):
    """Environment variables as NAME=value, sorted by name. Only a list of mappings multiplies."""

    def read(self, node: Node) -> Value:
        found = super().read(node)
        assert isinstance(found, tuple)
        if len(named := variables(found)) < len(found):
            raise node.error(f"`{self.name}` takes one value for each variable.")
        for name in (name for name in named if not re.fullmatch(_VARIABLE, name)):
            raise node.error(
                f"'{name}' is not a variable's name. Write `{self.name}: {{NAME: 1}}`."
            )
        return found

    def words(self, value: Any) -> str:
        are_switches = all(re.fullmatch(r"\w+=[01]", each) for each in value)
        return id_words(" ".join(value)) if are_switches else ""

    def recorded(self, value: Any) -> Any:
        return [
            f"{name}={secrets.MASK if secrets.is_secret(name, text, variable=True) else text}"
            for name, text in variables(value).items()
        ]


@dataclass(frozen=True)
class RustFlagsAxis(FlagsAxis):
    """One line of flags for rustc."""

    def is_harmless(self, value: Any) -> bool:
        return bool(_PLAIN_RUST.fullmatch(value))


@dataclass(frozen=True)
class TrainingAxis(PathAxis):
    """The workload that a profile is taken from: a script, or a suite's file or folder."""

    def read(self, node: Node) -> Value:
        word = node.value.lower() if isinstance(node.value, str) else None
        if word in ("true", "yes", "on") or isinstance(node.value, dict):
            raise node.error(
                f"`{self.name}` names the script or suite to train on, as in "
                f"`{self.name}: [none, {self.example}]`."
            )
        return None if word in ("false", "no", "off") else super().read(node)

    def words(self, value: Any) -> str:
        return super().words(value.removesuffix(".py"))


def variables(pairs: tuple[str, ...]) -> dict[str, str]:
    """The mapping for a value of `env`. From now on, its secrets are masked in any text."""
    named = {name: text for name, _, text in (pair.partition("=") for pair in pairs)}
    secrets.learn(named)
    return named


def _rust_id_part(flags: str) -> str:
    if _PLAIN_RUST.fullmatch(flags):
        return id_words("rust " + flags.replace("-C", " "))
    return f"rust-{id_digest(flags)}"


RUSTFLAGS = RustFlagsAxis(
    "rustflags",
    "Flags for Rust's compiler, such as -C opt-level=3.",
    pattern=r"-.*",
    id_part=_rust_id_part,
    example="-C opt-level=3",
    unset="as it comes",
)
LTO = FlagAxis("lto", "Link-time optimisation, for GCC, Clang and Rust.", id_part=lambda _: "lto")
ENV = VariablesAxis("env", "Environment variables for the build. A list of mappings multiplies.")
PGO = TrainingAxis(
    "pgo",
    "Profile-guided optimisation: the script or suite to train on, or none.",
    example="train.py",
    prefix="pgo-",
)
