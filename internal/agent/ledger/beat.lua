-- Keeps the ledger's clock in KEYS[2]. Notes in KEYS[1] that an instance is live, and counts
-- those heard from in the last five seconds. The member with no name holds when the set was born.
local function whole(n) return string.format('%d', n) end

-- Once a script has written, a full Redis lets it finish.
redis.call('PEXPIRE', KEYS[1], 10000)

local stored, last = redis.call('GET', KEYS[2]), 0
if stored then offset, last = cmsgpack.unpack(stored) end
local now = serverTime + offset
-- An instance that is behind the last beat has been suspended, and it is its own clock that is wrong.
if hasStepped(now) and expected + latest >= last then now = expected end
now = math.max(now, last)

-- The offset fades by a thousandth of the time that passes, so fixed windows come back in line with the server's clock.
local fade = stored and math.floor(math.min(now - last, 5e6) / 1000) or 0
offset = now - serverTime
offset = offset - math.max(math.min(offset, fade), -fade)
redis.call('SET', KEYS[2], cmsgpack.pack(offset, now), 'PX', 10000)

redis.call('ZADD', KEYS[1], 'NX', whole(-now), '')
local instance = nextText()
redis.call('ZADD', KEYS[1], whole(now), instance)
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, whole(now - 5e6))
redis.call('PEXPIRE', KEYS[1], 10000)

-- KEYS[3] names one of the live instances, which marks this data: a copy that goes its own way comes to name another.
local marker = redis.call('GET', KEYS[3])
if not marker or not redis.call('ZSCORE', KEYS[1], marker) then marker = instance end
redis.call('SET', KEYS[3], marker, 'PX', 10000)
local mark = tonumber(string.sub(redis.sha1hex(marker), 1, 7), 16)

return {redis.call('ZCARD', KEYS[1]) - 1, -redis.call('ZSCORE', KEYS[1], ''), now, offset, mark}
