local out = registry:getBuilder("tenon.builtin.file@1.0.0")

-- A reply with two registers: address, function 3, byte count 4, temperature, humidity, CRC.
local FRAME_BYTES = 9

function main(event)
  local frame = bytes.from_hex(event.payload.line)
  -- An error makes the record a dead letter with this message.
  assert(#frame == FRAME_BYTES, "the frame has the wrong length")
  local crc = bytes.crc16(bytes.slice(frame, 1, FRAME_BYTES - 2), 0xA001, 0xFFFF, 0, "lsb")
  assert(crc == bytes.read_u16_le(frame, FRAME_BYTES - 1), "the frame's CRC does not match")

  out:setLine(json.encode({
    address = bytes.read_u8(frame, 1),
    temperature = bytes.read_i16_be(frame, 4) / 10,
    humidity = bytes.read_u16_be(frame, 6) / 10,
  }))
  emit(out:build())
end
