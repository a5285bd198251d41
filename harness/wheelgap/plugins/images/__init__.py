"""Images as the data of a workload."""

from wheelgap.plugin import Plugin

PLUGIN = Plugin()
