-- The top level runs once. A builder makes the payloads of a Sink.
local archive = registry:getBuilder("tenon.builtin.file@1.0.0")

-- main runs once for each request. If it fails, the client gets status 422.
function main(event)
  local body = json.decode(event.payload.body)
  assert(type(body) == "table" and type(body.type) == "string", 'an event needs a "type"')

  body.receivedAt = os.date("!%Y-%m-%dT%H:%M:%SZ")
  archive:setLine(json.encode(body))
  emit(archive:build()) -- the client gets its answer once the Sink has written this
end
