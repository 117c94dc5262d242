package interactive

import (
	"bytes"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/terminal"
	"github.com/weftrm/weft/tests/internal/testfile"
)

func TestStreamsSurviveRestartsOfAllBetweenTheirEnds(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Env: []string{"WEFT_NODE_ON_STOP=keep"}})
	shell := terminal.Start(t, c.Command("shell", "--", "sh", "-c", "stty -echo; echo up; while read -r line; do echo \"<$line>\"; done"))
	shell.Await("up\r\n")
	run, input := fed(t, c, "run", "--stdin", "--", "cat")

	// Bytes are on their way throughout.
	var sent []byte
	stop, stopped := make(chan struct{}), make(chan struct{})
	step := make(chan struct{}, 1)
	go func() {
		defer close(stopped)
		defer input.Close()
		for {
			select {
			case <-stop:
				return
			case <-step:
			}
			data := testfile.Random(6 << 20)
			n, _ := input.Write(data) // the run says if it has failed
			sent = append(sent, data[:n]...)
		}
	}()
	for i, name := range []string{cluster.ClientAPI, cluster.NATS, c.Nodes[0]} {
		step <- struct{}{}
		cluster.Repeat(t, "bytes to flow", func() bool { return len(run.SoFar().Stdout) > i*(6<<20) })
		c.Kill(name)
		shell.Type(name + "\r")
		c.Restart(name)
		if between := shell.Await("<" + name + ">\r\n"); between != "" {
			t.Errorf("after a restart of %s, the shell showed %q", name, between)
		}
	}
	close(stop)
	<-stopped
	if r := run.Result(); r.Status != 0 || !bytes.Equal([]byte(r.Stdout), sent) {
		t.Errorf("%d bytes gave back %d, and status %d\n%s", len(sent), len(r.Stdout), r.Status, r.Stderr)
	}

	// The new manager reaches the containers of the old one.
	expect.Printed(t, c.Run("exec", "1", "--", "echo", "inside"), "inside")

	// A shell can be left while nobody takes note of its end.
	c.Kill(cluster.Scheduler)
	shell.Type("\x04")
	shell.AwaitExit(0)
}
