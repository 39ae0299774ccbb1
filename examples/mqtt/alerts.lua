local out = registry:getBuilder("org.apache.bifromq.tenon.mqtt@0.1.0")
local alert = out:getMessageBuilder()

function main(event)
  local message = event.payload.message
  local reading = json.decode(message.body)
  if reading.temperature <= 30 then
    emit() -- acknowledges the message, with no output
    return
  end
  local device = message.topic:match("^sensors/(.*)/reading$")
  alert:setTopic("alerts/" .. device)
  alert:setBody(json.encode({ device = device, temperature = reading.temperature }))
  emit(out:build())
end
