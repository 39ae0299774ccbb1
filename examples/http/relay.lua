local api = registry:getBuilder("tenon.builtin.http@1.0.0")

-- The webhook answers 204 once the other server has taken the reading, and 422 if this script fails on it.
function main(event)
  local reading = json.decode(event.payload.body)
  api:setPath(reading.device .. "/readings")
  api:setBody(json.encode({ fahrenheit = reading.celsius * 1.8 + 32 }))
  emit(api:build())
end
