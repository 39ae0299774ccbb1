local out = registry:getBuilder("tenon.builtin.file@1.0.0")
local WINDOW_MS = 60000
local window -- nil until a reading opens one

local function add(reading)
  if not window then
    local now = currentTimeMillis()
    local start = now - now % WINDOW_MS
    window = { start = start, devices = {} }
    setTimeout(math.floor(start + WINDOW_MS - now))
  end
  local device = window.devices[reading.deviceId] or { sum = 0, count = 0 }
  device.sum, device.count = device.sum + reading.temperature, device.count + 1
  window.devices[reading.deviceId] = device
end

local function close()
  local averages = {}
  for id, device in pairs(window.devices) do
    averages[id] = device.sum / device.count
  end
  -- One emit for the whole window: only the first emit of a call holds the readings until it is delivered.
  out:setLine(json.encode({ start = os.date("!%Y-%m-%dT%H:%M:%SZ", window.start // 1000), averages = averages }))
  emit(out:build())
  window = nil
end

function main(event)
  if event.type == "timer" then
    close()
  else
    -- No emit here, so the reading stays pending, and is read again if the Pipeline dies in mid-window.
    add(json.decode(event.payload.line))
  end
end
