package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
)

// UntilHangUp is [UntilStopSignal] for a command that has a stream to close and a terminal to restore. So SIGQUIT ends it
// in the same way, and a closed pipe is a failed write.
func UntilHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) {
		return Interruptible(ctx, syscall.SIGQUIT)
	}
	return Interruptible(ctx, syscall.SIGQUIT, syscall.SIGHUP)
}

// Console is this command's standard input and output, as a process in a container is to have them.
type Console struct{ terminal, inputIsData bool }

// NewConsole gives the process a terminal if both input and output are one here, unless its input is data that it must get.
func NewConsole(inputIsData bool) Console {
	return Console{!inputIsData && term.IsTerminal(syscall.Stdin) && term.IsTerminal(syscall.Stdout), inputIsData}
}

// Process describes the process.
func (c Console) Process() client.Process {
	p := client.Process{Stderr: os.Stderr}
	if c.terminal {
		p.Terminal = new(windowSize())
	}
	if kind := os.Getenv("TERM"); c.terminal && kind != "" {
		p.Env = map[string]string{"TERM": kind}
	}
	return p
}

func windowSize() client.TerminalSize {
	columns, rows, _ := term.GetSize(syscall.Stdout) // 0 is a terminal's own word for a size that is not known
	return client.TerminalSize{Rows: uint16(rows), Columns: uint16(columns)}
}

// Join copies both ways until the process has ended or ctx does. The terminal is then as it was. The caller closes the stream.
func (c Console) Join(ctx context.Context, stream *client.Stream) (exit status.Exit, diagnostics string, _ error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if c.terminal {
		before, err := term.MakeRaw(syscall.Stdin)
		if err != nil {
			return 0, "", fmt.Errorf("take over the terminal: %w", err)
		}
		defer term.Restore(syscall.Stdin, before) //nolint:errcheck // it fails only on one that has hung up
		go followWindow(ctx, stream)
	}
	// Nothing can interrupt a read of standard input, or a write to standard output, so neither is waited for.
	go func() {
		if err := c.sendInput(stream); err != nil {
			stop(fmt.Errorf("read standard input: %w", err))
		}
	}()
	type end struct {
		exit        status.Exit
		diagnostics string
		err         error
	}
	ended := make(chan end, 1)
	go func() {
		var e end
		if _, e.err = io.Copy(os.Stdout, stream); e.err == nil {
			e.exit, e.diagnostics, e.err = stream.Wait()
		}
		ended <- e
	}()
	select {
	case e := <-ended:
		return e.exit, e.diagnostics, e.err
	case <-ctx.Done():
		return 0, "", context.Cause(ctx)
	}
}

// sendInput fails only if standard input does. Whoever reads the stream learns of its failure.
func (c Console) sendInput(stream *client.Stream) error {
	for buffer := make([]byte, 64<<10); ; {
		n, err := os.Stdin.Read(buffer)
		if _, broken := stream.Write(buffer[:n]); broken != nil {
			return nil //nolint:nilerr // see above
		}
		if err == io.EOF || errors.Is(err, syscall.EBADF) && !c.inputIsData { // nohup leaves an input that is not open for reading
			_ = stream.CloseWrite()
			return nil
		} else if err != nil {
			return err
		}
	}
}

func followWindow(ctx context.Context, stream *client.Stream) {
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, syscall.SIGWINCH)
	defer signal.Stop(changed)
	for stream.Resize(windowSize()) == nil { // at first too, since it may have changed while the stream was opened
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
