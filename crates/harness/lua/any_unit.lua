-- The ways that scripts keep an exact log of one minute, with scores in any unit.
-- ARGV: the present, the last score that has left, limit, a unique member, and one of:
--   check: adds the member if there is room
--   add:   adds it before it counts, so that a denial counts too
--   undo:  the same, but takes it out again after a denial
local key, limit, member, order = KEYS[1], tonumber(ARGV[3]), ARGV[4], ARGV[5]
redis.call('ZREMRANGEBYSCORE', key, '-inf', ARGV[2])
if order == 'check' and redis.call('ZCARD', key) >= limit then
  return 0
end
redis.call('ZADD', key, ARGV[1], member)
redis.call('EXPIRE', key, 60)
if redis.call('ZCARD', key) <= limit then
  return 1
end
if order == 'undo' then
  redis.call('ZREM', key, member)
end
return 0
