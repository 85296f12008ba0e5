"""The lifetimes of clBLAS and CLBlast."""

from typing import Any

from clmath.errors import LibraryError
from clmath.native._library import Function, Library


class ClBlast(Library):
    name = "clblast"

    def _release(self, at_exit: bool = False) -> None:
        # Its cache of programs holds every context that it has run on.
        if self._is_set_up and not self._is_shared and self.provides("CLBlastClearCache"):
            self._unlocked("CLBlastClearCache")()
        self._is_set_up = False


class ClBlas(Library):
    """clBLAS does not count its users: one teardown shuts it down for all."""

    name = "clblas"
    _SETUP = "clblasSetup"
    _GET_VERSION = "clblasGetVersion"

    def _release(self, at_exit: bool = False) -> None:
        if self._is_set_up and not self._is_shared and self.provides("clblasTeardown"):
            self._unlocked("clblasTeardown")()
            self._is_set_up = False
            if not at_exit:
                # Whoever loaded it after us cannot be detected, and needs it set up. That holds no context.
                self._set_up()

    def _overrides(self) -> dict[str, Function]:
        return {
            "clblasTeardown": lambda function: self._release(),
            "clblasAddScratchImage": self._add_scratch_image,
        }

    def _bind(self, name: str) -> Function:
        function = super()._bind(name)

        def call(*arguments: Any) -> Any:
            try:
                return function(*arguments)
            except LibraryError as error:
                if error.status != "clblasNotInitialized" or name == self._SETUP:
                    raise
            self._set_up()  # another user has torn it down
            return function(*arguments)

        return call

    def _add_scratch_image(
        self, function: Function, context: Any, width: int, height: int, status: Any
    ) -> Any:
        """The one function that returns its status through a pointer."""
        status = status or self.ffi.new("clblasStatus *")
        image = function(context, width, height, status)
        if status[0]:
            raise self._failure("clAmdBlasAddScratchImage", status[0])
        return image
