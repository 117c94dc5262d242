package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/weftrm/weft/shared/status"
)

// programError says why a program was not found or could not be run.
type programError struct {
	status  status.Exit
	message string
}

func (e *programError) Error() string { return e.message }

// StatusOf returns the exit status of a container that could not be started.
func StatusOf(err error) status.Exit {
	if program, ok := errors.AsType[*programError](err); ok {
		return program.status
	}
	return status.ExitNotPrepared
}

// Find looks a name up as a shell in dir would. exec.LookPath would use the manager's own PATH and folder.
func Find(name, searchPath, dir string) (string, error) {
	// A failed chdir and a failed exec give the same errors, so the folder is checked apart.
	if _, err := os.Stat(dir + "/."); err != nil {
		return "", fmt.Errorf("cannot run in the folder %q: %w", dir, errors.Unwrap(err))
	}
	// Paths are not cleaned, which would change the meaning of ".." after a symbolic link.
	resolve := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return dir + "/" + path
	}
	if strings.Contains(name, "/") {
		if _, err := os.Stat(resolve(name)); errors.Is(err, fs.ErrNotExist) {
			return "", &programError{status.ExitNotFound, fmt.Sprintf("the program %.1000q does not exist on this node", name)}
		}
		return name, nil
	}
	denied := ""
	for _, entry := range filepath.SplitList(searchPath) {
		path := resolve(entry) + "/" + name
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		if unix.Faccessat(unix.AT_FDCWD, path, unix.X_OK, unix.AT_EACCESS) == nil {
			return path, nil
		}
		denied = path
	}
	if denied != "" {
		return "", execError(denied, syscall.EACCES)
	}
	shown := searchPath
	if shown != os.Getenv("PATH") { // every user can read diagnostics, and a launch's variables are its user's alone
		shown = "as its launch sets it"
	}
	return "", &programError{status.ExitNotFound, fmt.Sprintf(
		"the program %.1000q is not in the container's PATH (%s); one in the working folder needs a leading ./", name, shown)}
}

// CheckVisible refuses a program that [Find] has found in a folder of the machine's that the container will not see.
func (c Command) CheckVisible() error {
	path := c.Path
	if !filepath.IsAbs(path) {
		path = c.Dir + "/" + path
	}
	if c.Mounts == nil || !c.Mounts.Hides(path) {
		return nil
	}
	return &programError{status.ExitNotFound, fmt.Sprintf("the program %.1000q is in the node's /tmp or /dev/shm, and each container has its own; "+
		"send it with --file, name its folder with --cwd, or have an admin list that in node.shared_dirs", path)}
}

// execError explains why a program that exists did not start.
func execError(program string, err error) error {
	hint := ""
	switch {
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM), errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return fmt.Errorf("the node cannot start another process: %w", err)
	case errors.Is(err, syscall.ENOENT):
		hint = "; its interpreter is missing, or its #! line ends in a carriage return"
	case errors.Is(err, syscall.ENOEXEC):
		hint = "; a script needs a #! line, and a binary must be built for this machine"
	case errors.Is(err, syscall.EACCES):
		hint = "; it must be a file that the container's account has permission to execute"
	}
	return &programError{status.ExitNotExecutable, fmt.Sprintf("cannot run %.1000q: %v%s", program, err, hint)}
}
