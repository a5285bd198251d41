"""Workers for tests of placement: they say what machine they are, and work in this process."""

import contextlib
from dataclasses import replace

from wheelgap.pipeline.executor import Accelerators, Host, ThisProcess
from wheelgap.system.devices import NoDevice

NO_GPU = NoDevice("There is no usable GPU: none is fitted.")


class Pretended(ThisProcess):
    in_process = False

    def __init__(self, name, host=None, *, gpus=(), cores=2):
        super().__init__()
        self.name = name
        self.host = Host(host or name, host or name, replace(self.host.machine, cores=cores))
        found = Accelerators(tuple(gpus)) if gpus else Accelerators((), NO_GPU.problem, str(NO_GPU))
        self.accelerators = {"gpu": found}


class Roster:
    def __init__(self, *workers):
        self.living = list(workers)

    def workers(self):
        return list(self.living)

    def interrupting(self):
        return contextlib.nullcontext()
