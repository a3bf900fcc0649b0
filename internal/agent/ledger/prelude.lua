-- Starts every script. Times are in microseconds, and arguments are read in order.
local read = 0
local function nextText()
  read = read + 1
  return ARGV[read]
end
local function nextNumber() return tonumber(nextText()) end

-- The ledger's clock is the server's plus an offset, which takes up the server's steps.
-- The instance says what time it expects, having measured since its last beat, or zero.
local serverTime, expected, offset = nextNumber(), nextNumber(), nextNumber()
if serverTime == 0 then -- only a test gives one
  local time = redis.call('TIME')
  serverTime = time[1] * 1e6 + time[2]
end

-- A call cannot come before it was sent, and one that is later than this has been given up.
local earliest, latest = -50e3, 400e3
local function hasStepped(time)
  return expected > 0 and (time < expected + earliest or time > expected + latest)
end
