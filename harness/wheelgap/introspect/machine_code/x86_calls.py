"""The x86-64 functions that loading may call, each with the kinds of instruction that it holds."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from iced_x86 import Code, Decoder, Instruction

from wheelgap.introspect.machine_code.program import Program, x86_slot

# Code that is built for a newer CPU shows it within a few calls of the entry.
_DEEPEST_CALL = 6
_MOST_CALLED_BYTES = 1 << 20
_MOST_ENTRY_BYTES = 8 << 20
_MOST_DEFINITIONS = 256
_DIRECT = frozenset({Code.CALL_REL32_64, Code.JMP_REL32_64, Code.JMP_REL8_64})
_THROUGH_MEMORY = frozenset({Code.CALL_RM64, Code.JMP_RM64})
_CALLS = _DIRECT | _THROUGH_MEMORY


@dataclass(frozen=True)
class Function:
    """`codes` are iced's instruction codes. `callees` holds addresses, and names of imports."""

    codes: frozenset[int]
    callees: frozenset[int | str]


class CallGraph:
    """The direct calls from a file's constructors and from its module's init function."""

    def __init__(self, program: Program, init_function: int | None) -> None:
        self.program = program
        self._targets: dict[int, int | str | None] = {}
        entries = program.constructors()
        if init_function is not None:
            entries = [init_function, *self._slots(init_function), *entries]
        self.entries = list(dict.fromkeys(entries))
        self.functions: dict[int, Function] = {}
        self._explore()

    def instructions(self, function: int) -> list[Instruction]:
        return list(Decoder(64, self.program.function(function), ip=function))

    def callee(self, one: Instruction) -> int | str | None:
        """Where a call or a jump leads, past any stub of the linker's; `None` if unknown."""
        if one.code in _THROUGH_MEMORY:
            is_known = one.is_ip_rel_memory_operand
            return self._through(one.ip_rel_memory_address) if is_known else None
        target = one.near_branch_target
        if target not in self._targets:
            self._targets[target] = self._past_stub(target)
        return self._targets[target]

    def holding(self, codes: Collection[int]) -> set[int]:
        return {at for at, one in self.functions.items() if not one.codes.isdisjoint(codes)}

    def leading_to(self, functions: Iterable[int]) -> set[int]:
        """These functions, and all that call one of them, directly or not."""
        callers = defaultdict(list)
        for address, function in self.functions.items():
            for callee in function.callees:
                callers[callee].append(address)
        found = set(functions)
        queue = list(found)
        for address in queue:
            new = [caller for caller in callers[address] if caller not in found]
            found.update(new)
            queue += new
        return found

    def _explore(self) -> None:
        queue = deque((entry, 0) for entry in self.entries)
        seen: set[int | str] = set(self.entries)
        left = {True: _MOST_ENTRY_BYTES, False: _MOST_CALLED_BYTES}
        while queue:
            address, depth = queue.popleft()
            if left[not depth] <= 0:
                continue
            raw = self.program.function(address)
            left[not depth] -= len(raw)
            self.functions[address] = function = self._summary(address, raw)
            if depth < _DEEPEST_CALL:
                new = sorted(one for one in function.callees - seen if isinstance(one, int))
                seen.update(new)
                queue += ((callee, depth + 1) for callee in new)

    def _summary(self, address: int, raw: bytes) -> Function:
        codes, callees = set(), set()
        for one in Decoder(64, raw, ip=address):
            codes.add(code := one.code)
            if code in _CALLS and not 0 <= one.near_branch_target - address < len(raw):
                callees.add(self.callee(one))
        return Function(frozenset(codes), frozenset(filter(None, callees)))

    def _past_stub(self, address: int) -> int | str | None:
        if not self.program.is_code(address):
            return None
        slot = x86_slot(self.program, address)
        return address if slot is None else self._through(slot)

    def _through(self, slot: int) -> int | str | None:
        found = self.program.pointer(slot)
        return found if isinstance(found, str) or self.program.is_code(found or -1) else None

    def _slots(self, init_function: int) -> list[int]:
        """The functions that Python calls after an init function that returns a definition."""
        instructions = self.instructions(init_function)
        called = {self.callee(one) for one in instructions if one.code in _CALLS}
        if not called & {"PyModuleDef_Init", "PyPyModuleDef_Init"}:
            return []
        places = [
            one.ip_rel_memory_address
            if one.code == Code.LEA_R64_M
            else self.program.pointer(one.ip_rel_memory_address)
            for one in instructions
            if one.is_ip_rel_memory_operand and one.code in (Code.LEA_R64_M, Code.MOV_R64_RM64)
        ]
        known = [at for at in dict.fromkeys(places) if isinstance(at, int)][:_MOST_DEFINITIONS]
        return [function for at in known for function in self.program.module_slots(at)]
