"""The git repository in the current folder: its revisions and their history. It is only read."""

import contextlib
import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from wheelgap.builders.checkouts import git
from wheelgap.errors import BadInput, WheelgapError, did_you_mean
from wheelgap.targets import REVISION

# A shorter word of these letters, such as "face", is a name sooner than the start of a hash.
_TOO_SHORT_A_HASH = re.compile(r"[0-9a-f]{,6}", re.I)
_UNSHALLOW = (
    "This clone is shallow: run `git fetch --unshallow --tags`, or give actions/checkout "
    "`fetch-depth: 0`."
)
_MOST_LISTED = 8


@dataclass(frozen=True)
class Repository:
    """The checkout at `top`. Commits are full hashes."""

    top: Path

    @classmethod
    def here(cls, typed: str) -> "Repository":
        """The one that holds the current folder. Raises `BadInput`, about `typed`, if none does."""
        if top := git.top_of(Path.cwd()):
            return cls(top)
        raise BadInput(
            f"'{typed}' needs a git repository, and {Path.cwd()} is in none. "
            "Run wheelgap in the project's clone."
        )

    def find(self, name: str) -> str | None:
        """The commit that a name stands for. A branch counts if only one remote has it."""
        if not name or name.startswith(("-", "^")):
            return None
        # 128 is git's answer to a reflog that is too short. The next call shows any worse trouble.
        named = git.run(self.top, "rev-parse", "--quiet", "--verify", name, good=(0, 1, 128))
        if not (found := os.fsdecode(named).strip()):
            listing = "for-each-ref", "--format=%(objectname)", f"refs/remotes/*/{name}"
            remote = set(git.answer(self.top, *listing).split()) if "*" not in name else set()
            found = remote.pop() if len(remote) == 1 else ""
        peeled = "rev-parse", "--quiet", "--verify", f"{found}^{{commit}}"
        return git.answer(self.top, *peeled) or None if found.isalnum() else None

    def commit(self, name: str) -> str:
        """As `find`, but raises `BadInput` for an unknown revision."""
        if found := self.find(name):
            return found
        if ".." in name:
            advice = "Only `bisect` takes a range. Name one revision, as in git:main."
        elif self.is_shallow:
            advice = f"{_UNSHALLOW} For another branch, also fetch that."
        else:
            newest = "for-each-ref", "--format=%(refname:short)", "--sort=-creatordate"
            known = git.answer(self.top, *newest).split()
            close = [each for each in known if each.lstrip("v") == name.lstrip("v")]
            choices = close or difflib.get_close_matches(name, known, 1) or known[:_MOST_LISTED]
            advice = f"{did_you_mean(name, choices)} If it is new, run `git fetch --tags`."
            advice = (
                advice if known else "It has no commit yet: give `.` for the files as they are."
            )
        raise BadInput(f"The repository in {self.top} has no revision '{name}'. {advice}")

    @property
    def is_shallow(self) -> bool:
        return git.answer(self.top, "rev-parse", "--is-shallow-repository") == "true"

    def check_complete(self, commit: str) -> None:
        """Raise `BadInput` if a commit's files are not here, before git fetches them."""
        asked = "rev-list", "--objects", "--missing=print", "--no-walk", "--quiet", commit
        if git.run(self.top, *asked):
            raise BadInput(
                f"The partial clone in {self.top} lacks files of {commit[:10]}. Run `git fetch "
                "--refetch --no-filter`, or take `filter` and `sparse-checkout` from "
                "actions/checkout."
            )

    def subject(self, commit: str) -> str:
        """The first line of a commit's message."""
        asked = "rev-list", "--max-count=1", "--format=%s", "--encoding=UTF-8", commit
        return git.run(self.top, *asked).decode(errors="replace").partition("\n")[2].strip()

    def parents(self, commit: str) -> list[str]:
        return git.answer(self.top, "rev-parse", f"{commit}^@").split()

    def fork(self, one: str, other: str) -> str | None:
        """The newest commit that both descend from, if the clone has one."""
        return git.answer(self.top, "merge-base", one, other) or None

    def line(self, old: str, new: str) -> list[str]:
        """The commits from `old` to its descendant `new`, each a parent of the next.

        At a merge, it keeps to the first parent that descends from `old`.
        """
        listed = git.answer(self.top, "rev-list", "--parents", "--ancestry-path", f"{old}..{new}")
        parents = {commit: own for commit, *own in map(str.split, listed.splitlines())}
        line = [new]
        while line[-1] != old:
            line.append(next(each for each in parents[line[-1]] if each in parents or each == old))
        return line[::-1]

    def between(self, good: str, bad: str) -> list[str]:
        """The `line` between two revisions as typed. Raises `BadInput` if there is none."""
        old, new = self.commit(good), self.commit(bad)
        if old == new:
            raise BadInput(f"{good} and {bad} are one commit. Give an older one first.")
        if (fork := self.fork(old, new)) == old:
            return self.line(old, new)
        if fork == new:
            advice = f"Give the older one first: {REVISION}{bad}..{good}."
        elif fork:
            advice = f"Start where they part: {REVISION}{fork[:12]}..{bad}."
        else:
            advice = _UNSHALLOW if self.is_shallow else "Name two commits of one history."
        raise BadInput(f"{good} is not an ancestor of {bad}. {advice}")


def is_revision(word: str) -> bool:
    """Whether a word with no prefix names a commit here, as a branch or a tag does."""
    names = [word]
    if _TOO_SHORT_A_HASH.fullmatch(word):
        names = [f"{kind}/{word}" for kind in ("refs/heads", "refs/tags", "origin")]
    with contextlib.suppress(WheelgapError):
        return any(map(Repository.here(word).find, names))
    return False
