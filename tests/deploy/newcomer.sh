#!/usr/bin/env bash
# Gives the README's two commands in a fresh clone, and says how long each took. Then it follows the README's tour. It
# has only what a bare Debian has.
set -euo pipefail
cd ~/weft

# serve [FLAG...]      Sets `server`, `port` and `admin_port`.
serve() {
  rm -f ~/run.log
  scripts/run --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 "$@" 2> >(tee ~/run.log >&2) &
  server=$!
  until port=$(grep -soP 'msg=serving .* listen=127.0.0.1:\K\d+' ~/run.log); do
    kill -0 "$server"
    sleep 0.2
  done
  admin_port=$(grep -oP 'msg=serving .* admin_listen=127.0.0.1:\K\d+' ~/run.log)
}

stop() {
  kill "$server"
  wait "$server"
}

SECONDS=0
serve
exec {connection}<>"/dev/tcp/127.0.0.1/$port"
printf 'GET /plaintext HTTP/1.0\r\n\r\n' >&"$connection"
grep -q 'Hello, World!' <&"$connection"
echo "scripts/run answered after $SECONDS s"
stop

SECONDS=0
scripts/test >&2
echo "scripts/test passed after $SECONDS s"

# The tour's commands are run as they are written, but on this server's ports.
serve --procs 1
# shellcheck disable=SC2016
sed -n '/^\*\*1\. /,/^## /{/^```sh/,/^```$/{/^```/!p}}' README.md |
  sed -E "s/:8080\b/:$port/; s/:8081\b/:$admin_port/" >~/tour.sh
bash ~/tour.sh | tee ~/tour.log >&2
stop
for expected in '"finished":100000' '^HTTP/1.1 502' '^weft_http_client_cancellations_total' '^Requests/sec' \
  '^weft_http_cpu_seconds_total.*/demo/cpu"} [45]\.' '^weft_tenant.*quiet' ORPHANED \
  '^{"elapsed_ms":1....}'; do
  grep -q "$expected" ~/tour.log || {
    echo "the tour printed nothing that matches $expected" >&2
    exit 1
  }
done
echo "the tour gave its answers"
