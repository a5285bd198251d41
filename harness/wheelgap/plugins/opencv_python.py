"""OpenCV's Python wheels."""

from wheelgap.plugin import ImportName, Lazy, Project, Starter, distribution

_DISTRIBUTIONS = (
    "opencv-python",
    "opencv-python-headless",
    "opencv-contrib-python",
    "opencv-contrib-python-headless",
)

PROJECT = Project(
    "opencv-python",
    workloads=(Lazy("wheelgap.plugins.opencv_workloads:WORKLOADS"),),
    # Compiling one takes many minutes, so `init` starts with two published releases.
    distributions=tuple(
        distribution(name, workloads=("cv2-input",), starter=Starter(builds_source=False))
        for name in _DISTRIBUTIONS
    ),
    import_names=(ImportName("opencv", "cv2"),),
)
