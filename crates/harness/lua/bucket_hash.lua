-- A counter of 60 buckets, each named by its last millisecond. ARGV: now (ms), window (s), limit.
local key, now, window = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2]) * 1000
local buckets, horizon, used, expired = redis.call('HGETALL', key), now - window, 0, {}
for i = 1, #buckets, 2 do
  if tonumber(buckets[i]) > horizon then
    used = used + tonumber(buckets[i + 1])
  else
    expired[#expired + 1] = buckets[i]
  end
end
if #expired > 0 then
  redis.call('HDEL', key, unpack(expired))
end
if used >= tonumber(ARGV[3]) then
  return 0
end
local width = math.ceil(window / 60)
redis.call('HINCRBY', key, now - now % width + width - 1, 1)
redis.call('PEXPIRE', key, window + width)
return 1
