-- For wrk, as users.lua. Argument: the path of the requests that /auth or /check is asked about.
local prepared, turn = {}, 0

function init(args)
  for user = 1, 10000 do
    local id, address = "u" .. user, ("198.18.%d.%d"):format(math.floor(user / 250), user % 250)
    local headers, body = {Host = "shop.test", Accept = "*/*", ["User-Agent"] = "wrk"}
    if wrk.path == "/check" then
      headers["Content-Type"] = "application/json"
      body = ('{"resource":"%s","ip":"%s","headers":{"X-User-Id":"%s"}}'):format(args[1]:match("%a+"), address, id)
    else
      headers["X-User-Id"], headers["X-Forwarded-For"] = id, address
      headers["X-Forwarded-Method"], headers["X-Forwarded-Host"], headers["X-Forwarded-Uri"] = "GET", "shop.test", args[1]
    end
    prepared[user] = wrk.format(body and "POST" or "GET", nil, headers, body)
  end
end

function request()
  turn = turn % #prepared + 1
  return prepared[turn]
end

{{template "totals"}}
