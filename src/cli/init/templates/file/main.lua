-- The top level runs once. A builder makes the payloads of a Sink.
local console = registry:getBuilder("org.apache.bifromq.tenon.stdout-sink@0.1.0")

-- main runs once for each line. If it fails, the line is kept as a dead letter.
function main(event)
  local reading = json.decode(event.payload.line)

  if reading.status == "test" then
    emit() -- done with this line, and nothing to send
    return
  end

  local fahrenheit = reading.celsius * 1.8 + 32
  console:setMessage(string.format("%s is at %.1f F", reading.device, fahrenheit))
  emit(console:build()) -- the line is acknowledged once the Sink has delivered this
end
