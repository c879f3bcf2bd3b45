# shellcheck shell=bash
# What the release checks share: a scratch folder, one server at a time on a free port, and the
# main job to run on it.
unset CARGO_TARGET_DIR SW_MODULE MAKEFLAGS REDISCLI_AUTH
server=$("$(dirname "$0")/server" redis-8.8)
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')

work=$(mktemp -d)
job=
touch "$work/log"
trap '[[ -z $job ]] || kill -KILL -- "-$job" || true; rm -rf "$work"' EXIT

cli() { "${server%server}cli" -p "$port" "$@"; }

fail() {
  tail "$work/log" >&2
  echo "failed: $*" >&2
  exit 1
}

# Sends a command. Its reply, with spaces for line breaks, must match the glob pattern $1.
expect() {
  local reply
  reply=$(cli "${@:2}" | paste --serial --delimiters ' ')
  # shellcheck disable=SC2053
  [[ $reply == $1 ]] || fail "${*:2}: expected '$1', got '$reply'"
}

# Sends a command until its reply matches the glob pattern $1. The server may still be compiling.
await() {
  local deadline=$((SECONDS + 1200))
  # shellcheck disable=SC2053
  until [[ $(cli "${@:2}" 2>/dev/null) == $1 ]]; do
    kill -0 "$job" 2>/dev/null || { job= && fail "the server exited"; }
    ((SECONDS < deadline)) || fail "${*:2} never gave '$1'"
    sleep 0.2
  done
}

# Runs a command that starts a server on $port.
start() {
  setsid "$@" >"$work/log" 2>&1 &
  job=$!
  await PONG PING
}

stop() {
  cli SHUTDOWN
  wait "$job" || { job= && fail "the server did not stop cleanly"; }
  job=
}

# Runs the main job on the server that the arguments start, which must have an AOF. The restart
# keeps only what the module replicated, so it checks every replicated write.
main_job() {
  start "$@"
  charge
  check_usage
  stop
  start "$@"
  check_usage
}

# Bytes above 127 are negative as x86-64's `char`, and positive as arm64's.
odd=$'\xff\xc3\xa9'

charge() {
  expect '1 1 1 0' -r 4 SW.ACQUIRE set 1h 3
  expect '1 1 1 0' -r 4 SW.ACQUIRE packed 1h 3 PACKED
  expect '1 1 1 0' -r 4 SWC.INCR hash 1h 3
  expect '1 1 1 0' -r 4 SWC.INCR packed-counter 1h 3 PACKED

  expect '1 1 0' -r 3 SW.MACQUIRE all:set 1h 5 AND all:hash 1h 2 BUCKETS 6 AND all:packed 1h 9 COST 2 PACKED

  # A repeat is free, and a refund removes a member.
  expect '1 1' -r 2 SW.ACQUIRE "$odd" 1h 3 ID "$odd"
  expect 1 SW.ACQUIRE "$odd" 1h 3 ID kept
  expect 1 SW.REFUND "$odd" "$odd" 1

  # A charge removes the field of a bucket that has aged out.
  expect 1 SWC.INCR aged 1h 3 AT 1700000000000
  expect 1 SWC.INCR aged 1h 3 AT 1700001800000
  expect 1 SWC.INCR aged 1h 3 AT 1700004000000

  # To count in a large sorted set, the module runs the server's own commands.
  cli -r 200 SW.ACQUIRE large 1h 1000 AT 1700000000000 >/dev/null
  cli -r 200 SW.ACQUIRE large 1h 1000 AT 1700001800000 >/dev/null
  # A large packed value replicates in parts.
  cli -r 2000 SW.ACQUIRE large-packed 1h 100000 COST 7 PACKED >/dev/null

  expect 'ERR *' SW.ACQUIRE set "$odd" 3
  expect 1 RPUSH list item
  expect 'WRONGTYPE *' SW.MACQUIRE all:set 1h 5 AND list 1h 5
  expect '*sw_panics:0*' INFO sw
}

check_usage() {
  expect zset TYPE set
  expect hash TYPE hash
  expect string TYPE packed
  expect 7 SW.AVAILABLE set 1h 10
  expect 7 SW.AVAILABLE packed 1h 10
  expect 7 SWC.AVAILABLE hash 1h 10
  expect 7 SWC.AVAILABLE packed-counter 1h 10
  expect 3 SW.AVAILABLE all:set 1h 5
  expect 0 SWC.AVAILABLE all:hash 1h 2 BUCKETS 6
  expect 5 SW.AVAILABLE all:packed 1h 9
  expect kept ZRANGE "$odd" 0 -1
  expect 1 SWC.AVAILABLE aged 1h 3 AT 1700004000000
  expect 800 SW.AVAILABLE large 1h 1000 AT 1700004000000
  expect 86000 SW.AVAILABLE large-packed 1h 100000
  expect '0 0 [1-9]*' SW.ACQUIRE set 1h 3 WITHINFO
  for key in set hash packed; do
    expect '[1-9][0-9][0-9][0-9]' TTL "$key"
  done
}
