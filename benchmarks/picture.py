"""Make the README's picture, the first screen of a stored run's page: `picture.py RUN PNG`."""

import contextlib
import io
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from wheelgap.pipeline import store
from wheelgap.report import page

WIDTH, HEIGHT, SCALE = 1200, 800, 1.5
MOST_BYTES = 200_000
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """The Chromium on PATH, headless and kept off the network."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        raise FileNotFoundError("There is no `chromium` on PATH. Install it: apt install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


def picture(browser: Browser, html: str) -> bytes:
    screen = browser.new_page(
        viewport={"width": WIDTH, "height": HEIGHT}, device_scale_factor=SCALE, offline=True
    )
    screen.set_content(html)
    shot = Image.open(io.BytesIO(screen.screenshot())).convert("RGB")
    screen.close()
    for colours in (256, 128, 64, 32):
        png = io.BytesIO()
        shot.quantize(colours, Image.Quantize.MAXCOVERAGE).save(png, "PNG", optimize=True)
        if png.tell() < MOST_BYTES:
            return png.getvalue()
    raise ValueError(f"The picture does not fit in {MOST_BYTES:,} bytes.")


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    stored = store.load(store.find_any(store.DEFAULT_FOLDER, sys.argv[1]))
    with chromium() as browser:
        size = Path(sys.argv[2]).write_bytes(picture(browser, page.render(stored)))
    print(f"{sys.argv[2]}: {size / 1000:.0f} kB")
    return 0


if __name__ == "__main__":
    sys.exit(main())
