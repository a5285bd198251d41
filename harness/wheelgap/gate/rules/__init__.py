"""The rules, in the order of the report. A new rule is one function and one entry here.

A rule about one library or one package goes into the `rules` of its plug-in instead.
"""

from wheelgap import registry
from wheelgap.gate.rule import Rule
from wheelgap.gate.rules import (
    code,
    components,
    imports,
    libraries,
    loading,
    losses,
    packaging,
    stable_abi,
    symbols,
    tags,
    timings,
)

_GENERAL = (
    Rule("missing-library", libraries.missing, looks_inside=True),
    Rule("platform-tag", tags.untrue, "wheel", looks_inside=True),
    Rule("exec-stack", loading.exec_stack),
    Rule("packed-binary", loading.packed),
    Rule("rpath", loading.rpath),
    Rule("record", packaging.record, "wheel"),
    Rule("extension-module", loading.extension_modules, "wheel"),
    Rule("missing-symbol", symbols.missing, looks_inside=True),
    Rule("stable-abi", stable_abi.contradicted, "wheel", looks_inside=True),
    Rule("static-tls", loading.static_tls, looks_inside=True),
    Rule("elf-layout", loading.segments, looks_inside=True),
    Rule("cpu-baseline", code.cpu_baseline, looks_inside=True),
    Rule("fast-math", code.fast_math, looks_inside=True),
    Rule("unoptimised", code.unoptimised, looks_inside=True),
    Rule("debug-info", packaging.debug_info),
    Rule("symbol-leak", components.symbol_leak, looks_inside=True, rank=400),
    Rule("cpp-runtime", components.cpp_runtime, looks_inside=True, rank=400),
    Rule("import", imports.both_ends, "import", rank=600),
    Rule("lost-feature", losses.lost_features, "baseline", looks_inside=True, rank=700),
    Rule("size", packaging.size, "baseline", rank=700),
    Rule("speed", timings.speed, "workload", rank=800),
    Rule("output", timings.output, "workload", rank=800),
    Rule("memory", timings.memory, "workload", rank=800),
)
RULES = tuple(sorted((*_GENERAL, *registry.collect("rules", Rule)), key=lambda rule: rule.rank))
