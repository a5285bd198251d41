"""Install wheelgap with pip into a fresh virtual environment, and measure that as `du -sm` does."""

import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

TARGET_MB = 350
_SHOWN = 10


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [f"{folder}/bin/python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*install, str(Path(__file__).parents[1])], check=True)
        total = int(subprocess.check_output(["du", "-sm", folder]).split()[0])
        places = [str(each) for each in Path(folder).glob("lib/*/site-packages")]
        sizes = [(_megabytes(each), each.name) for each in metadata.distributions(path=places)]
    for size, name in sorted(sizes, reverse=True)[:_SHOWN]:
        print(f"{size:5.0f} MB  {name}")
    print(f"{total:5d} MB  in all, for {len(sizes)} distributions; the target is {TARGET_MB} MB")
    return int(total > TARGET_MB)


def _megabytes(distribution: metadata.Distribution) -> float:
    files = (Path(file.locate()) for file in distribution.files or ())
    return sum(file.stat().st_blocks for file in files if file.exists()) * 512 / 2**20


if __name__ == "__main__":
    sys.exit(main())
