local errors = registry:getBuilder("tenon.builtin.file@1.0.0")

function main(event)
  local record = event.payload
  local message = record.line:match(" ERROR (.*)")
  if not message then
    emit()
    return
  end
  -- A line that is read again after a crash has the same id, so a reader can drop the copy.
  errors:setLine(json.encode({ id = record.fileId .. ":" .. record.offset, message = message }))
  emit(errors:build())
end
