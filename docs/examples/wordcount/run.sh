#!/bin/sh
# Counts words on a temporary cluster, and prints the result and the application's history.
# Usage: run.sh WEFT [FOLDER]     FOLDER is the Go toolchain's sources by default.
set -eu

weft=${1:?usage: run.sh WEFT [FOLDER]}
input=$(cd "${2:-$(go env GOROOT)/src}" && pwd)
here=$(dirname "$0")
tmp=$(mktemp -d)
cluster=

cleanup() {
	if [ -n "$cluster" ] && kill "$cluster" 2>/dev/null; then
		wait "$cluster" || true
	fi
	rm -rf "$tmp"
}
trap cleanup EXIT
trap 'exit 1' HUP INT PIPE TERM

CGO_ENABLED=0 go build -C "$here" -o "$tmp/wordcount" .

# The application file, with our own folders. YAML takes the line after |- as it is.
sed '/^    INPUT:/d; /^    WORK:/d' "$here/wordcount.yaml" >"$tmp/wordcount.yaml"
printf '    %s: |-\n      %s\n' INPUT "$input" WORK "$tmp/work" >>"$tmp/wordcount.yaml"

"$weft" dev --dir "$tmp/cluster" --port 0 --nodes 2 --memory 3G --vcores 2.5 >"$tmp/dev.log" 2>&1 &
cluster=$!
export WEFT_CONFIG="$tmp/cluster/client.yaml"
until [ -f "$WEFT_CONFIG" ]; do
	if ! kill -0 "$cluster" 2>/dev/null; then
		cat "$tmp/dev.log" >&2
		exit 1
	fi
	sleep 0.1
done

echo "Counting the words in $input" >&2
app=$("$weft" submit "$tmp/wordcount.yaml")
"$weft" logs --follow "$app"
echo
"$weft" history show "$app"
"$weft" app wait "$app" >/dev/null
