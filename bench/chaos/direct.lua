local out = registry:getBuilder("tenon.builtin.file@1.0.0")

function main(event)
  local line = event.payload.line
  assert(not json.decode(line).poison, "poison")
  out:setLine(line)
  emit(out:build())
end
