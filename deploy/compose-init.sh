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

# With compose.yarn.yaml, which may be added to a cluster that exists.
if [ -n "${WEFT_YARN_HOST:-}" ]; then
	if [ ! -e /share/hadoop-conf/yarn-site.xml ]; then
		[ -e credentials/users/etl.creds ] || weft creds add user etl --dir . >/dev/null
		# Only a new cluster gets a hadoop-conf, which holds nothing of that cluster but the gateway's address.
		weft init --dir /tmp/new --admin admin --nodes node0 --yarn --yarn-host "$WEFT_YARN_HOST" --yarn-networks "$WEFT_YARN_NETWORKS" --yarn-users etl >/dev/null
		cp /tmp/new/hadoop-conf/* /share/hadoop-conf/
		chmod a+r /share/hadoop-conf/*
		rm -r /tmp/new
	fi
	mkdir -p /share/yarn/services /share/yarn/users
	cp -r credentials/services/yarn /share/yarn/services/
	if [ -e credentials/users/etl.creds ]; then # unless it is revoked
		cp credentials/users/etl.creds /share/yarn/users/
	fi
fi

# The admin's own file has the host's ports, which lead nowhere inside a container.
{
	grep -E '^(url|ca):' cluster.yaml
	echo 'creds: credentials/users/admin.creds'
} >admin.yaml
