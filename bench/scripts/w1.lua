local out = registry:getBuilder("tenon.builtin.file@1.0.0")

function main(event)
  local reading = json.decode(event.payload.line)
  if reading.status == "test" then
    emit()
    return
  end
  out:setLine(json.encode({
    device = reading.deviceId,
    ts = reading.ts,
    seq = reading.seq,
    tempF = reading.temperature * 1.8 + 32,
    alert = reading.temperature > 30,
  }))
  emit(out:build())
end
