//go:build docker

package docker

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestTheImagesBuildFromSource(t *testing.T) {
	cluster.Slow(t, "it compiles Weft once more, inside an image and with no cache")
	t.Parallel()
	c := newCheckout(t)
	c.sh(`go mod vendor
		mkdir -m 1777 base/tmp
		tar -c -C base . -C "$(go env GOROOT)" --exclude testdata --exclude '*_test.go' --transform 's,^\(VERSION\|go.env\|bin/go$\|lib\|pkg\|src\),go/&,S' VERSION go.env bin/go lib pkg src |
			docker import --change 'ENV PATH=/go/bin:/bin HOME=/tmp GOGC=400 GOFLAGS=-gcflags=all=-l' - toolchain:$IMAGE_TAG
		make images BASE_IMAGE=base:$IMAGE_TAG GO_IMAGE=toolchain:$IMAGE_TAG
		test ! -e bin/weft`)
	c.expect(`docker run --rm --pull never --network none weft:$IMAGE_TAG version | cut -c1-5`, "weft")
	// The small /tmp is where the temporary cluster is kept, as on a disk that is nearly full.
	c.expect(`docker run --rm --pull never --network none --tmpfs /tmp:size=100m weft-node:$IMAGE_TAG run --local -- id -un`, "weft")
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	t.Parallel()
	c := &checkout{t: t, dir: t.TempDir(), env: append(os.Environ(), "UNITS="+filepath.Join(cluster.Root(), "deploy/systemd"), "BINARY="+cluster.Weft(t))}
	// It warns, and still succeeds, of a key that it does not know, as DelegateSubgroup is before version 254.
	c.expect(`cp "$UNITS"/*.service . && sed -i "s|^ExecStart=weft|ExecStart=$BINARY|" *.service
		[ "$(systemd-analyze --version | awk 'NR == 1 {print $2}')" -ge 254 ] || sed -i /^DelegateSubgroup=/d *.service
		systemd-analyze verify ./weft-nats.service ./weft-nodemanager.service ./weft@scheduler.service 2>&1`, "")
	c.expect(`mkdir etc && systemd-sysusers --root "$PWD" "$UNITS/weft.sysusers" && cut -d: -f1 etc/passwd | sort`,
		c.sh(`sed -n 's/^User=//p' *.service | sort`))
}
