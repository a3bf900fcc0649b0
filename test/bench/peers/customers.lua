-- For wrk: asks /auth or /check about users who have tokens, and hands each ticket back. Argument: a file of tokens.
local prepared, turn, tickets = {}, 0, {}

function init(args)
  for token in io.lines(args[1]) do
    local user = #prepared + 1
    local id, address = "u" .. user, ("198.18.%d.%d"):format(math.floor(user / 250), user % 250)
    if wrk.path == "/check" then
      local body = '{"resource":"api","ip":"%s","headers":{"X-User-Id":"%s","Authorization":"Bearer %s"}}'
      prepared[user] = wrk.format("POST", nil, {}, body:format(address, id, token))
    else
      prepared[user] = wrk.format("GET", nil, {
        Authorization = "Bearer " .. token, ["X-User-Id"] = id, ["X-Forwarded-For"] = address, ["X-Forwarded-Uri"] = "/api/item",
      })
    end
  end
  if wrk.path ~= "/check" then response = nil end
end

function request()
  local ticket = table.remove(tickets)
  if ticket then return wrk.format("POST", "/done", {}, '{"ticket":"' .. ticket .. '"}') end
  turn = turn % #prepared + 1
  return prepared[turn]
end

function response(status, headers, body)
  assert(not body:find('"allowed":false'), body)
  tickets[#tickets + 1] = body:match('"ticket":"(%w+)"')
end

{{template "totals"}}
