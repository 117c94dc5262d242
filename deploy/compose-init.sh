#!/bin/sh
# Runs before the rest of a Compose cluster, in its folder, with flags for `weft init`. It makes the keys at
# the first start. The servers' and the services' own are on their volumes already; this hands out the rest.
set -eu
umask 077

weft init --if-missing --dir . --listen 0.0.0.0 --web-hosts 127.0.0.1,localhost --admin admin --nodes node0,node1 "$@" >/dev/null

cp cluster.yaml ca.pem /share/settings/
for node in node0 node1; do
	if [ -e "machines/$node.yaml" ]; then # unless it is revoked
		cp "machines/$node.yaml" "/share/$node/node.yaml"
	fi
done

# The admin's own file has the host's ports, which lead nowhere inside a container.
{
	grep -E '^(url|ca):' cluster.yaml
	echo 'creds: credentials/users/admin.creds'
} >admin.yaml
