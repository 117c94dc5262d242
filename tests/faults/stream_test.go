package faults

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/faults/check"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// echo sends a task lines for long enough that faults strike its stream. Its time limit has the scheduler backfill it.
func (r *run) echo(ctx context.Context, name string) error {
	echo := check.Echo{Name: name}
	var pieces []io.Reader
	for i := range 40 {
		line := bytes.Repeat(fmt.Appendf(nil, "%s %d\n", name, i), 50)
		echo.Sent, pieces = append(echo.Sent, line...), append(pieces, delayed{bytes.NewReader(line)})
	}
	cmd := exec.CommandContext(ctx, r.weft, "--config", r.UserConfig(owner), "run", "--name", name, "--stdin", "--timeout", "20m",
		"--memory", "33M", "--vcores", "0.1", "--", "sh", "-c", taskStart+"cat"+taskEnd, r.notes)
	var stdout bytes.Buffer
	var stderr strings.Builder
	cmd.Env, cmd.SysProcAttr = []string{"TMPDIR=" + r.folders}, cluster.DiesWithParent()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = io.MultiReader(pieces...), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	} else if err != nil {
		r.t.Logf("weft run of %s: %s", name, &stderr)
	}
	echo.App, _ = ids.ParseApp(appID.FindString(stderr.String())) // it may have had no answer
	if echo.App == (ids.App{}) && strings.Contains(stderr.String(), shareFull) {
		<-time.After(time.Second)
		return nil
	}
	echo.Withdrawn = strings.Contains(stderr.String(), "withdrawing the submission") || echo.App == ids.App{} && strings.Contains(stderr.String(), "check that the")
	echo.Got, echo.Status = stdout.Bytes(), cmd.ProcessState.ExitCode()
	r.note(func(e *check.Evidence) { e.Echoes = append(e.Echoes, echo) })
	return nil
}

// delayed is input that comes slowly.
type delayed struct{ io.Reader }

func (d delayed) Read(p []byte) (int, error) {
	<-time.After(100 * time.Millisecond)
	return d.Reader.Read(p)
}
