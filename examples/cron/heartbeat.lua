local console = registry:getBuilder("org.apache.bifromq.tenon.stdout-sink@0.1.0")

function main(event)
  console:setMessage("alive at " .. event.payload.localTime)
  emit(console:build())
end
