"""The benchmark's peer: prints the id of each new `result` row, as the binary log gives it.

usage: binlog_reader.py PORT DATABASE
"""

import sys

from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.row_event import WriteRowsEvent


def follow(port: int, database: str) -> None:
    stream = BinLogStreamReader(
        connection_settings={"host": "127.0.0.1", "port": port, "user": "root"},
        server_id=99,
        blocking=True,
        resume_stream=True,
        only_events=[WriteRowsEvent],
        only_schemas=[database],
        only_tables=["result"],
    )
    for event in stream:
        for row in event.rows:
            print(next(iter(row["values"].values())), flush=True)


if __name__ == "__main__":
    follow(int(sys.argv[1]), sys.argv[2])
