#!lua flags=no-writes,allow-stale
-- A collector for redis_exporter's `-script` option, as the exporter drops `INFO` fields that it
-- does not know. It serves each pair returned here as a sample with one label:
--
--   sw_admitted:5                     redis_script_values{key="sw_admitted"} 5
--   sw_limit_api:admitted=3,denied=1  redis_script_values{key="sw_limit_api:admitted"} 3
--                                     redis_script_values{key="sw_limit_api:denied"} 1
--
-- The flags above let it run while writes are paused, and on a replica that has lost its primary.

local samples = {}

-- One value that is not a number would make the exporter drop other samples too.
local function add(key, value)
  if value:match("^%-?%d+%.?%d*$") then
    samples[#samples + 1] = key
    samples[#samples + 1] = value
  end
end

for name, value in redis.call("INFO", "sw"):gmatch("\n(sw_[^:\r]+):([^\r]*)") do
  add(name, value)
  for field, count in value:gmatch("([^,=]+)=([^,]*)") do
    add(name .. ":" .. field, count)
  end
end
return samples
