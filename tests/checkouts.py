"""Real git repositories for tests."""

import subprocess


def git(folder, *arguments):
    who = "-c", "user.name=a", "-c", "user.email=a@example.org"
    plain = "-c", "commit.gpgSign=false", "-c", "protocol.file.allow=always"
    command = ["git", "-C", folder, *who, *plain, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def commit(folder, files, tag=None):
    """Commit the files, ignored or not, in a new repository if need be."""
    git(write(folder, files), "init", "-qb", "main")
    git(folder, "add", "--all")
    git(folder, "add", "--force", *files)
    git(folder, "commit", "-qm", "A change")
    if tag:
        git(folder, "tag", "-am", tag, tag)
    return folder
