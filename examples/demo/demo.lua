local console = registry:getBuilder("org.apache.bifromq.tenon.stdout-sink@0.1.0")

-- Called once for each line of the file.
function main(event)
  local reading = json.decode(event.payload.line)

  if reading.status == "test" then
    emit() -- acknowledges the line and sends nothing
    return
  end

  local fahrenheit = reading.temperature * 1.8 + 32
  local note = reading.temperature > 30 and "  TOO HOT" or ""
  console:setMessage(string.format("%s is at %.1f F%s", reading.deviceId, fahrenheit, note))
  emit(console:build()) -- the line is acknowledged once this is printed
end
