"""Whether loading is bound to run an instruction, or a check of the CPU could steer around it.

An instruction counts if it comes before the first `cpuid`, and is reached whichever way the
branches go that may be such a check.

Code for a newer CPU normally sits in functions of its own, behind a check. On the way to a call,
every branch may therefore be one, except a plain test for an error. An entry function runs on
every CPU. On the way to its own instructions, and to its helpers that call Python, only a branch
that looks like a check is taken for one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile

from iced_x86 import (
    Code,
    ConditionCode,
    FlowControl,
    Instruction,
    Mnemonic,
    OpKind,
    Register,
    RegisterExt,
)

from wheelgap.introspect.machine_code.x86_calls import CallGraph

Pick = Callable[[Sequence[Instruction]], Iterable[Instruction]]

_CALLS = (FlowControl.CALL, FlowControl.INDIRECT_CALL)
_JUMPS = (FlowControl.UNCONDITIONAL_BRANCH, FlowControl.INDIRECT_BRANCH)
_ENDS = (FlowControl.RETURN, FlowControl.EXCEPTION, FlowControl.INTERRUPT)
_NEVER_RETURN = (
    "abort", "exit", "_exit", "__stack_chk_fail", "__assert_fail", "__cxa_throw",
    "_Unwind_Resume",
)  # fmt: skip
_WIDE_COMPARISONS = (Code.TEST_RM64_R64, Code.CMP_RM64_IMM8)
_POINTER_COMPARISONS = (Code.CMP_RM64_R64, Code.CMP_R64_RM64)
_PYTHON = ("Py", "_Py")
_RAISE = ("PyErr_Set", "PyErr_Format")
_LOOK_BACK = 16
_DEEPEST_CALL = 32


def unavoidable(graph: CallGraph, codes: Collection[int], pick: Pick) -> Instruction | None:
    """An instruction that loading runs, among those that `pick` chooses from a function's.

    `pick` is asked only about functions that hold one of `codes`.
    """
    search = _Search(graph, graph.holding(codes), pick)
    return next(filter(lambda one: one is not None, map(search.run, graph.entries)), None)


class _Search:
    def __init__(self, graph: CallGraph, holders: set[int], pick: Pick) -> None:
        self.graph, self.holders, self.pick = graph, holders, pick
        self.relevant = graph.leading_to(holders)
        self.asks_cpu = graph.leading_to(graph.holding([Code.CPUID])) if holders else set()
        direct = (at for at, one in graph.functions.items() if any(map(_is_python, one.callees)))
        self.uses_python = graph.leading_to(direct) - self.asks_cpu if holders else set()
        self.answers: dict[int, Instruction | None] = {}

    def run(self, function: int | str | None, depth: int = 0) -> Instruction | None:
        if not isinstance(function, int) or function not in self.relevant or depth > _DEEPEST_CALL:
            return None
        if function not in self.answers:
            self.answers[function] = None  # what a recursive call gets
            self.answers[function] = self._solve(function, depth)
        return self.answers[function]

    def _solve(self, function: int, depth: int) -> Instruction | None:
        body = self.graph.instructions(function)
        index = {one.ip: at for at, one in enumerate(body)}
        picked = {one.ip for one in self.pick(body)} if function in self.holders else set()
        reached: dict[int, Instruction] = {}
        before, ways_out = defaultdict(list), {}
        queue, seen = [0], {0}
        for at in queue:
            one = body[at]
            leaves = one.flow_control in _CALLS + _JUMPS and one.near_branch_target not in index
            callee = self.graph.callee(one) if leaves else None
            found = one if one.ip in picked else self.run(callee, depth + 1)
            if found is not None:
                reached[at] = found
            elif one.code != Code.CPUID and not (
                callee in self.asks_cpu or callee in _NEVER_RETURN
            ):
                following = _following(one)
                ways_out[at] = len(following)
                for successor in (index[ip] for ip in following if ip in index):
                    before[successor].append(at)
                    if successor not in seen:
                        seen.add(successor)
                        queue.append(successor)
        found = _bound(reached, before, ways_out, lambda at: self._is_error_check(body, at))
        if found is None and function in self.graph.entries:
            own = {
                at: one
                for at, one in reached.items()
                if body[at].ip in picked or self._works_with_python(body[at])
            }
            return _bound(own, before, ways_out, lambda at: not self._looks_like_check(body, at))
        return found

    def _looks_like_check(self, body: Sequence[Instruction], branch: int) -> bool:
        """Whether it tests a global variable, or the result of a function that is not Python's."""
        earlier = _from_flags(body, branch)
        if not earlier or self._is_error_check(body, branch):
            return False
        for one in _origins(earlier):
            if one.flow_control in _CALLS:
                return self.graph.callee(one) is not None and not self._works_with_python(one)
            if one.is_ip_rel_memory_operand:
                is_pointer = earlier[0].code in _POINTER_COMPARISONS
                name = self.graph.program.pointer(one.ip_rel_memory_address)
                return not is_pointer and not (isinstance(name, str) and name.startswith(_PYTHON))
        return False

    def _is_error_check(self, body: Sequence[Instruction], branch: int) -> bool:
        """Whether it tests for a null pointer, or for a negative result from Python."""
        earlier = _from_flags(body, branch)
        if not earlier or (constant := _compared_with(test := earlier[0])) not in (0, -1):
            return False
        made = (one for one in _origins(earlier) if one is not test and not _is_copy(one))
        source = next(made, None) if test.op0_kind == OpKind.REGISTER else None
        is_result = source is not None and source.flow_control in _CALLS
        if source is not None and is_result and not self._works_with_python(source):
            return False
        condition = body[branch].condition_code
        is_equality = condition in (ConditionCode.E, ConditionCode.NE)
        if test.code in _WIDE_COMPARISONS and is_equality and constant == 0:
            return source is None or is_result or source.code == Code.MOV_R64_RM64
        is_sign = condition in (ConditionCode.S, ConditionCode.NS)
        return is_result and (is_equality if constant else is_sign)

    def _works_with_python(self, call: Instruction) -> bool:
        """Whether the callee is Python's, or asks more of Python than to raise an error."""
        callee = self.graph.callee(call)
        return callee in self.uses_python or _is_python(callee)


def _is_python(callee: int | str | None) -> bool:
    return isinstance(callee, str) and callee.startswith(_PYTHON) and not callee.startswith(_RAISE)


def _bound(
    reached: Mapping[int, Instruction],
    before: Mapping[int, list[int]],
    ways_out: Mapping[int, int],
    is_no_check: Callable[[int], bool],
) -> Instruction | None:
    """Works back from the reached instructions to those that cannot avoid them, up to the first."""
    bound, ways_left = dict(reached), dict(ways_out)
    settled = list(bound)
    for at in settled:
        for earlier in before.get(at, ()):
            ways_left[earlier] -= 1
            if earlier not in bound and (not ways_left[earlier] or is_no_check(earlier)):
                bound[earlier] = bound[at]
                settled.append(earlier)
    return bound.get(0)


def _following(one: Instruction) -> list[int]:
    flow = one.flow_control
    if flow == FlowControl.CONDITIONAL_BRANCH:
        return [one.next_ip, one.near_branch_target]
    if flow == FlowControl.UNCONDITIONAL_BRANCH:
        return [one.near_branch_target]
    return [] if flow in _ENDS + _JUMPS else [one.next_ip]


def _compared_with(one: Instruction) -> int | None:
    if one.mnemonic == Mnemonic.TEST and one.op1_kind == OpKind.REGISTER:
        return 0 if one.op0_register == one.op1_register else None
    if one.code in (Code.CMP_RM64_IMM8, Code.CMP_RM32_IMM8):
        return {0: 0, 0xFF: -1}.get(one.immediate8)
    return None


def _from_flags(body: Sequence[Instruction], branch: int) -> Sequence[Instruction]:
    """The instruction that sets a branch's flags, then those before it, nearest first."""
    recent = body[max(branch - _LOOK_BACK, 0) : branch][::-1]
    recent = list(takewhile(lambda one: one.flow_control not in _ENDS + _JUMPS, recent))
    return next((recent[at:] for at, one in enumerate(recent) if one.rflags_modified), [])


def _origins(earlier: Sequence[Instruction]) -> Iterator[Instruction]:
    """The first instruction, then those that made its first operand or the pointer to it."""
    yield (test := earlier[0])
    register = RegisterExt.full_register(test.memory_base or test.op0_register)
    for one in earlier[1:]:
        if one.flow_control in _CALLS and register == Register.RAX:
            yield one
            return
        writes = one.op_count and one.mnemonic not in (Mnemonic.TEST, Mnemonic.CMP, Mnemonic.PUSH)
        if writes and register and RegisterExt.full_register(one.op0_register) == register:
            yield one
            if one.mnemonic in (Mnemonic.MOV, Mnemonic.MOVZX):
                register = RegisterExt.full_register(one.memory_base or one.op1_register)


def _is_copy(one: Instruction) -> bool:
    return one.mnemonic == Mnemonic.MOV and one.op1_kind == OpKind.REGISTER
