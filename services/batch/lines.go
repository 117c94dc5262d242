package batch

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	placeholder = "{}"

	// maxList keeps a wrong path, such as that of a device, from filling memory.
	maxList = 1 << 30
)

// ReadLines reads a list of tasks. It drops a byte order mark, line ends and empty lines, and keeps every
// other byte as it is.
func ReadLines(r io.Reader) ([]string, error) {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxLaunch)
	var lines []string
	number, size := 1, 0
	for ; scanner.Scan(); number++ {
		line := scanner.Text()
		switch size += len(line); {
		case line == "":
			continue
		case strings.Contains(line, "\x00"):
			return nil, fmt.Errorf("line %d has a NUL byte, which no argument can hold; give one task a line, as plain text", number)
		case len(lines) == maxTasks || size > maxList:
			return nil, fmt.Errorf("the list passes the limit of %d tasks or %d MiB at line %d; split it", maxTasks, maxList>>20, number)
		}
		lines = append(lines, line)
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d is longer than the limit, %d bytes; send data with --file", number, maxLaunch)
	}
	if len(lines) == 1 && strings.Contains(lines[0], "\r") {
		return nil, errors.New("its only line has carriage returns, which may or may not separate tasks; end lines with LF or CRLF")
	}
	return lines, scanner.Err()
}

// expand returns the command for one line.
func expand(template []string, line string) []string {
	if placeholders(template) == 0 {
		return slices.Concat(template, []string{line})
	}
	command := make([]string, len(template))
	for i, arg := range template {
		command[i] = strings.ReplaceAll(arg, placeholder, line)
	}
	return command
}

func placeholders(template []string) (n int) {
	for _, arg := range template {
		n += strings.Count(arg, placeholder)
	}
	return n
}
