-- For wrk: posts each line of a file once, then prints [requests, seconds, failures].
local requests, sent = {}, 0

function init(args)
  for envelope in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", "/api/records", nil, envelope)
  end
end

function request()
  sent = sent + 1
  -- Running out must show as a failure, since a replay would be quicker than a new record.
  return requests[sent] or wrk.format("GET", "/out-of-envelopes")
end

function done(summary)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("[%d, %f, %d]", summary.requests, summary.duration / 1e6, failures))
end
