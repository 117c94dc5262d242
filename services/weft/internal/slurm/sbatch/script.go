package sbatch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	// maxScript is Slurm's default limit.
	maxScript = 4 << 20
	// blanks are what the C library takes for white space.
	blanks = " \t\n\v\f\r"
)

// readScript returns the script that a name stands for, and its full path. With no name, it reads standard input.
func readScript(name string) (text, path string, _ error) {
	file := os.Stdin
	if name != "" {
		var err error
		if file, err = openScript(name); err != nil {
			return "", "", fmt.Errorf("Unable to open file %s", name) //nolint:staticcheck // Slurm's words
		}
		defer file.Close()
		if path, err = filepath.Abs(file.Name()); err != nil {
			return "", "", err
		}
	}
	content, err := io.ReadAll(io.LimitReader(file, maxScript+1))
	if err != nil {
		return "", "", err
	}
	return string(content), path, checkScript(string(content))
}

// openScript looks in the current folder, and then in PATH.
func openScript(name string) (*os.File, error) {
	file, err := os.Open(name)
	if !errors.Is(err, os.ErrNotExist) {
		return file, err
	}
	if name, err = exec.LookPath(name); err != nil {
		return nil, err
	}
	return os.Open(name)
}

// checkScript refuses a script that could never run, in Slurm's words.
func checkScript(text string) error {
	var why string
	first, _, _ := strings.Cut(text, "\n")
	switch {
	case text == "":
		why = "Batch script is empty!"
	case len(text) > maxScript:
		why = fmt.Sprintf("Batch script is larger than %d MiB", maxScript>>20)
	case strings.Trim(text, blanks) == "":
		why = "Batch script contains only whitespace!"
	case !strings.HasPrefix(text, "#!"):
		why = "This does not look like a batch script.  The first\nline must start with #! followed by the path to an interpreter.\nFor instance: #!/bin/sh"
	case strings.Contains(text, "\x00"):
		why = "The Slurm controller does not allow scripts that\ncontain a NULL character '\\0'."
	case strings.Contains(text, "\r\n"):
		why = "Batch script contains DOS line breaks (\\r\\n)\ninstead of expected UNIX line breaks (\\n)."
	case strings.Contains(first, "\r"): // Slurm takes it, sees no directive, and fails to start it
		why = "Batch script contains old Mac line breaks (\\r)\ninstead of expected UNIX line breaks (\\n)."
	default:
		return nil
	}
	return errors.New(why)
}

func wrapped(command string) string {
	return "#!/bin/sh\n# This script was created by sbatch --wrap.\n\n" + command + "\n"
}

// directives is what the comments at the top of a script say.
type directives struct {
	args    []string // of all #SBATCH lines, as one command line
	foreign string   // #PBS or #BSUB, if it has such a line, which Slurm would translate
}

// HasDirectives reports whether a path is that of a script with #SBATCH lines near its top.
func HasDirectives(path string) bool {
	const top = 64 << 10
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // a pipe's content is not this function's to take
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, top))
	d, err := readDirectives(string(text))
	return err != nil || len(d.args) > 0
}

// readDirectives reads up to the first line that is neither blank nor a comment.
func readDirectives(script string) (d directives, _ error) {
	number := 0
	for line := range strings.Lines(script) {
		number++
		line = strings.TrimSuffix(line, "\n")
		rest, ok := strings.CutPrefix(line, "#SBATCH")
		if !ok {
			rest, ok = strings.CutPrefix(line, "#SLURM") // its older name
		}
		if ok {
			words, err := splitDirective(rest)
			if err != nil {
				return directives{}, fmt.Errorf("line %d: %w", number, err)
			}
			d.args = append(d.args, words...)
			continue
		}
		if text := strings.TrimLeft(line, blanks); text != "" && text[0] != '#' {
			break
		}
		for _, mark := range []string{"#PBS", "#BSUB"} {
			if strings.HasPrefix(line, mark) {
				d.foreign = mark
			}
		}
	}
	return d, nil
}

// splitDirective splits a line as Slurm does, which is not as a shell does. A backslash works in both kinds of quotes, but
// does not keep a space from ending a word. A # starts a comment even inside a word, and an empty word ends the line.
func splitDirective(line string) (words []string, _ error) {
	for {
		word, rest, err := nextWord(strings.TrimLeft(line, blanks))
		if err != nil || word == "" {
			return words, err
		}
		words, line = append(words, word), rest
	}
}

func nextWord(text string) (word, rest string, _ error) {
	var (
		kept    []byte
		quote   byte
		escaped bool
	)
	for i := range len(text) {
		switch c := text[i]; {
		case quote == 0 && (strings.IndexByte(blanks, c) >= 0 || c == '#' && !escaped):
			return string(kept), text[i:], nil
		case escaped:
			kept, escaped = append(kept, c), false
		case c == '\\':
			escaped = true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		default:
			kept = append(kept, c)
		}
	}
	if quote != 0 {
		return "", "", fmt.Errorf("Unmatched `%c` in [%s]", quote, text) //nolint:staticcheck // Slurm's words
	}
	return string(kept), "", nil
}
