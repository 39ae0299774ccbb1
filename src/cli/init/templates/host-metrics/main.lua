local MINUTE = 60 * 1000

-- The top level runs once. A builder makes the payloads of a Sink.
local console = registry:getBuilder("org.apache.bifromq.tenon.stdout-sink@0.1.0")
local count, sum, peak = 0, 0, 0

-- main runs once for each sample, and once for each timer.
function main(event)
  if event.type == "timer" then
    console:setMessage(string.format("CPU: %.0f%% on average, %.0f%% at most", sum / count, peak))
    count, sum, peak = 0, 0, 0
    emit(console:build()) -- acknowledges every sample of the minute
  elseif event.payload.cpu then
    local busy = event.payload.cpu.busyPercent
    count, sum, peak = count + 1, sum + busy, math.max(peak, busy)
    if not hasTimeout() then
      setTimeout(math.floor(MINUTE - currentTimeMillis() % MINUTE))
    end
  end
end
