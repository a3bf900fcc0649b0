-- Answers an ask for each of KEYS. A reply is a grant, an error, or the number of an earlier reply that is the same.
local replies, asks, counts, waiting, refusal = {}, {}, {}, {}, nil

-- New counts go first: a full Redis turns a script's writes away only until one has gone through.
-- Equal asks begin equal counts, so each is worked out once.
local beginnings = {}
for i, key in ipairs(KEYS) do
  local ask = nextText()
  if not beginnings[ask] then
    counts[key] = redis.call('GET', key)
    if not counts[key] then beginnings[ask] = answer(ask, nil) end
  end
  local new = beginnings[ask]
  local written = new and redis.pcall('SET', key, new.count, 'PX', new.lasts, 'NX')
  if written and not written.err then
    replies[i] = new.number or new.reply
    new.number = new.number or i
  else
    refusal = written or refusal
    asks[i], waiting[#waiting + 1] = ask, i
  end
end

local hasWritten = false
for _, i in ipairs(waiting) do
  local key = KEYS[i]
  local stored = counts[key] or redis.call('GET', key)
  if stored then
    -- A full Redis takes this write, and so those that follow.
    if not hasWritten then redis.call('PEXPIRE', key, 86400e3) end
    hasWritten = true
    local changed = answer(asks[i], stored)
    redis.call('SET', key, changed.count, 'PX', changed.lasts)
    counts[key], replies[i] = changed.count, changed.reply
  else
    replies[i] = refusal
  end
end
return replies
