-- An exact limiter on a list of the last `limit` times. ARGV: now (ms), window (s), limit.
local key, limit = KEYS[1], tonumber(ARGV[3])
local oldest = redis.call('LINDEX', key, limit - 1)
if oldest and tonumber(oldest) > tonumber(ARGV[1]) - tonumber(ARGV[2]) * 1000 then
  return 0
end
redis.call('LPUSH', key, ARGV[1])
redis.call('LTRIM', key, 0, limit - 1)
redis.call('EXPIRE', key, ARGV[2])
return 1
