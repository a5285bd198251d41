"""NumPy, which scripts may import beside any wheel."""

from wheelgap.plugin import Project, Variables

PROJECT = Project("numpy", for_scripts=("NumPy",), variables=(Variables(influential=("NPY_.*",)),))
