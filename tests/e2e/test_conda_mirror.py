"""Real conda-build on a private mirror, for a user whose own settings would change the build."""

import shutil

import pytest

from tests.conda_channel import PACKAGE, SECRET, Mirror, holding_secret
from wheelgap import cache
from wheelgap.builders import condabuild
from wheelgap.environments import conda

pytestmark = pytest.mark.e2e

RECIPE = f"""
package: {{name: wheelgap-probe, version: "1"}}
build:
  script:
    - cp $PREFIX/share/mirrored $PREFIX/share/copied
    - echo "{{{{ flavour | default('plain') }}}}" > $PREFIX/share/flavour
    - env > $PREFIX/share/variables
requirements: {{build: [{PACKAGE}], host: [{PACKAGE}]}}
"""
STEERING = """
create_default_packages: [absent]
disallowed_packages: [only-mirrored]
conda_build: {include_recipe: "false"}
"""


def test_only_the_mirror_and_its_credentials_reach_a_build(tmp_path, monkeypatch):
    tools = conda.build_tools()
    monkeypatch.setattr(conda, "environment", lambda *_: tools)
    recipes, home = tmp_path / "recipes", tmp_path / "home"
    (recipes / "probe").mkdir(parents=True)
    shutil.copy(condabuild.recipes() / "conda_build_config.yaml", recipes)
    (recipes / "probe/meta.yaml").write_text(RECIPE)
    monkeypatch.setattr(condabuild, "recipes", lambda: recipes)
    home.mkdir()
    (home / "conda_build_config.yaml").write_text("flavour: [theirs]")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("WHEELGAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Mirror() as mirror:
        mirror.wants = "password", "token"
        alias = mirror.url.replace("//", f"//robot:{SECRET}@") + f"/t/{SECRET}"
        monkeypatch.setenv("MIRROR_OF_OURS", alias)
        (home / ".condarc").write_text(f"channel_alias: $MIRROR_OF_OURS{STEERING}")
        unpacked = condabuild.CondaPackage("probe", "a probe", {}).unpack(tmp_path / "unpacked")
    assert (unpacked / "share/copied").read_text() == "from the mirror"
    assert (unpacked / "share/flavour").read_text() == "plain\n"
    assert (unpacked / "info/recipe/meta.yaml").exists()
    assert not holding_secret(unpacked) and not holding_secret(cache.root())
