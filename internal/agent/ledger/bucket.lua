-- Gives out slots one gap apart, up to span ahead. debt is how far ahead the
-- next free one is. Each slot is usable until its own instant and no later, so
-- slots in hand are never spent on top of a bucket that has refilled.
local leaky = variant
local serial, debt, oldGap = count[4] or 0, math.max((count[5] or 0) - elapsed, 0), count[6] or gap

-- Only the last slots given can come back: any others would be given twice.
debt = math.max(debt + (corrections[serial] or 0) * oldGap, 0)
-- Spare slots may lie ahead of the next free one. Those that were skipped for them are in the debt, but nobody has spent them.
local skipped = math.min(count[7] or 0, debt)
if oldGap ~= gap then debt, skipped = debt - skipped, 0 end
local deepest = amended and math.huge or span + gap
if oldGap ~= gap or not leaky then
  debt = math.min(debt / oldGap * gap, deepest)
end

-- What is left at now of the debt that spendings ran up.
local function debtOf(spendings)
  local paidAt = 0
  for _, spent in ipairs(spendings) do paidAt = math.max(paidAt, spent.at) + spent.permits * gap end
  return math.max(paidAt - now, 0)
end
for _, spent in ipairs(returned) do debt = math.max(debt - spent.permits * gap, 0) end
local missedDebt, ownDebt = debtOf(missed), debtOf(own)
local function raised(from)
  return math.max(from, leastDebt, math.min(math.max(from + missedDebt, ownDebt), deepest))
end
local spentDebt = raised(math.max(debt - skipped, 0))
debt = raised(debt)
skipped = debt - spentDebt

local function room(from)
  return math.max(math.floor((span + 1 - from) / gap + 1e-6) + 1, 0)
end

local function take(permits, from)
  serial = serial + 1
  grant(permits, 0, from, serial)
  debt, skipped = from + permits * gap, skipped + from - debt
end

-- A queued request needs only its turn's start within reach.
local toStart = leaky and 1 or least
if need > 0 and room(debt) >= toStart then
  take(math.min(need, room(debt) + least - toStart), debt)
end
local from = math.max(debt, lead)
if spareOf(room(from)) > 0 then take(spareOf(room(from)), from) end

local retry = 0
if room(debt) < toStart then retry = debt + (toStart - 1) * gap - span end
local reset = leaky and debt or debt - skipped
return finish({0, 0, 0, serial, debt, gap, skipped}, room(debt), retry, retry, reset)
