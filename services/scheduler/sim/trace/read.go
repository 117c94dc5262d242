package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/services/internal/config/textfile"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
)

// maxText keeps a wrong path, or a small file that unpacks to a huge one, from filling memory.
const maxText = 512 << 20

func read(path string) ([]byte, error) {
	text, err := unpack(path)
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err // the path is said once
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, yamlfile.Errorf(path, 0, "the gzip file is cut short")
	case err != nil:
		return nil, &yamlfile.Error{File: path, Err: err}
	case len(text) > maxText:
		return nil, yamlfile.Errorf(path, 0, "the text is larger than the limit, %d MiB", maxText>>20)
	}
	return text, nil
}

func unpack(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	buffered := bufio.NewReader(file)
	var from io.Reader = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		if from, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.LimitReader(textfile.Decode(from), maxText+1))
}

// eachRow calls do for each line that is not blank.
func eachRow(path string, text []byte, do func(line int, row string) error) error {
	line := 0
	for row := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		line++
		if strings.TrimSpace(row) == "" {
			continue
		}
		if err := do(line, row); err != nil {
			return &yamlfile.Error{File: path, Line: line, Err: err}
		}
	}
	return nil
}

// numbers reads the values of one row or object. It keeps the first fault.
type numbers struct{ err error }

func (n *numbers) refuse(format string, args ...any) {
	if n.err == nil {
		n.err = fmt.Errorf(format, args...)
	}
}

// decimal leaves out what else strconv takes, such as NaN and 0x10.
var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// number reads a value from low to high. After a fault it returns 0.
func (n *numbers) number(name, text string, low, high float64) float64 {
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || !decimal.MatchString(text):
		n.refuse("%s: %.80q is not a number, such as 1200 or 0.5", name, text)
	case value < low:
		n.refuse("%s: must be %.0f or more, not %.80s", name, low, text)
	case value > high:
		n.refuse("%s: must be %.0f or less, not %.80s", name, high, text)
	default:
		return value
	}
	return 0
}

func (n *numbers) whole(name, text string, low, high float64) int64 {
	value := n.number(name, text, low, high)
	if value != math.Trunc(value) {
		n.refuse("%s: must be a whole number, not %.80s", name, text)
	}
	return int64(value)
}

// time reads a count of units. The horizon leaves room for Unix times.
func (n *numbers) time(name, text string, low float64, unit time.Duration) time.Duration {
	whole, part := math.Modf(max(n.number(name, text, low, float64(scenario.Horizon/unit)), -1))
	return time.Duration(whole)*unit + time.Duration(part*float64(unit)).Round(time.Microsecond)
}
