-- For wrk. Arguments: bytes of body, whether to reconnect for each request, mean pause in ms, a file of tokens or "".
local prepared, turn = {}, 0

function init(args)
  local size, pause = tonumber(args[1]), tonumber(args[3])
  local users = size > 0 and 1000 or 10000 -- each request holds a copy of the body
  local nextToken = args[4] ~= "" and io.lines(args[4])
  for user = 1, users do
    prepared[user] = wrk.format(size > 0 and "POST" or "GET", nil, {
      Host = "shop.test",
      Accept = "*/*",
      Authorization = nextToken and "Bearer " .. nextToken() or nil,
      Connection = args[2] == "true" and "close" or nil,
      ["User-Agent"] = "wrk",
      ["X-User-Id"] = "u" .. user,
      ["X-Forwarded-For"] = ("198.18.%d.%d"):format(math.floor(user / 250), user % 250),
    }, size > 0 and ("x"):rep(size) or nil)
  end
  if pause > 0 then
    delay = function() return math.random(0, 2 * pause) end
  end
end

function request()
  turn = turn % #prepared + 1
  return prepared[turn]
end

{{block "totals" .}}
function done(summary, latency)
  local failed = summary.errors
  print("totals:", summary.requests, failed.status, failed.connect + failed.read + failed.write + failed.timeout, latency:percentile(99))
end
{{end}}
