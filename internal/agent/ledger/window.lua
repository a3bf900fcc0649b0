-- Keeps permits under stamps. A sliding window frees them a span after their
-- stamp, which is never before their use: spare ones are stamped at their last
-- moment, until a correction says when they were used or gives them back. A
-- fixed window stamps all with its start.
local fixed = variant
local opened = now - now % span
for i = 1, #edges - 1 do
  if edges[i] <= now and now < edges[i + 1] then opened, span = edges[i], edges[i + 1] - edges[i] end
end
local slice = math.max(math.floor(span / slices), 1)
local function stampAt(time)
  if fixed then return time - (time - opened) % span end
  return math.ceil(time / slice) * slice
end

local heldUntil, permits = count[4] or 0, corrections
local recount = false
for i = 6, #count, 2 do
  local stamp = count[i]
  -- A fixed window of a new length or time zone takes over what was counted within it. Of a sum
  -- that began before it, only the console can say how much that is.
  if fixed then
    local reachesIn = count[2] >= opened
    local isCut = reachesIn and pooled and stamp < opened
    recount = recount or isCut
    stamp = reachesIn and not isCut and opened or 0
  end
  permits[stamp] = (permits[stamp] or 0) + count[i + 1]
end
if recount then
  own = floor
  for _, spent in ipairs(unconfirmed) do own[#own + 1] = spent end
end

for _, spent in ipairs(missed) do
  permits[stampAt(spent.at)] = (permits[stampAt(spent.at)] or 0) + spent.permits
end

-- A permit is stamped at some time between its grant and its last moment, so the oldest that it can be is taken back.
local longestInHand = 300e3
for _, spent in ipairs(returned) do
  local from, left, later = stampAt(fixed and spent.at or spent.at - longestInHand), spent.permits, {}
  for stamp, n in pairs(permits) do
    local holdsIt = fixed and stamp == from or not fixed and stamp >= from and spent.at + span > now
    if n > 0 and holdsIt then later[#later + 1] = stamp end
  end
  table.sort(later)
  for _, stamp in ipairs(later) do
    local n = math.min(left, permits[stamp])
    permits[stamp], left = permits[stamp] - n, left - n
  end
end

-- The count holds at least what this instance alone has spent.
if #own > 0 then
  local lacking, newest = 0, stampAt(own[#own].at)
  for _, spent in ipairs(own) do
    if stampAt(spent.at) + span > now then lacking = lacking + spent.permits end
  end
  for stamp, n in pairs(permits) do
    if n > 0 and stamp + span > now then lacking = lacking - n end
  end
  if lacking > 0 then permits[newest] = (permits[newest] or 0) + lacking end
end

local stamps, free = {}, capacity
for stamp, n in pairs(permits) do
  if n > 0 and stamp + span > now then
    stamps[#stamps + 1], free = stamp, free - n
  else
    permits[stamp] = nil
  end
end
table.sort(stamps)

local taken = {}
local function take(n, from, to)
  local stamp = stampAt(now + to)
  grant(n, from, to, stamp)
  taken[stamp], free = (taken[stamp] or 0) + n, free - n
  if to > 0 then heldUntil = math.max(heldUntil, now + to) end
end

if need > 0 and free >= least then take(math.min(need, free), 0, 0) end

-- Permits that come free within the period are given out now, from then on, so
-- that none waits in here for an instance to ask.
local hold, soon, pool = 3 * period, 0, free
if fixed then hold = math.min(hold, opened + span - now - 1) end
while ample > 0 and not fixed and stamps[soon + 1] and stamps[soon + 1] + span <= now + period do
  soon = soon + 1
  pool = pool + permits[stamps[soon]]
end
local wanted, freed, freedAt = spareOf(pool), 0, 0
while wanted > 0 and hold > 0 do
  if free > 0 then
    local n = math.min(wanted, free)
    take(n, freedAt, hold)
    wanted = wanted - n
  else
    freed = freed + 1
    free, freedAt = free + permits[stamps[freed]], stamps[freed] + span - now
  end
end

local left = freed == 0 and math.max(free, 0) or 0
while free < least and stamps[freed + 1] do
  freed = freed + 1
  free, freedAt = free + permits[stamps[freed]], stamps[freed] + span - now
end
local retry = free < least and stampAt(now) + span - now or freedAt
local again = heldUntil > now and math.min(retry, heldUntil - now + period / 4) or retry

for stamp, n in pairs(taken) do permits[stamp] = (permits[stamp] or 0) + n end
local kept, reset = {0, 0, 0, heldUntil, span}, 0
for stamp, n in pairs(permits) do
  kept[#kept + 1] = stamp
  kept[#kept + 1] = n
  reset = math.max(reset, stamp + span - now)
end
return finish(kept, left, retry, again, reset)
