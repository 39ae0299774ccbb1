"""The frames of Tenon's plugin protocol, and just enough protobuf for a message whose only field is number 1."""

import asyncio
import json
import struct

MESSAGE, RECORD, RESULT, RELEASE, END = 1, 2, 3, 4, 5
OK, RETRY, ERROR = 0, 1, 2
HEADER = struct.Struct("<IB")
RESULT_HEAD = struct.Struct("<QIB")
FIELD_1 = b"\x0a"


class Connection:
    @classmethod
    async def open(cls, path):
        connection = cls()
        connection.reader, connection.writer = await asyncio.open_unix_connection(path)
        return connection

    def send(self, kind, body=b""):
        """Never blocks. A Source's window bounds what can pile up here."""
        if not self.writer.is_closing():
            self.writer.write(HEADER.pack(len(body), kind) + body)

    def send_message(self, **fields):
        self.send(MESSAGE, json.dumps(fields).encode())

    async def batches(self, wanted_kind):
        """Gives the bodies of the frames that each read completes, until the Pipeline closes the socket."""
        buffer = bytearray()
        try:
            while chunk := await self.reader.read(65536):
                buffer += chunk
                bodies = []
                while len(buffer) >= HEADER.size:
                    length, kind = HEADER.unpack_from(buffer)
                    end = HEADER.size + length
                    if len(buffer) < end:
                        break
                    if kind == wanted_kind:
                        bodies.append(bytes(buffer[HEADER.size : end]))
                    del buffer[:end]
                if bodies:
                    yield bodies
        except ConnectionError:
            pass
        finally:
            self.writer.close()


def encode_payload(value):
    length, prefix = len(value), bytearray(FIELD_1)
    while length > 127:
        prefix.append(length & 127 | 128)
        length >>= 7
    return bytes(prefix) + bytes([length]) + value


def decode_payload(payload):
    """An empty value is left out of its message. Otherwise it is all that follows the tag and the length."""
    last_of_length = next((at for at in range(1, len(payload)) if payload[at] < 128), 0)
    return payload[last_of_length + 1 :]
