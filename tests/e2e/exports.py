"""Makes small databases in the schema of Nsight Systems' export."""

import sqlite3

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
CALLS = "CUPTI_ACTIVITY_KIND_RUNTIME"
COPIES = "CUPTI_ACTIVITY_KIND_MEMCPY"


def global_id(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


class Export:
    """Each table has the columns that its rows use."""

    def __init__(self, version="3.24.0"):
        self.strings = {}
        meta = "EXPORT_META_DATA" if version < "3.2" else "META_DATA_EXPORT"
        self.tables = {meta: [{"name": "EXPORT_SCHEMA_VERSION", "value": version}]}

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings) + 1)

    def add(self, table, **row):
        self.tables.setdefault(table, []).append(row)

    def call(self, start, end, correlation, name="cudaLaunchKernel_v7000", pid=10, tid=10, **more):
        self.add(
            CALLS,
            start=start,
            end=end,
            correlationId=correlation,
            nameId=self.string(name),
            globalTid=global_id(pid, tid),
            **more,
        )

    def kernel(self, start, end, correlation, name="k", pid=10, **more):
        self.add(
            KERNELS,
            start=start,
            end=end,
            correlationId=correlation,
            demangledName=self.string(name),
            globalPid=global_id(pid),
            **more,
        )

    def range(self, start, end, name, pid=10, tid=10, eventType=59, **more):
        self.add(
            "NVTX_EVENTS",
            start=start,
            end=end,
            text=name,
            eventType=eventType,
            globalTid=global_id(pid, tid),
            **more,
        )

    def save(self, path="export.sqlite"):
        strings = [{"id": key, "value": text} for text, key in self.strings.items()] or [
            {"id": 0, "value": ""}
        ]
        database = sqlite3.connect(path)
        for table, rows in {"StringIds": strings, **self.tables}.items():
            columns = list(dict.fromkeys(column for row in rows for column in row))
            database.execute(f"CREATE TABLE {table} ({', '.join(map(repr, columns))})")
            database.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})",
                [[row.get(column) for column in columns] for row in rows],
            )
        database.commit()
        database.close()
        return path
