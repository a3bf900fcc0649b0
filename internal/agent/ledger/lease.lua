-- Begins answer(packedAsk, stored), which bucket.lua or window.lua ends. It reads an ask (see limit.Ask) and the count
-- that it is about, if there is one. It calls no command: errands.lua does.
local now = serverTime + offset
-- A shard's clock may always be ahead of that of the shard with the beats, so there only a beat can tell.
local hasLeapt = hasJustLeapt or (not isSharded and expected > 0 and now > expected + leap)
if hasStepped(now) then now = expected end

local ask = cmsgpack.unpack(packedAsk)
local isBucket, variant, atLeast, amended, raise, pooled = unpack(ask, 1, 6)
local capacity, gap, need, least, spare, ample = unpack(ask, 7, 12)
local span, period, lead, leastDebt, memory, knownBorn = unpack(ask, 13, 18)
local reporter, sinceRestart = unpack(ask, 19, 20)
local itemsRead = 20
local function nextItem()
  itemsRead = itemsRead + 1
  return ask[itemsRead]
end
local edges = {}
for i = 1, nextItem() do edges[i] = nextItem() end

-- A count is: when it was born and last asked, the fading total of its grants, and then
-- what its algorithm keeps. After it come the instances that have told it what they spent before.
local count, reporters = {now, now, 0}, nil
if stored then count, reporters = cmsgpack.unpack(stored) end
if stored and count[1] < now - math.max(sinceRestart, 0) then stored, count, reporters = nil, {now, now, 0}, nil end
now = math.max(now, count[2])
local elapsed = now - count[2]
local total = count[3] * math.exp(-elapsed / memory)

-- After a leap of the server's clock, a young count may stand for one that has expired. It
-- gives nothing until the instances have told it what they spent, which takes them two seconds.
local isLong = math.max(span, gap) > 1e6
local isUnsure = hasLeapt and isLong and need > 0 and count[1] > now - 3e6
if isUnsure then need, spare = 0, 0 end

local function nextSpendings()
  local spendings = {}
  for i = 1, nextItem() do
    local age = nextItem()
    spendings[i] = {at = now - age, permits = nextItem()}
  end
  return spendings
end
local missed = nextSpendings()
local own = nextSpendings()
local seen = nextSpendings()
local returned = nextSpendings()
local floor = nextSpendings()
local unconfirmed = own

local function isYoungerThanOwn()
  if not stored or knownBorn ~= 0 then return knownBorn ~= count[1] end
  -- The margin allows for an instance's clock that runs faster than the ledger's.
  local newest = own[#own].at
  return newest + (now - newest) / 500 < count[1]
end
if #seen > 0 and knownBorn ~= count[1] then
  own, atLeast = seen, true
elseif #own > 0 and not (reporters and reporters[reporter]) and isYoungerThanOwn() then
  reporters = reporters or {}
  reporters[reporter], missed, returned = true, own, {}
end
if not atLeast then own = {} end
if #floor > 0 and not stored then
  for _, spent in ipairs(missed) do floor[#floor + 1] = spent end
  missed = floor
elseif #floor > 0 and raise then
  own = floor
end

local corrections = {}
while knownBorn == count[1] and itemsRead < #ask do
  local stamp = nextItem()
  corrections[stamp] = nextItem()
end

-- Spare permits are a small part of what is to be had, unless the limit is high.
local function spareOf(pool)
  return math.min(spare, pool, math.max(ample, math.floor(pool / 16)))
end

local reply = {count[1], now, 0, 0, 0, 0, 0}
local function grant(permits, from, to, stamp)
  local n = #reply
  reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4] = permits, from, to, stamp
  total = total + permits
end

-- The count outlives its use by two seconds, so an instance can tell a lost one from an idle one. A long one outlives a step too.
local function finish(kept, left, retry, again, reset)
  if isUnsure then left, retry, again = -1, 2e6, 1e6 end
  kept[1], kept[2], kept[3] = count[1], now, total
  local packed = reporters and cmsgpack.pack(kept, reporters) or cmsgpack.pack(kept)
  reply[3], reply[4], reply[5], reply[6], reply[7] = left, math.ceil(retry), math.ceil(again), reset, math.ceil(total)
  return {reply = reply, count = packed, lasts = string.format('%d', (reset + (isLong and leap or 0)) / 1000 + 2000)}
end
