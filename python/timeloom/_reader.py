"""Traces and their tables. Columns come as arrays, and only each distinct text becomes a Python object."""

from __future__ import annotations

import ctypes
import importlib
import os
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

from timeloom._library import Error, call, library

if TYPE_CHECKING:
    import pandas
    import pyarrow

PathLike = Union[str, "os.PathLike[str]"]
INTEGER, REAL, TEXT = 1, 2, 3
EARLIEST, LATEST = -(2**63), 2**63 - 1


class TraceWarning(UserWarning):
    """The trace has lost something, or is cut or damaged. Its table `diagnostics` has more."""


def need(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(
            f"this needs the package {module.split('.')[0]}. Install it with pip or conda."
        ) from error


def clamped(time: int | None, otherwise: int) -> int:
    return otherwise if time is None else int(min(max(time, EARLIEST), LATEST))


class Reading:
    """One pass over a table."""

    def __init__(self, handle: int, wanted: Sequence[str] | None) -> None:
        self.handle = handle
        weakref.finalize(self, library().timeloom_close_table, handle)
        wanted = [wanted] if isinstance(wanted, str) else wanted
        names = [call("column_name", handle, place).decode() for place in range(call("column_count", handle))]
        if missing := [name for name in wanted or [] if name not in names]:
            raise Error(f'the table has no column "{missing[0]}". It has {", ".join(names)}.')
        self.names = names if wanted is None else list(wanted)
        self.places = list(range(len(names))) if wanted is None else [names.index(name) for name in wanted]
        self.kinds = [call("column_kind", handle, place) for place in self.places]

    def batches(self) -> Iterator[list[tuple[bytes, bytes]]]:
        """For each column: its values, and a byte for each that says whether it is there."""
        while rows := call("next", self.handle):
            yield [
                (
                    ctypes.string_at(call("values", self.handle, place), 8 * rows),
                    ctypes.string_at(call("present", self.handle, place), rows),
                )
                for place in self.places
            ]

    def text(self, code: int) -> str:
        return str(call("text", self.handle, code).decode())

    def arrays(
        self, kind: int, values: bytes | bytearray, present: bytes | bytearray
    ) -> tuple[Any, Any, list[str]]:
        """The values, which are missing, and for text the strings that the values number from 0."""
        numpy = need("numpy")
        array = numpy.frombuffer(values, numpy.float64 if kind == REAL else numpy.int64)
        missing = numpy.frombuffer(present, numpy.uint8) == 0
        if kind != TEXT:
            return array, missing, []
        is_used = numpy.zeros(int(array.max(initial=0)) + 1, bool)
        is_used[array[~missing]] = True
        numbers = numpy.cumsum(is_used, dtype=numpy.int32) - 1
        return numbers[array], missing, [self.text(int(code)) for code in numpy.flatnonzero(is_used)]


class Table:
    """Rows that are read anew by each of these functions. `columns` chooses some, which is faster."""

    def __init__(self, start_reading: Callable[[], int]) -> None:
        self._start_reading = start_reading
        # This shows a wrong name or query at once, and is then used.
        self._unused: Reading | None = Reading(start_reading(), None)
        self.columns: list[str] = self._unused.names

    def _read(self, columns: Sequence[str] | None) -> Reading:
        unused, self._unused = self._unused, None
        return unused if unused and columns is None else Reading(self._start_reading(), columns)

    def __repr__(self) -> str:
        return f"<timeloom.Table with the columns {', '.join(self.columns)}>"

    def __iter__(self) -> Iterator[dict[str, int | float | str | None]]:
        """A dictionary for each row. It needs no other package, and suits small tables."""
        reading = self._read(None)
        for batch in reading.batches():
            columns = []
            for kind, (values, present) in zip(reading.kinds, batch):
                numbers: list[Any] = memoryview(values).cast("d" if kind == REAL else "q").tolist()
                columns.append(
                    [
                        None if not has else reading.text(value) if kind == TEXT else value
                        for value, has in zip(numbers, present)
                    ]
                )
            yield from (dict(zip(reading.names, row)) for row in zip(*columns))

    def to_pandas(self, columns: Sequence[str] | None = None) -> pandas.DataFrame:
        """Text is categorical. Whole numbers stay exact: int64, or Int64 where some are missing."""
        pd, numpy = need("pandas"), need("numpy")
        reading = self._read(columns)
        gathered = [(bytearray(), bytearray()) for _ in reading.names]
        for batch in reading.batches():
            for (values, present), (more_values, more_present) in zip(gathered, batch):
                values.extend(more_values)
                present.extend(more_present)
        data = {}
        for place, kind in enumerate(reading.kinds):
            array, missing, texts = reading.arrays(kind, *gathered[place])
            if kind == TEXT:
                array = pd.Categorical.from_codes(numpy.where(missing, -1, array), texts)
                array = array.reorder_categories(sorted(texts))
            elif missing.any():
                array = (
                    numpy.where(missing, numpy.nan, array)
                    if kind == REAL
                    else pd.arrays.IntegerArray(array, missing)
                )
            data[place] = array
        frame = pd.DataFrame(data, copy=False)
        frame.columns = reading.names
        return frame

    def batches(self, columns: Sequence[str] | None = None) -> pyarrow.RecordBatchReader:
        """Arrow batches, one at a time, for a table of any size. Text is dictionary-encoded."""
        pa = need("pyarrow")
        reading = self._read(columns)
        types = {INTEGER: pa.int64(), REAL: pa.float64(), TEXT: pa.dictionary(pa.int32(), pa.string())}
        schema = pa.schema([(name, types[kind]) for name, kind in zip(reading.names, reading.kinds)])

        def convert(kind: int, column: tuple[bytes, bytes]) -> Any:
            array, missing, texts = reading.arrays(kind, *column)
            plain = pa.array(array, mask=missing)
            return (
                pa.DictionaryArray.from_arrays(plain, pa.array(texts, pa.string())) if kind == TEXT else plain
            )

        return pa.RecordBatchReader.from_batches(
            schema,
            (
                pa.record_batch(list(map(convert, reading.kinds, batch)), schema=schema)
                for batch in reading.batches()
            ),
        )

    def to_arrow(self, columns: Sequence[str] | None = None) -> pyarrow.Table:
        return self.batches(columns).read_all()

    def to_parquet(
        self, path: PathLike, columns: Sequence[str] | None = None, *, overwrite: bool = False
    ) -> None:
        """Writes batch by batch under another name, and renames that at the end."""
        if not overwrite and os.path.exists(path):
            raise Error(f"{path} exists. Pass overwrite=True, or choose another name.")
        batches = self.batches(columns)
        temporary = Path(f"{os.fspath(path)}.{os.getpid()}.part")
        try:
            with need("pyarrow.parquet").ParquetWriter(
                temporary, batches.schema, compression="zstd"
            ) as writer:
                for batch in batches:
                    writer.write_batch(batch)
            os.replace(temporary, path)
        finally:
            temporary.unlink(missing_ok=True)


class Trace:
    """One run. `timeloom query --schema` describes its tables."""

    def __init__(self, paths: Sequence[PathLike]) -> None:
        encoded = (ctypes.c_char_p * len(paths))(*map(os.fsencode, paths))
        self._handle = call("open", encoded, len(paths))
        self._close = weakref.finalize(self, library().timeloom_close, self._handle)

    def _call(self, name: str, *arguments: object) -> int:
        if not self._close.alive:
            raise Error("the trace has been closed. Open it again.")
        return int(call(name, self._handle, *arguments))

    def table(self, name: str, start: int | None = None, end: int | None = None) -> Table:
        """Such as "kernels". With times, in nanoseconds, it has only the events that overlap them."""
        times = clamped(start, EARLIEST), clamped(end, LATEST)
        return Table(lambda: self._call("read", name.encode(), *times))

    def report(self, name: str, start: int | None = None, end: int | None = None) -> Table:
        """Such as "nvtx_sum" or "cuda_gpu_kern_sum:base". Its numbers are not rounded."""
        return self.table(name, start, end)

    def query(self, sql: str) -> Table:
        return Table(lambda: self._call("query", sql.encode()))

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open(*paths: PathLike | Iterable[PathLike]) -> Trace:
    """Opens recordings, folders or other tools' traces as one run, and warns of what they have lost."""
    trace = Trace(
        [
            one
            for given in paths
            for one in ([given] if isinstance(given, (str, bytes, os.PathLike)) else given)
        ]
    )
    for row in trace.table("warnings"):
        warnings.warn(str(row["message"]), TraceWarning, stacklevel=2)
    return trace
