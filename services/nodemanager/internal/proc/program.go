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

// ProgramError says why a program was not found or could not be run.
type ProgramError struct {
	Status  status.Exit
	message string
}

func (e *ProgramError) Error() string { return e.message }

// findProgram looks a name up as a shell in dir would. exec.LookPath would use the manager's own
// PATH and folder.
func findProgram(name, searchPath, dir string) (string, error) {
	// Paths are not cleaned, which would change the meaning of ".." after a symbolic link.
	resolve := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return dir + "/" + path
	}
	if strings.Contains(name, "/") {
		if _, err := os.Stat(resolve(name)); errors.Is(err, fs.ErrNotExist) {
			return "", &ProgramError{status.ExitNotFound, fmt.Sprintf("the program %.1000q does not exist on this node", name)}
		}
		return name, nil
	}
	denied := ""
	for _, entry := range filepath.SplitList(searchPath) {
		path := resolve(entry) + "/" + name
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		if unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		denied = path
	}
	if denied != "" {
		return "", execError(denied, syscall.EACCES)
	}
	return "", &ProgramError{status.ExitNotFound, fmt.Sprintf(
		"the program %.1000q is not in the container's PATH (%s); one in the working folder needs a leading ./", name, searchPath)}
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
		hint = "; it must be a file with permission to execute"
	}
	return &ProgramError{status.ExitNotExecutable, fmt.Sprintf("cannot run %.1000q: %v%s", program, err, hint)}
}
