"""All that a plug-in may import. docs/plugins.md shows how to write one.

A plug-in is a `Plugin` record that an entry point of the group `wheelgap.plugins` names. Every
command may import that record's module, so keep it light, and give heavy parts as `Lazy`.

The three records at the end are the interface. The names above them, grouped by purpose, are what
fills those records. Each is imported when a plug-in first asks for it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from wheelgap import lazy_imports, registry
from wheelgap.registry import CacheKind as CacheKind
from wheelgap.registry import Command as Command
from wheelgap.registry import Lazy as Lazy

if TYPE_CHECKING:
    # Recognising a library, and reading its version.
    from wheelgap.introspect.signatures import families as families
    from wheelgap.introspect.signatures.families import UNDECIDED as UNDECIDED
    from wheelgap.introspect.signatures.families import Family as Family
    from wheelgap.introspect.signatures.families import Reading as Reading
    from wheelgap.introspect.signatures.families import Returned as Returned
    from wheelgap.introspect.signatures.families import Signature as Signature
    from wheelgap.introspect.signatures.families import Spelled as Spelled
    from wheelgap.introspect.signatures.families import Text as Text
    from wheelgap.introspect.signatures.families import TraitKind as TraitKind
    from wheelgap.introspect.signatures.families import Traits as Traits
    from wheelgap.introspect.signatures.families import dotted as dotted
    from wheelgap.introspect.signatures.families import in_soname as in_soname

    # isort: split
    # Choosing a library or a project in a matrix.
    from wheelgap.matrix import Cell as Cell
    from wheelgap.matrix.axes import Axis as Axis
    from wheelgap.matrix.axes import FlagAxis as FlagAxis
    from wheelgap.matrix.axes import Implementation as Implementation
    from wheelgap.matrix.axes import Linking as Linking
    from wheelgap.matrix.axes import PathAxis as PathAxis
    from wheelgap.matrix.axes import SubsetAxis as SubsetAxis
    from wheelgap.matrix.axes import one_of as one_of
    from wheelgap.matrix.axes import three_parts as three_parts
    from wheelgap.matrix.definitions import Distribution as Distribution
    from wheelgap.matrix.definitions import Route as Route
    from wheelgap.matrix.definitions import Starter as Starter
    from wheelgap.matrix.options import OptionsAxis as OptionsAxis
    from wheelgap.matrix.projects import VERSION as VERSION
    from wheelgap.matrix.projects import distribution as distribution

    # isort: split
    # Rules of the gate.
    from wheelgap.gate import scope as scope
    from wheelgap.gate.rule import FAILS as FAILS
    from wheelgap.gate.rule import SLOWER as SLOWER
    from wheelgap.gate.rule import Answer as Answer
    from wheelgap.gate.rule import Defect as Defect
    from wheelgap.gate.rule import Loss as Loss
    from wheelgap.gate.rule import MachineLibraries as MachineLibraries
    from wheelgap.gate.rule import Rule as Rule
    from wheelgap.gate.rule import Subject as Subject
    from wheelgap.gate.rule import Undecided as Undecided
    from wheelgap.gate.rule import listed as listed

    # isort: split
    # Workloads, their data and their outputs.
    from wheelgap.environments.wanted_dependencies import Pins as Pins
    from wheelgap.introspect.signatures.import_names import ImportName as ImportName
    from wheelgap.matrix.workload_spec import WorkloadSpec as WorkloadSpec
    from wheelgap.measure.data import DataKind as DataKind
    from wheelgap.measure.data import DataSet as DataSet
    from wheelgap.measure.outputs.differences import OutputUnit as OutputUnit
    from wheelgap.measure.outputs.floats import Errors as Errors
    from wheelgap.measure.workload import Workload as Workload
    from wheelgap.system.variables import Variables as Variables

    # isort: split
    # Explaining a gap.
    from wheelgap.causes.difference import Difference as Difference
    from wheelgap.causes.difference import Edit as Edit
    from wheelgap.causes.difference import Sides as Sides
    from wheelgap.causes.difference import Value as Value
    from wheelgap.causes.difference import by_side as by_side
    from wheelgap.causes.knowledge import Finder as Finder
    from wheelgap.causes.knowledge import Landmarks as Landmarks
    from wheelgap.causes.knowledge import StandIn as StandIn
    from wheelgap.causes.knowledge import Switch as Switch
    from wheelgap.causes.knowledge import namespaces as namespaces
    from wheelgap.causes.knowledge import table as table
    from wheelgap.causes.model import Spot as Spot
    from wheelgap.causes.model import Usage as Usage
    from wheelgap.measure.workers.overlay import Rewrite as Rewrite
    from wheelgap.measure.workers.overlay import Toggle as Toggle

    # isort: split
    # Devices: their drivers, run times, code and profiles.
    from wheelgap.builders.installed import DeviceAdvice as DeviceAdvice
    from wheelgap.causes.knowledge import DeviceProfile as DeviceProfile
    from wheelgap.causes.knowledge import DeviceProfiler as DeviceProfiler
    from wheelgap.causes.model import KernelChange as KernelChange
    from wheelgap.causes.model import KernelChanges as KernelChanges
    from wheelgap.causes.model import KernelVerdict as KernelVerdict
    from wheelgap.introspect.device_code import DeviceCodeReader as DeviceCodeReader
    from wheelgap.introspect.model import DeviceCode as DeviceCode
    from wheelgap.introspect.model import DeviceCodeFile as DeviceCodeFile
    from wheelgap.introspect.model import Generation as Generation
    from wheelgap.introspect.model import Kernels as Kernels
    from wheelgap.introspect.runtimes import Runtime as Runtime
    from wheelgap.system.devices import Accelerator as Accelerator
    from wheelgap.system.devices import Clocks as Clocks
    from wheelgap.system.devices import Device as Device
    from wheelgap.system.devices import NoDevice as NoDevice

    # isort: split
    # Looking inside files and wheels.
    from wheelgap.introspect import fingerprint as fingerprint
    from wheelgap.introspect.binaries import elf as elf
    from wheelgap.introspect.binaries import functions as functions
    from wheelgap.introspect.binaries.code import Code as Code
    from wheelgap.introspect.binaries.constants import Image as Image
    from wheelgap.introspect.binaries.elf import PF_W as PF_W
    from wheelgap.introspect.binaries.elf import DamagedElf as DamagedElf
    from wheelgap.introspect.binaries.elf import Elf as Elf
    from wheelgap.introspect.binaries.elf import Segment as Segment
    from wheelgap.introspect.binaries.elf import open_elf as open_elf
    from wheelgap.introspect.model import PATCHES_SWITCH as PATCHES_SWITCH
    from wheelgap.introspect.model import Component as Component
    from wheelgap.introspect.model import ElfFile as ElfFile
    from wheelgap.introspect.model import Fingerprint as Fingerprint
    from wheelgap.introspect.model import Trait as Trait
    from wheelgap.introspect.signatures import feature_sets as feature_sets
    from wheelgap.introspect.signatures.feature_sets import FeatureSet as FeatureSet
    from wheelgap.wheelfile.archive import Archive as Archive
    from wheelgap.wheelfile.archive import unpack as unpack

    # isort: split
    # Building wheels on a route of one's own.
    from wheelgap.builders import cell_of as cell_of
    from wheelgap.builders import installed as installed
    from wheelgap.builders import relinked_from as relinked_from
    from wheelgap.builders.availability import Catalogue as Catalogue
    from wheelgap.builders.availability import Sdist as Sdist
    from wheelgap.builders.availability import download as download
    from wheelgap.builders.base import CachedBuilder as CachedBuilder
    from wheelgap.builders.checkouts import CMakeSource as CMakeSource
    from wheelgap.builders.condabuild import CondaPackage as CondaPackage
    from wheelgap.builders.draft import WheelDraft as WheelDraft
    from wheelgap.builders.draft import conda_libraries as conda_libraries
    from wheelgap.builders.draft import missing_libraries as missing_libraries
    from wheelgap.builders.machine_libraries import loaded_libraries as loaded_libraries
    from wheelgap.builders.model import BuiltWheel as BuiltWheel
    from wheelgap.builders.model import Cost as Cost
    from wheelgap.builders.prebuilt import PipBuilder as PipBuilder
    from wheelgap.environments import conda as conda
    from wheelgap.environments.creating import Environment as Environment
    from wheelgap.environments.creating import Libraries as Libraries
    from wheelgap.environments.creating import newest_working as newest_working
    from wheelgap.index import published as published

    # isort: split
    # Timing, and its results.
    from wheelgap.measure.bench import time_script as time_script
    from wheelgap.measure.bench import try_script as try_script
    from wheelgap.measure.model import MARGIN as MARGIN
    from wheelgap.measure.model import Comparison as Comparison
    from wheelgap.measure.model import Feeding as Feeding
    from wheelgap.measure.model import Measuring as Measuring
    from wheelgap.measure.model import Observed as Observed
    from wheelgap.measure.model import Side as Side
    from wheelgap.measure.model import Skipped as Skipped
    from wheelgap.measure.model import Sustaining as Sustaining
    from wheelgap.measure.runner import Runner as Runner
    from wheelgap.measure.statistics import interval as interval

    # isort: split
    # A command's options and output, and doctor's probes.
    from wheelgap.cli.common import add_options as add_options
    from wheelgap.cli.common import emit as emit
    from wheelgap.cli.doctor import Probe as Probe
    from wheelgap.cli.measuring import add_limits as add_limits
    from wheelgap.options import measuring as measuring
    from wheelgap.report.comparisons import duration as duration
    from wheelgap.report.comparisons import footer as footer
    from wheelgap.report.comparisons import not_run as not_run
    from wheelgap.report.comparisons import result as result
    from wheelgap.report.document import Group as Group
    from wheelgap.report.document import Paragraph as Paragraph
    from wheelgap.report.document import Table as Table
    from wheelgap.report.terminal import render as render

    # isort: split
    # Errors, the cache, processes and text.
    from wheelgap import cache as cache
    from wheelgap.cache import scratch as scratch
    from wheelgap.errors import BadInput as BadInput
    from wheelgap.errors import BuildFailed as BuildFailed
    from wheelgap.errors import EnvironmentLacks as EnvironmentLacks
    from wheelgap.errors import ToolFailed as ToolFailed
    from wheelgap.errors import WheelgapError as WheelgapError
    from wheelgap.errors import did_you_mean as did_you_mean
    from wheelgap.system import process as process
    from wheelgap.system import progress as progress
    from wheelgap.system import records as records
    from wheelgap.system.machine import allowed_cores as allowed_cores
    from wheelgap.system.text import counted as counted
    from wheelgap.system.text import decode as decode
    from wheelgap.system.text import some as some
    from wheelgap.system.text import speed_ratio as speed_ratio
else:
    __getattr__ = lazy_imports.as_typed(__file__)


@dataclass(frozen=True)
class _Subject:
    """What can be known of a library and of a project alike."""

    name: str
    # Rules of the gate, and what a release can lose against its baseline.
    rules: tuple[Rule | Lazy, ...] = ()
    losses: tuple[Loss | Lazy, ...] = ()
    # The environment variables that bear on its speed, and those that turn a feature off.
    variables: tuple[Variables | Lazy, ...] = ()
    switches: tuple[Switch | Lazy, ...] = ()
    # How a profile tells its code in a stripped file.
    landmarks: tuple[Landmarks | Lazy, ...] = ()
    # What `doctor` tries.
    readiness: tuple[Probe | Lazy, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Library(_Subject):
    """A native library that wheels carry or need, with those that can stand in for it."""

    # How to recognise it in a file.
    families: tuple[Family | Lazy, ...] = ()
    # The keys with which a matrix chooses it.
    axes: tuple[Axis | Lazy, ...] = ()
    # A shared build that can take the place of a compiled-in copy in a swap.
    stand_ins: tuple[StandIn | Lazy, ...] = ()
    # What wheels leave to the machine.
    machine_libraries: tuple[MachineLibraries | Lazy, ...] = ()
    # For a device's library: what no wheel bundles, its code in a file, and its profilers.
    runtimes: tuple[Runtime | Lazy, ...] = ()
    device_code: tuple[DeviceCodeReader | Lazy, ...] = ()
    device_profilers: tuple[DeviceProfiler | Lazy, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Project(_Subject):
    """A Python project whose wheels are built and timed. One with no plug-in works too."""

    # The names under which it is published, each with its axes and routes.
    distributions: tuple[Distribution | Lazy, ...] = ()
    import_names: tuple[ImportName | Lazy, ...] = ()
    # What it needs to run, whatever its wheels declare.
    pins: tuple[Pins | Lazy, ...] = ()
    # Packages that any script may import beside any wheel, spelled as reports show them.
    for_scripts: tuple[str | Lazy, ...] = ()
    workloads: tuple[Workload | Lazy, ...] = ()
    # Build features that its compiled code states.
    features: tuple[FeatureSet | Lazy, ...] = ()
    # Further differences between two of its wheels, for `explain` to swap.
    differences: tuple[Finder | Lazy, ...] = ()
    # What to do where its wheels fit an accelerator badly.
    device_advice: tuple[DeviceAdvice | Lazy, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Plugin(registry.Offer):
    """All that one plug-in adds.

    >>> PLUGIN = Plugin(libraries=(Library("brotli", families=(BROTLI,)),))
    """

    libraries: tuple[Library | Lazy, ...] = ()
    projects: tuple[Project | Lazy, ...] = ()
    devices: tuple[Device | Lazy, ...] = ()
    # What workloads can read, and how their outputs can be judged.
    data_kinds: tuple[DataKind | Lazy, ...] = ()
    output_units: tuple[OutputUnit | Lazy, ...] = ()
    # Further commands, and the kinds of entry that it keeps in the cache.
    commands: tuple[Command | Lazy, ...] = ()
    cache_kinds: tuple[CacheKind | Lazy, ...] = ()

    groups: ClassVar[Mapping[str, type]] = {"libraries": Library, "projects": Project}
