"""What a backend is, and the built-in kind."""

from collections.abc import Callable
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

from clmath._device import Device
from clmath._kernels.call import KernelCall, Scratch, Traits
from clmath._launch import GroupTooLargeError, Launch, Site

Problem = TypeVar("Problem", contravariant=True)


class Backend(Protocol[Problem]):
    """Backends know nothing of arrays, of caching or of each other."""

    name: str

    def absence(self, device: Device) -> str | None:
        """Why it can do nothing on this device, or None."""

    def refusal(self, problem: Problem, device: Device) -> str | None:
        """Why it cannot do this problem, or None. Cheap."""

    def prepare(self, problem: Problem, site: Site) -> list[Launch]:
        """Compile or bake, without waiting on the queue. A clmath.Error passes the problem on."""


class BuiltinBackend(Generic[Problem]):
    """A backend whose plans are clmath's own kernels."""

    def __init__(
        self,
        name: str,
        plan: Callable[[Problem, Traits, Scratch], list[KernelCall]],
        absence: Callable[[Traits], str | None] = lambda traits: None,
        refusal: Callable[[Problem, Traits], str | None] = lambda problem, traits: None,
    ) -> None:
        self.name = name
        self._plan = plan
        self._absence = absence
        self._refusal = refusal

    def absence(self, device: Device) -> str | None:
        return self._absence(device.traits)

    def refusal(self, problem: Problem, device: Device) -> str | None:
        return self._refusal(problem, device.traits)

    def prepare(self, problem: Problem, site: Site) -> list[Launch]:
        traits, taken = site.traits, site.scratch.nbytes
        while True:
            try:
                calls = self._plan(problem, traits, site.scratch)
                site.device.check_fits("the working space", site.scratch.nbytes)
                return site.bind(calls)
            except GroupTooLargeError as error:
                if error.limit >= traits.max_group_size:
                    raise
                traits, site.scratch = replace(traits, max_group_size=error.limit), Scratch(taken)
