//go:build docker

package docker

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/terminal"
)

func TestStreamsReachIntoAnImage(t *testing.T) {
	t.Parallel()
	c, weft := withImages(t)
	c.expect(`seq 100000 | weft run --stdin --image $IMAGE -- cat | cmp - <(seq 100000)`, "")

	app := c.startInImage(`echo page > index.html; echo mine > /tmp/f; id -u > uid; httpd -p 127.0.0.1:$WEFT_PORT; echo up; sleep 600`, "--port", "--env", "A=b")
	c.expect(`weft exec `+app+` -- sh -c 'test ! -e /usr && test $(id -u) = $(cat uid) && echo $A $(cat /tmp/f)'`, "b mine")
	c.expect(`seq 100000 | weft exec `+app+` -- cat | cmp - <(seq 100000)`, "")
	c.expect(`weft exec `+app+` -- sh -c 'echo why >&2; exit 7' 2>&1 >/dev/null || echo $?`, "why\n7")
	c.expect(`read -r address < <(echo $BASHPID > pid; exec weft forward `+app+` 2>/dev/null); busybox wget -Y off -qO- http://$address/; kill $(cat pid)`, "page")

	for _, args := range [][]string{{"shell", "--image", "base:" + c.name}, {"exec", app, "--", "sh"}} {
		s := terminal.Start(t, weft.Command(args...))
		s.Await("$ ")
		s.Type(`echo $TERM; until [ "$(stty size)" = "50 132" ]; do sleep 0.1; done; echo a$((1+1))` + "\r")
		s.Await("vt100")
		s.Resize(50, 132)
		s.Await("a2")
		s.Await("$ ")
		s.Type("stty raw -echo; echo b$((1+1)); head -c 2 | od -An -tx1; exit 9\r")
		s.Await("b2")
		s.Type("\x10\x11") // Docker's own keys for leaving a container
		s.Await("10 11")
		s.AwaitExit(9)
	}
	c.sh(`weft app kill ` + app)
	c.expect(leftOver, "")
}
