"""`wheelgap cache`: list or prune the cache."""

import argparse
import re
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from wheelgap import cache
from wheelgap.cache import in_use, inventory, pruning
from wheelgap.cache.inventory import Inventory, Item
from wheelgap.cli import common
from wheelgap.errors import BadInput, did_you_mean
from wheelgap.system import disk, progress
from wheelgap.system.text import amount, counted, some

_DAY = 24 * 3600
_AGES = {
    **dict.fromkeys(("s", "second", "seconds"), 1),
    **dict.fromkeys(("min", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), _DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * _DAY),
}
_SIZES = {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("list", "prune"),
        default="list",
        help="`prune` alone removes only what killed runs left (default: list)",
    )
    parser.add_argument(
        "--kind", action="append", default=[], help="only this kind of entry; may be repeated"
    )
    group = parser.add_argument_group("pruning")
    group.add_argument(
        "--older-than", type=_age, metavar="AGE", help="what was last used longer ago, as in 30d"
    )
    group.add_argument(
        "--max-size",
        type=_size,
        metavar="SIZE",
        help="the least recently used, until the cache is no larger, as in 10GB",
    )
    group.add_argument("--all", action="store_true", help="everything")
    group.add_argument("--dry-run", action="store_true", help="say what would go; remove nothing")
    common.add_output_options(parser)


def execute(args: argparse.Namespace) -> int:
    limited = args.older_than is not None or args.max_size is not None
    if args.action == "list" and (limited or args.all or args.dry_run):
        raise BadInput("That option is for pruning. Write `wheelgap cache prune` before it.")
    if args.all and (limited or args.kind):
        raise BadInput("--all removes everything. Leave out either it or the other options.")
    with progress.step("Measuring the cache"):
        found = inventory.take()
    known = sorted({*inventory.kinds(), *(item.kind for item in found.items)})
    kinds = [kind.strip().lower() for typed in args.kind for kind in typed.split(",")]
    if unknown := [kind for kind in kinds if kind not in known]:
        raise BadInput(f"The cache has no kind '{unknown[0]}'. {did_you_mean(unknown[0], known)}")
    if args.action == "list":
        _list(args, found, kinds)
    else:
        _prune(
            args, found, pruning.Rule(known if args.all else kinds, args.older_than, args.max_size)
        )
    return 0


def _list(args: argparse.Namespace, found: Inventory, kinds: Sequence[str]) -> None:
    sizes, claimed = inventory.sizes(found.items), in_use.claimed(cache.root())
    shown = [item for item in found.items if not kinds or item.kind in kinds]
    total, free = sum(sizes.values()), disk.free_bytes(cache.root())
    lines = [f"{amount(total)} in {cache.root()} ({amount(free)} free)"]
    if kinds:
        lines += [_line(item, sizes[item], item.claim in claimed) for item in shown]
    else:
        lines += _by_kind(shown, sizes)
    if left := [item for item in shown if item.unfinished and item.claim not in claimed]:
        size = amount(sum(sizes[item] for item in left))
        lines.append(f"Killed runs left {size}, which `wheelgap cache prune` removes.")
    if found.foreign:
        names = [str(path.relative_to(cache.root())) for path in found.foreign]
        lines.append(f"Not known to be wheelgap's, so never pruned: {some(names)}.")
    common.emit(
        args,
        "\n".join(lines),
        root=cache.root(),
        bytes=total,
        free_bytes=free,
        entries=[_fields(item, sizes) | {"in_use": item.claim in claimed} for item in shown],
        foreign=found.foreign,
    )


def _prune(args: argparse.Namespace, found: Inventory, rule: pruning.Rule) -> None:
    sizes = inventory.sizes(found.items)
    with progress.step("Pruning the cache"):
        done = pruning.prune(found.items, rule, dry_run=args.dry_run)
    lines = [
        f"{'Would free' if args.dry_run else 'Freed'} {amount(done.freed_bytes)} in "
        f"{cache.root()}, which leaves {amount(done.left_bytes)}.",
        *_by_kind(done.removed, sizes),
    ]
    if done.in_use:
        names = [item.claim for item in done.in_use]
        lines.append(f"Kept, because another run is using them: {some(names)}.")
    if rule == pruning.Rule([]):
        lines.append("To remove more, give --older-than 30d, --max-size 10GB, --kind or --all.")
    elif done.freed_bytes < 0.9 * sum(sizes[item] for item in done.removed):
        lines.append("Environments share files with each other, and with uv and conda-packages.")
    common.emit(
        args,
        "\n".join(lines),
        root=cache.root(),
        dry_run=args.dry_run,
        freed_bytes=done.freed_bytes,
        bytes=done.left_bytes,
        removed=[_fields(item, sizes) for item in done.removed],
        in_use=[_fields(item, sizes) for item in done.in_use],
    )


def _by_kind(items: Sequence[Item], sizes: Mapping[Item, int]) -> list[str]:
    rows = []
    for kind in {item.kind for item in items}:
        own = [item for item in items if item.kind == kind]
        rows.append((sum(sizes[item] for item in own), kind, len(own)))
    return [
        f"  {amount(size):>8}  {kind:<14} {count:>4}  {inventory.kinds().get(kind, '')}".rstrip()
        for size, kind, count in sorted(rows, reverse=True)
    ]


def _line(item: Item, size: int, in_use: bool) -> str:
    days = int((time.time() - item.used) // _DAY)
    used = f"used {counted(days, 'day')} ago" if days > 0 else "used today"
    state = "in use" if in_use else "unfinished" if item.unfinished else used
    return f"  {amount(size):>8}  {item.claim}  ({state})"


def _fields(item: Item, sizes: Mapping[Item, int]) -> dict[str, object]:
    return {
        "kind": item.kind,
        "name": item.path.name,
        "path": item.path,
        "bytes": sizes[item],
        "last_used": datetime.fromtimestamp(item.used, UTC).isoformat(timespec="seconds"),
        "unfinished": item.unfinished,
    }


def _age(text: str) -> float:
    return _quantity(text, _AGES, "an age such as 30d, 12h or 2w")


def _size(text: str) -> int:
    return round(_quantity(text, _SIZES, "a size such as 10GB or 500MB"))


def _quantity(text: str, units: Mapping[str, int], example: str) -> float:
    """A number times its unit, as in "30d".

    Only 0 may come without a unit: a wrong guess would delete hours of work.
    """
    typed = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)\s*([a-z]*)", text.strip().lower())
    if not typed or (typed[2] not in units and (typed[2] or float(typed[1]))):
        raise argparse.ArgumentTypeError(f"'{text}' is not {example}")
    return float(typed[1]) * units.get(typed[2], 0)
