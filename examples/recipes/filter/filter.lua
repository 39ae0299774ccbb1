local out = registry:getBuilder("tenon.builtin.file@1.0.0")

function main(event)
  local reading = json.decode(event.payload.line)
  if reading.temperature > 30 then
    out:setLine(event.payload.line)
    emit(out:build())
  else
    -- Completes the record with no output. Without this it would wait for the next emit.
    emit()
  end
end
