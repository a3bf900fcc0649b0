-- Adds bans to the list in KEYS[1], and returns those after a score, each followed by its own.
-- A score is the time of posting in microseconds, and above all before it.
local after, keep, most, page = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local function whole(n) return string.format('%d', n) end

if #ARGV > 4 then
  local time = redis.call('TIME')
  local newest = redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2]
  local score = math.max(time[1] * 1e6 + time[2], tonumber(newest) or 0)
  redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, whole(score - keep * 1000))
  for i = 5, #ARGV do redis.call('ZADD', KEYS[1], 'NX', whole(score + i), ARGV[i]) end
  redis.call('ZREMRANGEBYRANK', KEYS[1], 0, whole(-most - 1))
  redis.call('PEXPIRE', KEYS[1], whole(keep))
end
return redis.call('ZRANGEBYSCORE', KEYS[1], '(' .. after, '+inf', 'WITHSCORES', 'LIMIT', 0, page)
