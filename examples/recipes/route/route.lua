local out = registry:getBuilder("tenon.builtin.file@1.0.0")

function main(event)
  local reading = json.decode(event.payload.line)
  out:setLine(event.payload.line)
  -- Without the name, the output would go to both Sinks, since they have the same contract.
  emit(out:build(), reading.status == "fault" and "faults" or "archive")
end
