local console = registry:getBuilder("org.apache.bifromq.tenon.stdout-sink@0.1.0")

function main(event)
  local host = event.payload
  local fullest = 0
  for _, disk in ipairs(host.disks) do
    fullest = math.max(fullest, disk.usedPercent)
  end
  local memory = 100 * host.memory.usedBytes / host.memory.totalBytes
  console:setMessage(
    string.format("%s: CPU %.0f%%, memory %.0f%%, fullest disk %.0f%%", host.hostname, host.cpu.busyPercent, memory, fullest)
  )
  emit(console:build())
end
