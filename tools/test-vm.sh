#!/bin/sh
# Runs tests/vm in a throwaway machine for each release of Debian. Run it with `make test-vm`.
# Usage: SUITES='SUITE…' RELEASE=COMMIT test-vm.sh [FLAG OF GO TEST…]
set -eu
cd "$(dirname "$0")/.."
if [ -z "${WEFT_SHARED:-}" ]; then
	echo 'Skipped, since WEFT_SHARED is not set. Its tools/with-vm boots the machines.' >&2
	exit
fi

# package SOURCE TO
package() {
	make -C "$1" dist PLATFORMS=linux/amd64 DISTFLAGS= -o bin/nfpm
	cp "$1"/dist/weft_*_amd64.deb "$2"
}

guest=$PWD/bin/vm released=$PWD/bin/release-$RELEASE
mkdir -p "$guest"
if [ ! -e "$released.deb" ]; then
	mkdir -p "$released/bin"
	git archive "$RELEASE" | tar -x -C "$released"
	cp bin/nfpm "$released/bin/"
	package "$released" "$released.deb"
	rm -rf "$released"
fi
cp "$released.deb" "$guest/release.deb"
package . "$guest/weft.deb"
cp docs/admin/deploy.md "$guest/"
GOOS=linux GOARCH=amd64 go test -c -tags vm -o "$guest/vm.test" ./tests/vm

for suite in $SUITES; do
	echo "== Debian $suite"
	WITH_VM_SUITE=$suite WITH_VM_PACKAGES=docker.io,apparmor,busybox-static \
		"$WEFT_SHARED/tools/with-vm" "$guest" ./vm.test -throwaway -test.v -test.timeout 28m "$@"
done
