#!/usr/bin/env bash
# Gives the README's two commands in a fresh clone, and says how long each took. It has only what a bare Debian has.
set -euo pipefail
cd ~/weft

SECONDS=0
scripts/run --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 2> >(tee ~/run.log >&2) &
server=$!
until port=$(grep -soP 'msg=serving .* listen=127.0.0.1:\K\d+' ~/run.log); do
  kill -0 "$server"
  sleep 0.2
done
exec {connection}<>"/dev/tcp/127.0.0.1/$port"
printf 'GET /plaintext HTTP/1.0\r\n\r\n' >&"$connection"
grep -q 'Hello, World!' <&"$connection"
echo "scripts/run answered after $SECONDS s"
kill "$server"
wait "$server"

SECONDS=0
scripts/test >&2
echo "scripts/test passed after $SECONDS s"
