package launcher

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// lingerTime is how long a process that the command left behind may keep the logs open.
const lingerTime = 5 * time.Second

// logs makes the container's output of what it writes under <LOG_DIR>.
type logs struct {
	dir    string
	stderr io.Writer
	held   map[string]*os.File // the end of each pipe that is written to, by name
	copies sync.WaitGroup
}

// forward makes pipes of the files stdout and stderr, and of MapReduce's own logs. So they are seen at once, are not
// lost when the container is killed, and take no disk.
func forward(dir string, stdout, stderr io.Writer) (*logs, error) {
	l := &logs{dir: dir, stderr: stderr, held: map[string]*os.File{}}
	for name, to := range map[string]io.Writer{"stdout": stdout, "stderr": stderr, "syslog": stderr, "syslog.shuffle": stderr} {
		path := filepath.Join(dir, name)
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			return nil, fmt.Errorf("make %s: %w", path, err)
		}
		held, err := os.OpenFile(path, os.O_RDWR, 0) // while it is open, the reader neither waits for a writer nor meets the end
		if err != nil {
			return nil, err
		}
		from, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		l.held[name] = held
		l.copies.Go(func() {
			defer from.Close()
			_, _ = io.Copy(to, from) // there is nowhere else to report it
		})
	}
	return l, nil
}

// finish waits for the pipes, and adds every other log to standard error.
func (l *logs) finish() {
	for _, held := range l.held {
		held.Close()
	}
	copied := make(chan struct{})
	go func() {
		l.copies.Wait()
		close(copied)
	}()
	select {
	case <-copied:
	case <-time.After(lingerTime):
	}
	dir := os.DirFS(l.dir)
	_ = fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			fmt.Fprintf(l.stderr, "==> %s <==\n", name)
			err = appendFile(l.stderr, dir, name)
		}
		if err != nil {
			fmt.Fprintln(l.stderr, "weft:", err)
		}
		return nil
	})
}

func appendFile(to io.Writer, dir fs.FS, name string) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}
