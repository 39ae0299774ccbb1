"""A Tenon Source and Sink on SQLite, with the standard library alone. See docs/plugin-protocol.md.

An error, such as a database that stays locked, ends the process. Tenon starts it again, and nothing is lost: a row
leaves the outbox only after its result, and an output is released only after its commit.
"""

import asyncio
import json
import os
import sqlite3
import sys
import threading
import traceback

import wire

POLL_SECONDS = 0.1
TABLES = """
CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY, body TEXT NOT NULL, error TEXT);
CREATE TABLE IF NOT EXISTS inbox (id INTEGER PRIMARY KEY, body TEXT NOT NULL);
"""
WAITING_ROWS = "SELECT id, CAST(body AS BLOB) FROM outbox WHERE error IS NULL AND abs(id) % ? = ? ORDER BY id LIMIT ?"


class SourceChannel:
    """Sends its share of the outbox. A row that fails stays there, with the cause in its column `error`."""

    def __init__(self, database, connection, index, limits):
        self.database, self.connection, self.index, self.limits = database, connection, index, limits
        self.next_number = 0
        self.pending = {}  # record number: (row id, payload size)

    async def send_rows(self, stop_reading):
        while not stop_reading.is_set():
            self.fill_window()
            await asyncio.sleep(POLL_SECONDS)
        self.connection.send(wire.END)

    def fill_window(self):
        window = self.limits["maxPendingRecords"]
        pending_rows = {row for row, _ in self.pending.values()}
        pending_bytes = sum(size for _, size in self.pending.values())
        for row, body in self.database.execute(WAITING_ROWS, (self.limits["channelCount"], self.index, window)):
            if len(self.pending) >= window or pending_bytes >= self.limits["maxPendingBytes"]:
                break
            if row in pending_rows:
                continue
            payload = wire.encode_payload(body)
            if len(payload) > self.limits["maxRecordBytes"]:
                self.mark_failed(row, "the row is over maxRecordBytes")
                continue
            self.connection.send(wire.RECORD, payload)
            self.pending[self.next_number] = (row, len(payload))
            self.next_number += 1
            pending_bytes += len(payload)
        self.database.commit()

    async def read_results(self):
        async for results in self.connection.batches(wire.RESULT):
            for result in results:
                first, count, status = wire.RESULT_HEAD.unpack_from(result)
                for number in range(first, first + count):
                    # After a RETRY the row is simply still there, so the next round sends it again.
                    row, _ = self.pending.pop(number)
                    if status == wire.OK:
                        self.database.execute("DELETE FROM outbox WHERE id = ?", (row,))
                    elif status == wire.ERROR:
                        self.mark_failed(row, json.loads(result[wire.RESULT_HEAD.size :])["message"])
            self.database.commit()

    def mark_failed(self, row, cause):
        self.database.execute("UPDATE outbox SET error = ? WHERE id = ?", (cause, row))


async def write_outputs(database, connection):
    async for records in connection.batches(wire.RECORD):
        rows = [(wire.decode_payload(record).decode(),) for record in records]
        database.executemany("INSERT INTO inbox (body) VALUES (?)", rows)
        database.commit()
        connection.send(wire.RELEASE, len(records).to_bytes(4, "little"))


def start(tasks, work):
    def finished(task):
        tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            traceback.print_exception(type(error), error, error.__traceback__)
            os._exit(1)

    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(finished)


def exit_with_pipeline():
    while os.read(0, 4096):
        pass
    os._exit(1)


async def main():
    launch = json.loads(sys.argv[-1])
    config = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=exit_with_pipeline, daemon=True).start()
    control = await wire.Connection.open(launch["controlSocket"])
    database = sqlite3.connect(os.path.join(launch["workingDirectory"], config["database"]))
    database.executescript(TABLES)
    control.send_message(type="ready", protocolVersion=1)

    stop_reading = asyncio.Event()
    result_readers, other_tasks = set(), set()
    async for bodies in control.batches(wire.MESSAGE):
        for message in map(json.loads, bodies):
            if message["type"] == "open":
                try:
                    connection = await wire.Connection.open(message["socket"])
                except (ConnectionError, FileNotFoundError):
                    continue  # Its Flow has gone already.
                if message["interface"] == "sink":
                    start(other_tasks, write_outputs(database, connection))
                else:
                    channel = SourceChannel(database, connection, message["channelIndex"], launch["source"])
                    start(other_tasks, channel.send_rows(stop_reading))
                    start(result_readers, channel.read_results())
            elif message["type"] == "stop-reading":
                stop_reading.set()
            elif message["type"] == "stop":
                await asyncio.gather(*result_readers)
                return


asyncio.run(main())
