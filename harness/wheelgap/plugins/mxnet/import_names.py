"""MXNet as it is installed."""

from wheelgap.introspect.signatures.import_names import ImportName

IMPORT_NAMES = (ImportName("mxnet", "mxnet"),)
