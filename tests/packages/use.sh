#!/usr/bin/env bash
# Records a program, prints its tables and fetches the viewer's page, with nothing but bash and coreutils.
# Usage: use.sh TIMELOOM
set -euo pipefail

"$1" profile -f -o run sh -c 'sleep 0.1; ls / >/dev/null'
"$1" stats run.tloom
rm -f printed
mkfifo printed
"$1" view --no-open run.tloom >printed &
read -r url <printed
address=${url#http://}
host=${address%%/*}
exec 3<>"/dev/tcp/${host%:*}/${host#*:}"
printf 'GET /%s HTTP/1.0\r\nHost: %s\r\n\r\n' "${address#*/}" "$host" >&3
grep -aoE '^HTTP/1.. [0-9]+|<title>' <&3
kill $!
wait $! || true
echo "viewer ended"
