// Package bridge joins a node's end of a stream to what is in a container: the terminal or the pipes of a process, or a
// port. It starts no process.
package bridge

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/internal/stream"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
)

// lastBytes is far more than a pipe or a terminal holds. It bounds the last copy against a writer that goes on.
const lastBytes = 4 << 20

// Wires are the terminal, or the three pipes, of one process.
type Wires struct {
	// Child is the process's ends. Whoever starts it closes them.
	Child proc.Stdio

	// Resize may be replaced before [Wires.Copy], if the terminal is somebody else's.
	Resize func(*weftv1.TerminalSize)

	input   *os.File
	outputs []*os.File // standard output and, with no terminal, standard error
	copied  chan struct{}
}

// NewPipes returns wires that the caller must close.
func NewPipes() (*Wires, error) {
	var ends []*os.File
	for range 3 {
		reader, writer, err := os.Pipe()
		if err != nil {
			closeAll(ends)
			return nil, fmt.Errorf("make its pipes: %w", err)
		}
		ends = append(ends, reader, writer)
	}
	return &Wires{
		Child: proc.Stdio{In: ends[0], Out: ends[3], Err: ends[5]}, Resize: func(*weftv1.TerminalSize) {},
		input: ends[1], outputs: []*os.File{ends[2], ends[4]},
	}, nil
}

// NewTerminal returns wires that the caller must close.
func NewTerminal(size *weftv1.TerminalSize) (*Wires, error) {
	blocking, child, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("make its terminal: %w", err)
	}
	defer blocking.Close()
	var fd int
	if err = child.Chmod(0o600); err == nil { // it gets the account's group, which others may be in
		fd, err = unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("make its terminal: %w", err), child.Close())
	}
	// Only a file that the runtime polls can be closed, or given a deadline, while it is being read.
	_ = unix.SetNonblock(fd, true) // it fails only for a bad descriptor
	master := os.NewFile(uintptr(fd), "terminal")
	useUTF8(int(child.Fd()))
	w := &Wires{Child: proc.Stdio{In: child, Out: child, Err: child, Terminal: true}, input: master, outputs: []*os.File{master}}
	w.Resize = func(size *weftv1.TerminalSize) {
		control(master, func(fd int) {
			_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size.GetRows()), Col: uint16(size.GetColumns())}) // it may have hung up
		})
	}
	w.Resize(size)
	return w, nil
}

// useUTF8 makes the erase key take back a whole character.
func useUTF8(terminal int) {
	if modes, err := unix.IoctlGetTermios(terminal, getModes); err == nil {
		modes.Iflag |= unix.IUTF8
		_ = unix.IoctlSetTermios(terminal, setModes, modes) // it works without
	}
}

// control does nothing with a file that is closed.
func control(file *os.File, f func(fd int)) {
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { f(int(fd)) })
	}
}

// Copy starts to copy both ways. If the stream fails, output is dropped, and the input stays open, since its end
// would pass for the end of the data.
func (w *Wires) Copy(end *stream.End) {
	w.copied = make(chan struct{})
	go w.copyInput(end)
	var copying sync.WaitGroup
	for i, from := range w.outputs {
		copying.Go(func() {
			copyOutput(from, func(data []byte) {
				item := &weftv1.StreamItem{Kind: &weftv1.StreamItem_Data{Data: slices.Clone(data)}}
				if i > 0 {
					item.Kind = &weftv1.StreamItem_Stderr{Stderr: item.GetData()}
				}
				_ = end.Send(item) // the caller watches the stream
			})
		})
	}
	go func() {
		copying.Wait()
		close(w.copied)
	}()
}

func (w *Wires) copyInput(end *stream.End) {
	for {
		item, err := end.Receive()
		switch {
		case err != nil:
			return
		case item.GetResize() != nil:
			w.Resize(item.GetResize())
		case item.GetEof() && !w.Child.Terminal:
			_ = w.input.Close()
		case len(item.GetData()) > 0:
			_, _ = w.input.Write(item.GetData()) // a process need not read all its input
		}
	}
}

// copyOutput reads until no process has the other end, or, once the file's deadline has passed, until nothing is left in it.
func copyOutput(from *os.File, send func([]byte)) {
	buffer := make([]byte, stream.MaxData)
	for {
		n, err := from.Read(buffer)
		if n > 0 {
			send(buffer[:n])
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		} else if err != nil {
			return
		}
	}
	for left := lastBytes; left > 0; {
		var n int
		control(from, func(fd int) { n, _ = syscall.Read(fd, buffer) }) // which never waits, so no signal interrupts it
		if n <= 0 {
			return
		}
		send(buffer[:n])
		left -= n
	}
}

// Copied is closed when all output has been given to the stream. It is nil before [Wires.Copy].
func (w *Wires) Copied() <-chan struct{} { return w.copied }

// Drain has the copy end with what has been written by now, whoever may still write.
func (w *Wires) Drain() {
	for _, output := range w.outputs {
		_ = output.SetReadDeadline(time.Now()) // it fails only once it is closed
	}
}

// Close hangs a terminal up, and breaks pipes. It may be repeated.
func (w *Wires) Close() { closeAll(append([]*os.File{w.input}, w.outputs...)) }

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // a terminal is there twice
	}
}
