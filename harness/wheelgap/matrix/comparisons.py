"""The `compare` section."""

import re
from collections.abc import Sequence
from pathlib import Path

from wheelgap.matrix import limits, selection
from wheelgap.matrix.cell import Cell
from wheelgap.matrix.model import Compare, Settings
from wheelgap.matrix.nodes import Node
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.system import devices, secrets

KEYS = ("name", "default", "baseline", "candidates", "workloads", "settings", "device")

# Compiling a glob takes about as long as trying it on this many ids.
_TRIALS_TO_COMPILE = 1000


def read(
    section: Node, cells: Sequence[Cell], folder: Path, usual: tuple[str, ...]
) -> tuple[Compare, ...]:
    """The entries under `compare`. `usual` are the workloads of one that names none."""
    entries = tuple(map(_Reader(cells, folder, usual).entry, section.items()))
    names: set[str] = set()
    for node, entry in zip(section.items(), entries, strict=True):
        if entry.name in names:
            raise node.error(f"Another comparison is named '{entry.name}'. Rename one.")
        if entry.name:
            names.add(entry.name)
        elif not entry.default and not entry.default_on_gpu:
            raise node.error("Add `name`: a comparison with `default: false` runs only by name.")
    return entries


def workloads(node: Node, folder: Path) -> dict[WorkloadSpec, str]:
    """Each workload with its line. A script's path counts from the matrix's folder."""
    return {_workload(item, folder): item.origin for item in node.some("workloads")}


def _workload(item: Node, folder: Path) -> WorkloadSpec:
    if isinstance(item.value, dict):
        fields = item.fields("a workload", ("statement", "setup", "command"))
        if "command" in fields:
            words = item.fields("a command", ("command",))["command"].text("command")
            return WorkloadSpec.of_command(words)
        item.fields("a workload", ("statement", "setup"), required=("statement",))
        setup = fields["setup"].text("setup", may_be_empty=True) if "setup" in fields else ""
        return WorkloadSpec(fields["statement"].text("statement"), setup)
    text = item.text("workloads")
    if WorkloadSpec(text).command is not None:  # as a report shows it
        return WorkloadSpec(text)
    is_script = "/" in text or text.lower().endswith(".py")
    return WorkloadSpec.from_plain(str((folder / text).absolute()) if is_script else text.lower())


class _Reader:
    """Reads the entries of one matrix, and keeps count of the work that they ask for."""

    def __init__(self, cells: Sequence[Cell], folder: Path, usual: tuple[str, ...]) -> None:
        self._ids = dict.fromkeys(cell.id for cell in cells)
        self._folder = folder
        self._usual = tuple(map(WorkloadSpec, usual))
        self._matches: dict[str, list[str]] = {}
        self._assigned: set[tuple[str, str, str]] = set()
        self._most_trials, self._most_timings = limits.glob_trials(), limits.timings()
        self._most_characters, self._most_settings = limits.characters_of_pairs(), limits.settings()

    def entry(self, node: Node) -> Compare:
        fields = node.fields("a comparison", KEYS, required=("baseline",))
        baseline = self._pattern(fields["baseline"], "baseline")
        if selection.is_glob(baseline):
            example = self._matches[baseline][0]
            raise fields["baseline"].error(f"The baseline is one cell id, such as {example}.")
        settings = self._settings(fields["settings"]) if "settings" in fields else Settings()
        listed = fields["candidates"].some("candidates") if "candidates" in fields else []
        typed = dict.fromkeys(self._pattern(item, "candidates") for item in listed)
        candidates = tuple(typed) or (baseline,)
        if not settings and all(self._matches[each] == [baseline] for each in candidates):
            raise node.error(
                f"This compares {baseline} with itself. Name another cell under `candidates`, "
                "or add `settings`."
            )
        named = workloads(fields["workloads"], self._folder) if "workloads" in fields else {}
        pairs = sum(len(self._matches[each]) for each in candidates)
        self._most_timings.add(pairs * max(len(named), 1), node)
        characters = sum(len(each.name) for each in named)
        self._most_characters.add(pairs * (characters + len(str(settings))), node)
        default, on_device = fields["default"].default() if "default" in fields else (True, False)
        device = fields["default"].text("default").lower() if on_device else None
        if "device" in fields:
            device = fields["device"].word("device", list(devices.known()))
        return Compare(
            baseline,
            candidates,
            tuple(named) or self._usual,
            settings,
            name=fields["name"].text("name").lower() if "name" in fields else None,
            default=default,
            device=device,
            default_on_gpu=on_device,
            origins=dict.fromkeys(("workloads", *map(str, self._usual)), node.origin)
            | {each.name: origin for each, origin in named.items()}
            | {key: value.origin for key, value in fields.items()},
        )

    def _pattern(self, node: Node, key: str) -> str:
        if (pattern := node.text(key).lower()) not in self._matches:
            if selection.is_glob(pattern):
                if len(pattern) > limits.MAX_WORD_CHARACTERS:
                    raise node.error(
                        f"A pattern has at most {limits.MAX_WORD_CHARACTERS} characters."
                    )
                self._most_trials.add(max(len(self._ids), _TRIALS_TO_COMPILE), node)
            self._matches[pattern] = selection.matching(pattern, self._ids)
        if not self._matches[pattern]:
            raise node.error(selection.no_match(pattern, self._ids))
        return pattern

    def _settings(self, node: Node) -> Settings:
        fields = node.fields("the settings", ("args", "env"))
        return Settings(**{key: self._assignments(key, value) for key, value in fields.items()})

    def _assignments(self, section: str, node: Node) -> dict[str, str]:
        assigned = {}
        for key, value in node.entries(f"`{section}`"):
            name = key.text("a name")
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise key.error(f"'{name}' is not a name for `{section}`. Write `name: value`.")
            assigned[name] = value.text(name, may_be_empty=section == "env")
        if new := {(section, *each) for each in assigned.items()} - self._assigned:
            self._most_settings.add(len(new), node)
            self._assigned |= new
            secrets.learn(assigned, variables=section == "env")
        return assigned
