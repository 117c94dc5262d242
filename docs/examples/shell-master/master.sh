#!/bin/sh
# A whole master, in shell and the stock nats CLI. It runs N tasks, 3 by default.
# Usage: weft submit shell-master.yaml                              (nats must be on the nodes' PATH)
#        weft submit --unmanaged shell-master.yaml -- ./master.sh N (nats must be on yours)
set -eu
tasks=${1:-3}

# call OPERATION JSON sends a request until it is answered, and leaves the reply in $reply.
# nats reads NATS_URL, NATS_CREDS and NATS_CA by itself, but must be told the inbox prefix.
call() {
	while :; do
		reply=$(nats --no-context --inbox-prefix "$NATS_INBOX_PREFIX" --timeout 10s \
			request --raw --no-templates "weft.v1.am.$WEFT_ATTEMPT_ID.$1" "$2") || [ $? -lt 126 ] # 127: no nats
		if [ -z "$reply" ] || [ "$(values retry)" = true ]; then
			sleep 1 # the outcome is unknown, and every request is safe to repeat
		elif [ -n "$(values code)" ]; then
			echo "$1 was refused: $reply" >&2
			exit 1
		else
			return 0
		fi
	done
}

# values KEY prints each value that KEY has in $reply, one a line. It is good for numbers and plain words.
values() {
	printf '%s\n' "$reply" | tr -d ' ' | tr ',{}' '[\n*]' | sed -n "s/^\"$1\":\"*\([^\"]*\)\"*\$/\1/p"
}

call register '{}'
cursor=$(values cursor)

# Nothing is ever committed, so a later attempt simply hears every update again, and needs no checkpoint.
# Its ask has the same id as the first attempt's, and so changes nothing.
call allocate '{"manual_commit": true, "skip_updates": true, "asks": [{
	"id": 1, "count": '"$tasks"', "resources": {"memory_mib": 64, "vcores": 0.5},
	"launch": {"command": ["sh", "-c", "echo hello from task $WEFT_ASK_INDEX"]}}]}'

ended=0 verdict=SUCCEEDED
while [ "$ended" -lt "$tasks" ]; do
	call allocate '{"manual_commit": true, "cursor": "'"$cursor"'", "wait_ms": 5000}'
	cursor=$(values cursor)
	for status in $(values exit_status); do
		ended=$((ended + 1))
		[ "$status" = 0 ] || verdict=FAILED
	done
done

call finish '{"final_status": "'"$verdict"'"}'
