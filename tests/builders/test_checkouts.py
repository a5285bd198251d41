"""What a build gets of a checkout: its files, and git's answers about them."""

import os
import shutil
import tarfile

import pytest

from tests.checkouts import commit, git, write
from wheelgap import builders
from wheelgap.builders import checkouts
from wheelgap.builders.source import project_source
from wheelgap.errors import BadInput
from wheelgap.matrix import Cell

QUESTIONS = [
    "describe --dirty --long --tags",
    "ls-files --recurse-submodules",
    "status --porcelain",
    "diff HEAD",
    "log --format=%h%d%s%ct -- setup.py",
    "rev-parse --abbrev-ref HEAD --is-shallow-repository --show-prefix",
    "archive HEAD",
    "submodule status",
]


def cell_of(path):
    return Cell("source", "1.0", project="demo", demo_source=str(path), variant="own")


@pytest.fixture
def copy(tmp_path_factory):
    """Unpacks what the recipe would get of a folder or archive."""

    def unpacked(path):
        with tarfile.open(project_source.archive(cell_of(path))) as archive:
            archive.extraction_filter = lambda member, _: member
            archive.extractall(folder := tmp_path_factory.mktemp("copy"))
        return folder / "source"

    return unpacked


@pytest.fixture
def project(tmp_path):
    commit(tmp_path / "demo", {"setup.py": "", ".gitignore": "*.key\n*.a\n"}, tag="v1.0")
    return commit(tmp_path / "demo", {"setup.py": "# new", "demo/__init__.py": ""})


def names(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    return {str(path) for path in found if ".git" not in path.parts}


def answers(folder):
    return {question: git(folder, *question.split()) for question in QUESTIONS}


def test_tracked_and_new_files_are_copied_and_ignored_ones_and_outputs_are_not(project, copy):
    tracked = dict.fromkeys([".build/flags", "build/make.py", "vendor/lib.a", "demo/test.key"], "")
    commit(project, tracked)
    (project / ".git/info").mkdir(exist_ok=True)
    write(project, {".git/info/exclude": "notes.txt", "demo/new.c": "", "demo/.data/é": ""})
    left_out = ["demo/my.key", "notes.txt", "demo/.env", "demo/old.so", "build/lib/stale.py"]
    write(project, dict.fromkeys([*left_out, "env/pyvenv.cfg", "env/bin/x", "matrix.yaml"], ""))
    usual = {"setup.py", ".gitignore", "demo/__init__.py"}
    assert names(copy(project)) == {*usual, *tracked, "demo/new.c", "demo/.data/é"}


def as_it_is(project):
    return project


def edited(project):
    write(project, {"setup.py": "# edited", "staged.c": "", "new.c": ""})
    git(project, "add", "staged.c")
    (project / "demo/__init__.py").unlink()
    return project


def linked_work_tree(project):
    git(project, "worktree", "add", "-q", "--detach", "../other", "v1.0")
    return project.with_name("other")


def shallow_clone(project):
    git(project, "tag", "v1.1")
    git(project, "clone", "-q", "--depth=1", project.as_uri(), "../other")
    return project.with_name("other")


def with_a_submodule(project):
    library = commit(project.with_name("library"), {"a.c": "", ".gitignore": "*.log"}, tag="v7")
    git(project, "submodule", "add", "-q", library, "vendor/library")
    write(project, {"vendor/library/ignored.log": ""})
    return commit(project, {"setup.py": "# with a library"})


def in_a_subfolder(project):
    return commit(project, {"python/setup.py": ""}) / "python"


@pytest.mark.parametrize(
    "kind", [as_it_is, edited, linked_work_tree, shallow_clone, with_a_submodule, in_a_subfolder]
)
def test_git_answers_in_the_copy_as_in_the_checkout(project, copy, tmp_path_factory, kind):
    own = kind(project)
    expected = answers(own)
    shipped = shutil.copy(project_source.archive(cell_of(own)), tmp_path_factory.mktemp("worker"))
    shutil.rmtree(project)
    (package,) = builders.packages(cell_of(shipped))
    copied = copy(shipped)
    assert answers(copied / package.request["folder"]) == expected
    assert not list(copied.rglob("ignored.log"))


def test_a_file_that_a_filter_changed_is_not_taken_for_an_edit(project, copy):
    git(project, "config", "filter.large.clean", "tr a-z A-Z")
    commit(project, {".gitattributes": "*.bin filter=large", "table.bin": "whole"})
    assert (copy(project) / "table.bin").read_text() == "whole"
    assert not git(copy(project), "status", "--porcelain")


def test_the_checkout_is_not_written_to_and_its_credentials_stay_behind(project, copy):
    git(project, "remote", "add", "origin", "https://me:s3cret-word@example.org/demo")
    git(project, "config", "http.extraHeader", "Authorization: s3cret-word")
    os.utime(project / "setup.py", (1, 1))  # `git status` would now rewrite the index
    before = {path: path.stat().st_mtime_ns for path in project.rglob("*")}
    assert b"s3cret-word" not in project_source.archive(cell_of(project)).read_bytes()
    assert git(copy(project), "remote", "get-url", "origin") == "https://example.org/demo\n"
    assert {path: path.stat().st_mtime_ns for path in project.rglob("*")} == before


def test_a_new_tag_is_a_new_source_but_the_same_input_in_the_record(project):
    first = project_source.archive(cell_of(project))
    write(project, {"my.key": ""})
    assert project_source.archive(cell_of(project)) == first
    git(project, "tag", "v2.0")
    tagged = project_source.archive(cell_of(project))
    assert tagged != first
    assert checkouts.recorded_sha256(tagged) == checkouts.recorded_sha256(first)
    changed = project_source.archive(cell_of(write(project, {"setup.py": "# edited"})))
    assert checkouts.recorded_sha256(changed) != checkouts.recorded_sha256(first)


def test_links_lead_to_the_same_files_and_to_no_ignored_one(project, copy, tmp_path):
    write(tmp_path, {"shared/a.h": "outside", "demo/my.key": "secret"})
    links = {"inner": "demo", "absolute": project / "demo", "one": "../shared", "two": "../shared"}
    for name, target in (links | {"key": project / "my.key", "above": ".."}).items():
        (project / name).symlink_to(target)
    copied = copy(commit(project, {"setup.py": "# links"}))
    assert [os.readlink(copied / name) for name in ("inner", "absolute")] == ["demo", "demo"]
    assert [(copied / name / "a.h").read_text() for name in ("one", "two")] == ["outside"] * 2
    assert not (copied / "key").exists() and not (copied / "above").exists()


def test_an_sdist_keeps_what_its_own_gitignore_names(project, copy, tmp_path):
    files = {"PKG-INFO": "Name: demo", "setup.py": "", ".gitignore": "*.c", "made.c": ""}
    unpacked = write(project / "demo-1.0", files | {"build/make.py": ""})
    assert names(copy(unpacked)) == set(files)
    archive = shutil.make_archive(tmp_path / "sdist", "gztar", project, "demo-1.0")
    assert names(copy(archive)) == {*files, "build/make.py"}


def test_another_users_archive_of_a_clone_is_read_as_the_clone(project, copy, tmp_path):
    def anothers(member):
        member.uid = 4321
        return member

    with tarfile.open(tmp_path / "clone.tar", "w") as archive:
        archive.add(write(project, {"my.key": ""}), "demo", filter=anothers)
    copied = copy(tmp_path / "clone.tar")
    assert answers(copied) == answers(project) and "my.key" not in names(copied)


def test_a_project_that_is_not_yet_added_follows_the_repositorys_rules(project, copy):
    assert names(copy(write(project / "new", {"setup.py": "", "my.key": ""}))) == {"setup.py"}


def test_an_edited_cython_source_stays_newer_than_its_generated_c(project, copy):
    def is_newer(folder):
        return (folder / "fast.pyx").stat().st_mtime > (folder / "fast.c").stat().st_mtime

    commit(project, {"fast.pyx": "", "fast.c": ""})
    os.utime(project / "fast.c", (1000, 1000))
    assert is_newer(copy(project))
    os.utime(project / "fast.pyx", (1001, 1001))
    assert not is_newer(copy(project))


def test_the_version_of_an_sdist_does_not_bind_a_repository_that_began_as_it(project, copy):
    assert "PKG-INFO" in names(copy(commit(project, {"PKG-INFO": "Name: demo\nVersion: 0.9"})))


def test_a_repository_with_no_commit_is_copied(tmp_path, copy):
    git(write(tmp_path, {"setup.py": ""}), "init", "-q")
    assert git(copy(tmp_path), "status", "--porcelain") == "?? setup.py\n"


def test_the_variables_of_a_git_hook_do_not_choose_the_repository(project, copy, monkeypatch):
    other = commit(project.with_name("other"), {"other.c": ""})
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    assert names(copy(project)) == {"setup.py", ".gitignore", "demo/__init__.py"}


def test_a_checkout_that_git_cannot_read_is_refused(project):
    (project / ".git/index").write_text("cut short")
    with pytest.raises(BadInput, match=r"(?s)git cannot read the checkout.*index"):
        project_source.archive(cell_of(project))


def test_a_folder_outside_git_keeps_its_secrets_and_what_it_ignores(tmp_path, copy, capsys):
    kept = {
        "setup.py": "",
        ".gitignore": "prod.toml\nlogs/\n",
        ".config/flags": "",
        "demo/a.py": "",
    }
    left_out = [".aws/credentials", "demo/.env.production", "demo/prod.toml", "demo/logs/a.txt"]
    write(tmp_path / "plain", kept | dict.fromkeys(left_out, ""))
    assert names(copy(tmp_path / "plain")) == set(kept)
    assert "demo/prod.toml" in capsys.readouterr().err


def test_a_link_to_a_new_folder_of_another_checkout_brings_nothing_ignored(project, copy):
    other = commit(project.with_name("other"), {".gitignore": "*.key\n"})
    write(other, {"new/a.c": "", "new/a.key": ""})
    (project / "vendor").symlink_to(other / "new")
    assert {name for name in names(copy(project)) if "vendor" in name} == {"vendor/a.c"}


def test_a_library_that_git_does_not_track_is_named_as_left_out(project, copy, capsys):
    write(project, {"demo/vendor.so": "", "build/lib/made.so": ""})
    copy(project)
    said = capsys.readouterr().err
    assert "demo/vendor.so" in said and "made.so" not in said
