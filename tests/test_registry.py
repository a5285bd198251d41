import subprocess
import sys

from wheelgap.gate.rules import RULES
from wheelgap.introspect.signatures import families


def test_asking_for_the_libraries_loads_only_what_a_noxfile_has():
    script = (
        "import sys; old = set(sys.modules); "
        "from wheelgap.introspect.signatures import families; "
        "families.known(); print(*set(sys.modules) - old)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "wheelgap.plugins.blas" in loaded
    tops = {name.partition(".")[0] for name in loaded if "cython" not in name}
    outside = {name for name in tops - sys.stdlib_module_names if not name.startswith("_")}
    assert outside <= {"wheelgap", "yaml", "packaging"}


def test_rules_from_libraries_and_projects_take_their_places_among_the_others():
    order = ["record", "jpeg-no-simd", "no-turbojpeg", "multiple-openmp", "symbol-leak"]
    order += ["cuda-arch", "import", "lost-feature"]
    assert [rule.id for rule in RULES if rule.id in order] == order


def test_no_two_libraries_share_a_name_and_no_two_families_a_rank():
    names = [signature.name for signature in families.signatures()]
    ranks = [family.rank for family in families.known()]
    assert (len(set(names)), len(set(ranks))) == (len(names), len(ranks))
