local out = registry:getBuilder("tenon.builtin.nats@1.0.0")

function main(event)
  local order = event.payload
  local cents = 0
  for _, item in ipairs(json.decode(order.body).items) do
    cents = cents + item.cents * item.count
  end
  out:setSubject((order.subject:gsub("^orders", "totals")))
  out:setBody(json.encode({ order = order.streamSequence, cents = cents }))
  -- An order that is read twice gives the same id, so the stream stores its total once.
  out:setMessageId(order.stream .. "-" .. order.streamSequence)
  emit(out:build())
end
