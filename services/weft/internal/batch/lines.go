package batch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/weftrm/weft/services/internal/model/check"
)

// maxList keeps a wrong path, such as that of a device, from filling memory.
const maxList = 1 << 30

var (
	errNUL         = errors.New("has a NUL byte, which no argument can hold; give one task a line, as plain text, or --null for a list from find -print0")
	errOnlyReturns = errors.New("its only line has carriage returns, which may or may not separate tasks; end lines with LF or CRLF")
)

// ReadLines reads a list of tasks. It drops line ends and empty lines, and keeps every other byte as it is.
func ReadLines(r io.Reader) ([]string, error) {
	lines, err := scanList(bufio.NewScanner(r))
	if len(lines) == 1 && strings.Contains(lines[0], "\r") {
		return nil, errOnlyReturns
	}
	return lines, err
}

// ReadNullEnded reads a list in which a NUL byte ends each line. It drops empty ones, and nothing else.
func ReadNullEnded(r io.Reader) ([]string, error) {
	scanner := bufio.NewScanner(r)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		line, _, ended := bytes.Cut(data, []byte{0})
		switch {
		case ended:
			return len(line) + 1, line, nil
		case atEOF && len(line) > 0:
			return 0, nil, fmt.Errorf("%.40q has no NUL byte at its end; end each line with one, as find -print0 does, or leave out --null", line)
		}
		return 0, nil, nil
	})
	return scanList(scanner)
}

func scanList(scanner *bufio.Scanner) ([]string, error) {
	scanner.Buffer(nil, check.MaxLaunch)
	var lines []string
	number, size := 1, 0
	for ; scanner.Scan(); number++ {
		line := scanner.Text()
		size += len(line)
		switch {
		case line == "":
			continue
		case strings.Contains(line, "\x00"):
			return nil, fmt.Errorf("line %d %w", number, errNUL)
		case len(lines) == check.MaxTasks || size > maxList:
			return nil, fmt.Errorf("the list passes the limit of %d tasks or %d MiB at line %d; split it", check.MaxTasks, maxList>>20, number)
		}
		lines = append(lines, line)
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d is longer than the limit, %d bytes; send data with --file", number, check.MaxLaunch)
	}
	return lines, scanner.Err()
}
