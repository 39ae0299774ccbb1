local out = registry:getBuilder("tenon.builtin.file@1.0.0")
local held = {}

function main(event)
  if event.type == "timer" then
    out:setLine(table.concat(held, "\t"))
    emit(out:build())
    held = {}
    return
  end
  local line = event.payload.line
  assert(not json.decode(line).poison, "poison")
  held[#held + 1] = line
  if not hasTimeout() then
    setTimeout(25)
  end
end
