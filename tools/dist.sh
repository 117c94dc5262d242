#!/bin/sh
# Writes the files of a release to dist/. Run it with `make dist`, which gives it the flags of go build.
# Usage: PLATFORMS='OS/ARCH…' dist.sh [FLAG…]
set -eu
cd "$(dirname "$0")/.."
umask 022
export CGO_ENABLED=0 GOWORK=off

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT PIPE TERM
mkdir "$stage/dist" "$stage/completions" "$stage/units"

# The binary for this machine tells the version and writes the completions, whatever else is asked for.
host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
for platform in $host $PLATFORMS; do
	[ ! -e "$stage/$platform/weft" ] || continue
	echo "Building for $platform" >&2
	GOOS=${platform%/*} GOARCH=${platform#*/} go build -buildvcs=auto -ldflags='-s -w' "$@" -o "$stage/$platform/weft" ./services/weft
done
weft=$stage/$host/weft
"$weft" completion bash >"$stage/completions/weft.bash"
"$weft" completion zsh >"$stage/completions/_weft"
"$weft" completion fish >"$stage/completions/weft.fish"

version=$("$weft" version | cut -d ' ' -f 2)
if [ "$version" = '(devel)' ]; then
	echo 'The version is "devel", since Go finds one only in a git clone, and not in a linked worktree.' >&2
	version=devel debian=0.0.0~devel
else
	# For Debian, a hyphen starts a revision, and a tilde is what comes before a release.
	version=${version#v}
	debian=$(echo "$version" | sed 's/-/~/; s/-/./g')
fi

# systemd would prefer a weft in /usr/local/bin to the package's own.
for unit in deploy/systemd/*.service; do
	sed 's|^ExecStart=weft |ExecStart=/usr/bin/weft |' "$unit" >"$stage/units/${unit##*/}"
done

for platform in $PLATFORMS; do
	os=${platform%/*} arch=${platform#*/}
	cp -R "$stage/completions" "$stage/$platform/"
	if [ "$os" = linux ]; then
		cp -R deploy/systemd "$stage/$platform/"
		STAGE=$stage ARCH=$arch VERSION=$debian MAINTAINER=${MAINTAINER:-The Weft project} \
			bin/nfpm package --config deploy/debian/nfpm.yaml --target "$stage/dist/weft_${version}_$arch.deb" >/dev/null
	fi
	(cd "$stage/$platform" && tar --owner=0 --group=0 --numeric-owner -czf "$stage/dist/weft_${version}_${os}_$arch.tar.gz" -- *)
done

(cd "$stage/dist" && sha256sum weft_* >checksums.txt)
rm -rf dist
mv "$stage/dist" dist
ls dist/*
