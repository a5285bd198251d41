from pathlib import Path

import pytest

from wheelgap import matrix
from wheelgap.errors import BadInput, EnvironmentLacks
from wheelgap.plugins.mxnet import cuda_wheels
from wheelgap.plugins.mxnet.source import recipe
from wheelgap.system.devices import Accelerator

RELINK = "route: relink, opencv: 4.10.0, libjpeg: turbo-3.1.2"


@pytest.fixture
def load(tmp_path):
    def read(entry):
        (path := tmp_path / "matrix.yaml").write_text(f"format: 1\nbuilds:\n  - {{{entry}}}\n")
        return matrix.load(path)

    return read


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("route: pip, mxnet: 1.9.1, cuda: 12.0", "CUDA 12.0. Choose from: 10.1, 10.2, 11.0,"),
        (f"{RELINK}, mxnet: 1.9.1, cuda: 9.2", "CUDA 9.2 goes with MXNet 1.2.0 to 1.7.0."),
        ("route: pip, mxnet: 1.9.1, cuda: 11.8", "`route: source` can compile"),
        ("route: pip, mxnet: 1.4.0, cuda: 11.7, mkl: true", "no `mkl` wheel for CUDA 11.7"),
        ("route: pip, mxnet: 1.9.1, mkl: true", "end with MXNet 1.6.0"),
        (f"{RELINK}, mxnet: 1.4.0, cuda: 9.0", "no run time for CUDA 9.0"),
        (RELINK.replace("relink", "source") + ", mxnet: 1.9.1, cuda: 12.4", "compiled for CUDA"),
    ],
)
def test_what_cannot_work_is_refused_with_what_can(load, entry, said):
    with pytest.raises(BadInput, match=r"matrix\.yaml:3: ") as refusal:
        load(entry)
    assert said in str(refusal.value)


def test_post_releases_and_betas_count_as_their_release(load):
    cells = load("route: pip, mxnet: [1.8.0.post0, 2.0.0b1], cuda: [10.1, 11.2]").cells
    assert len(cells) == 4


@pytest.mark.parametrize(
    ("sm", "driver", "among", "chosen"),
    [
        (70, "535.104.05", None, "11.7"),
        (89, "550.1", None, "11.7"),
        (70, "470.82.01", None, "11.4"),
        (37, "470.82.01", None, "10.2"),
        (70, "535.1", ["10.1", "11.2"], "11.2"),
        (80, "470.82.01", ["11.7"], "11.7"),
    ],
)
def test_the_newest_release_that_fits_is_chosen(sm, driver, among, chosen):
    assert cuda_wheels.fitting("1.9.1", [Accelerator("Card", driver, sm)], among) == chosen


@pytest.mark.parametrize(
    ("sm", "driver", "reason"),
    [(90, "550.1", r"no code for Card \(sm_90\)"), (70, "396.26", "needs 418 or later")],
)
def test_a_gpu_that_none_fits_gets_the_reason(sm, driver, reason):
    with pytest.raises(EnvironmentLacks, match=reason):
        cuda_wheels.fitting("1.9.1", [Accelerator("Card", driver, sm)])


@pytest.mark.usefixtures("opencv_sdist")
def test_the_cell_that_is_named_for_a_newer_gpu_is_in_the_matrix_and_has_code_for_it(load):
    (cell,) = load(cuda_wheels.SOURCE_ENTRY.strip("{}")).cells
    shipped = matrix.load(Path(__file__).parents[2] / "matrix.yaml")
    assert cell.id == cuda_wheels.SOURCE_CELL in [each.id for each in shipped.cells]
    assert recipe.mxnet(cell).variables["cuda_archs"].endswith("_8.6_8.9_9.0+PTX")
    assert f"{cell.id} has code" in cuda_wheels.source_cell_for(Accelerator("Card", "580.1", 90))
    assert f"{cell.id} has PTX" in cuda_wheels.source_cell_for(Accelerator("Card", "580.1", 120))
    assert cuda_wheels.source_cell_for(Accelerator("Card", "580.1", 89)) == ""
