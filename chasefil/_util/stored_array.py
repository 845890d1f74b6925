"""A dask array that remembers the file behind it, so that single rows can be read past dask."""

from typing import Any, Protocol

import dask.array
import numpy as np


class RowSource(Protocol):
    """Stored float32 values with three axes, which can be read row by row."""

    @property
    def axis(self) -> int:
        """That of the channels."""

    def rows(self, channel: int, rows: np.ndarray, widths: np.ndarray | None = None) -> np.ndarray:
        """As `chasefil.HalphaCube.read_rows`."""

    def spectra(self, rows: np.ndarray, columns: np.ndarray, channels: np.ndarray) -> np.ndarray | None:
        """As `chasefil.HalphaCube.read_spectra`; None unless that is quicker than reading rows."""

    def cut(self, index: tuple[slice, ...]) -> "RowSource":
        """A box of the values."""


class StoredArray(dask.array.Array):
    """Arithmetic on it gives a plain dask array, and a box of it is again stored."""

    _origin: tuple[RowSource, Any]

    @classmethod
    def of(cls, source: RowSource) -> "StoredArray":
        """The values of a source."""
        empty = np.empty((0, 0, 0), "f4")
        chunks = [1024, -1]
        chunks.insert(source.axis, 1)
        plain = dask.array.from_array(source, chunks=tuple(chunks), name=False, fancy=False, meta=empty)
        array = cls(plain.dask, plain.name, plain.chunks, meta=empty)
        array._origin = source, array.dask
        return array

    @property
    def source(self) -> RowSource | None:
        """None once values have been assigned to the array, which gives it a new graph."""
        source, graph = self._origin
        return source if self.dask is graph else None

    def __getitem__(self, index: Any) -> dask.array.Array:
        parts = index if isinstance(index, tuple) else (index,)
        parts += (slice(None),) * (self.ndim - len(parts))
        plain = all(
            isinstance(one, int | np.integer) or (isinstance(one, slice) and one.step in (None, 1)) for one in parts
        )
        if self.source is None or len(parts) != self.ndim or not plain:
            return super().__getitem__(index)
        # dask would decode whole chunks and then slice them; the file's own box decodes only what is in it.
        spans = [range(size)[one] for size, one in zip(self.shape, parts, strict=True)]
        box = self.of(
            self.source.cut(tuple(slice(s.start, s.stop) if isinstance(s, range) else slice(s, s + 1) for s in spans))
        )
        kept = tuple(slice(None) if isinstance(span, range) else 0 for span in spans)
        return dask.array.Array.__getitem__(box, kept)
