-- For wrk: sends the requests of a file in turn. Each line is METHOD PATH BODY.
-- A body's {n} is replaced by a number that is new each time, so that no write is a repeat.
local requests, sent, run = {}, 0, os.time()

function init(args)
  for line in io.lines(args[1]) do
    local method, path, body = line:match("^(%S+) (%S+) ?(.*)$")
    requests[#requests + 1] = body == "" and wrk.format(method, path, nil, method == "POST" and "" or nil)
      or { method, path, body }
  end
end

function request()
  sent = sent + 1
  local next = requests[sent % #requests + 1]
  if type(next) == "string" then return next end
  return wrk.format(next[1], next[2], nil, (next[3]:gsub("{n}", run .. "-" .. sent)))
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("\n%f %f %d\n", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000,
    errors.status + errors.connect + errors.read + errors.write))
end
