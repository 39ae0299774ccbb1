local out = registry:getBuilder("tenon.builtin.file@1.0.0")
local QUIET_MS = 500

function main(event)
  if event.type == "timer" then
    -- Completes the whole burst, once its last line is delivered.
    emit(out:build())
  else
    out:setLine(event.payload.line)
    -- Setting the timer again replaces it.
    setTimeout(QUIET_MS)
  end
end
