local out = registry:getBuilder("org.apache.bifromq.tenon.mqtt@0.1.0")
local message = out:getMessageBuilder()
message:setTopic("out")

function main(event)
  local reading = json.decode(event.payload.message.body)
  if reading.status == "test" then
    emit()
    return
  end
  message:setBody(json.encode({
    device = reading.deviceId,
    ts = reading.ts,
    seq = reading.seq,
    tempF = reading.temperature * 1.8 + 32,
    alert = reading.temperature > 30,
  }))
  emit(out:build())
end
