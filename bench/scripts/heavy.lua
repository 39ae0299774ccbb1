local out = registry:getBuilder("tenon.builtin.file@1.0.0")

function main(event)
  local seq = json.decode(event.payload.line).seq
  local digest = seq
  for step = 1, 20000 do
    digest = (digest * 31 + step) % 65521
  end
  out:setLine(json.encode({ seq = seq, digest = digest }))
  emit(out:build())
end
