"""Where the blocks of overlap-save lie along one axis: in the signal, in scratch and in the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from clmath._kernels.fft.passes import Dim, IndexMap, Pass, PlaneEdges, Side
from clmath._problem.view import View
from clmath._problem.window import Window


@dataclass(frozen=True)
class Blocks:
    """Consecutive blocks of a window, which one pass takes together. A window that has none counts as one.

    They load by positions along the whole axis, so an index map gives them zeros past the signal's ends.
    In scratch they lie along the last axis of the view.
    """

    window: Window
    x: View
    out: View  # of these blocks only
    first: int = 0

    def groups(self) -> list["Blocks"]:
        """A pass keeps the same entries of each block. So a last block that is not full stores alone."""
        axis, size = self.window.axis, self.window.size
        full, rest = divmod(size, self.window.block_size or size)
        if not full or not rest:
            return [self]
        head, tail = self.out.part(axis, 0, size - rest), self.out.part(axis, size - rest, rest)
        return [replace(self, out=head), replace(self, out=tail, first=full)]

    @property
    def source(self) -> Side:
        """Of the first block."""
        window = self.window
        if not (window.block_size or window.is_paired):
            return Side.along(self.x, window.axis, window.length)
        start = window.start + self.first * window.block_size - self._history
        return self._side(self.x, start, 0 if window.block_size else self._history + self._step)

    @property
    def target(self) -> Side:
        """Of the first block."""
        window, axis = self.window, self.window.axis
        if window.block_size:
            out = self.out.part(axis, 0, min(window.block_size, self.out.shape[axis]))
            return self._side(out, -self._history, 0)
        if window.is_paired:
            return self._side(self.out, -self._history, self._history + self._step)
        if window.start:
            return self._side(self.out, -window.start, window.start + window.size)
        return Side.along(self.out, axis, window.length)

    def as_planes(self, rows: "Blocks") -> tuple[Side, Side, tuple[Dim, ...]]:
        """The two sides of a pass that takes these blocks and those of `rows` at once, and the planes' grid.

        Unlike other blocks, planes store by positions along the whole axes, so the last ones need no launch.
        """
        window, across = self.window, rows.window
        first_row = rows._history if across.block_size else 0
        loaded_row, stored_row = (
            (across.start - first_row, -first_row) if across.block_size else (0, -across.start)
        )
        first_point = self._history if window.block_size else 0
        source = replace(self.source, plane=PlaneEdges(loaded_row, self.x.shape[across.axis]))
        target = replace(
            self.target, view=self.out, plane=PlaneEdges(stored_row, across.size, first_row, first_point)
        )
        grid = (
            Dim(window.block_count, source_position=window.block_size, target_position=window.block_size),
            Dim(across.block_count, row_position=across.block_size),
        )
        return source, target, tuple(dim for dim in grid if dim.length > 1)

    def first_of(self, work: View) -> View:
        """The first block's place in scratch."""
        if not self.window.block_size:
            return work
        return work.part(-1, self.first, 1).with_axes(work.axes()[:-1])

    def repeated(
        self, passes: Sequence[Pass], work: View, *, loads: bool = False, stores: bool = False
    ) -> list[Pass]:
        """The passes of all the blocks, from those of the first.

        With `loads` the first pass reads the signal, and with `stores` the last one writes the result. All
        other sides are in `work`.
        """
        axis, size = self.window.axis, self.window.block_size
        count = -(-self.out.shape[axis] // size) if size else 1
        if count == 1:
            return list(passes)

        def along(side: Side, gap: int) -> Side:
            return replace(
                side, view=side.view.with_axes([*side.view.axes(), (count, gap * side.view.dtype.itemsize)])
            )

        repeated = []
        for each in passes:
            gap = size * self.out.strides[axis] if stores and each is passes[-1] else work.strides[-1]
            if loads and each is passes[0]:
                source, dim = each.source, Dim(count, source_position=size, target=gap)
            else:
                source, dim = along(each.source, work.strides[-1]), Dim(count, work.strides[-1], target=gap)
            repeated.append(
                replace(each, source=source, target=along(each.target, gap), dims=(*each.dims, dim))
            )
        return repeated

    @property
    def _step(self) -> int:
        """How many points of a cyclic convolution are kept."""
        size = self.window.block_size or self.window.size
        return (size + 1) // 2 if self.window.is_paired else size

    @property
    def _history(self) -> int:
        """How many points come before those. A block drops all that it can spare, which aligns its stores."""
        return self.window.length - self._step if self.window.block_size else self.window.taps - 1

    def _side(self, view: View, offset: int, limit: int) -> Side:
        index_map = IndexMap(offset=offset)
        if self.window.is_paired:
            index_map = index_map._replace(back_slope=1, back_offset=offset + self._step)
        return Side(view, self.window.axis, index_map=index_map, limit=limit)
