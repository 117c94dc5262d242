package faults

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/faults/check"
)

// echo sends a task lines for long enough that faults strike its stream.
func (r *run) echo(ctx context.Context, name string) error {
	echo := check.Echo{Name: name}
	var pieces []io.Reader
	for i := range 40 {
		line := bytes.Repeat(fmt.Appendf(nil, "%s %d\n", name, i), 50)
		echo.Sent, pieces = append(echo.Sent, line...), append(pieces, delayed{bytes.NewReader(line)})
	}
	if err := os.Mkdir(filepath.Join(r.folders, name), 0o700); err != nil {
		return err
	}
	got, err := r.weftIn(ctx, name, io.MultiReader(pieces...), "run", "--name", name, "--stdin", "--timeout", "20m",
		"--memory", "33M", "--vcores", "0.1", "--", "sh", "-c", taskStart+"cat"+taskEnd, r.notes)
	if err != nil {
		return err
	}
	echo.App, _ = ids.ParseApp(appID.FindString(got.Stderr))                // it may have had no answer
	if echo.App == (ids.App{}) && strings.Contains(got.Stderr, shareFull) { // it was refused, so no application may have its name
		<-time.After(time.Second)
		return nil
	}
	echo.Withdrawn = notSubmitted(got, echo.App != ids.App{})
	echo.Got, echo.Status = []byte(got.Stdout), got.Status
	r.note(func(e *check.Evidence) { e.Echoes = append(e.Echoes, echo) })
	return nil
}

// delayed is input that comes slowly.
type delayed struct{ io.Reader }

func (d delayed) Read(p []byte) (int, error) {
	<-time.After(100 * time.Millisecond)
	return d.Reader.Read(p)
}
