-- Renews the leases that a process holds, then claims items that are due.
--
-- ARGV: the length of a lease, how many items to claim, a token for them, the strikes that make an
-- item a suspect, how many suspects to claim, then item and token of each lease to renew.
-- Replies {lost, summoned, claimed with their strikes, ms to the next}.

local due, leases, summoned, strikes = unpack(KEYS)
local clock = redis.call("TIME")
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local ends = now + ARGV[1]
local suspect_at, suspects = tonumber(ARGV[4]), tonumber(ARGV[5])
local lost, news, claimed = {}, {}, {}

for i = 6, #ARGV, 2 do
  if redis.call("HGET", leases, ARGV[i]) ~= ARGV[i + 1] then
    table.insert(lost, ARGV[i])
  else
    redis.call("ZADD", due, ends, ARGV[i])
    if redis.call("SISMEMBER", summoned, ARGV[i]) == 1 then
      table.insert(news, ARGV[i])
    end
  end
end

if ARGV[2] ~= "0" then
  for _, item in ipairs(redis.call("ZRANGEBYSCORE", due, "-inf", now, "LIMIT", 0, ARGV[2])) do
    local abandoned = redis.call("HEXISTS", leases, item) == 1
    local suspect = abandoned and (redis.call("HGET", strikes, item) or 0) + 1 >= suspect_at
    if suspect and suspects == 0 then
      redis.call("ZADD", due, now + 1000, item)
    else
      suspects = suspects - (suspect and 1 or 0)
      redis.call("HSET", leases, item, ARGV[3])
      redis.call("ZADD", due, ends, item)
      table.insert(claimed, { item, abandoned and redis.call("HINCRBY", strikes, item, 1) or 0 })
    end
  end
end

local first = redis.call("ZRANGE", due, 0, 0, "WITHSCORES")[2]
return { lost, news, claimed, first and first - now or ARGV[1] + 0 }
