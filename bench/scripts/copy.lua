local out = registry:getBuilder("tenon.builtin.file@1.0.0")

function main(event)
  out:setLine(event.payload.line)
  emit(out:build())
end
