package queueimport

import (
	"fmt"
	"strconv"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
)

// Fate is what became of a setting.
type Fate string

// The fates that need a note.
const (
	LeftOut     Fate = "left out"
	Approximate Fate = "approximate"
)

// Note is a setting that was not carried over exactly.
type Note struct {
	Line    int // 0 for one of YARN's defaults, which the file does not write
	Setting string
	Fate    Fate
	Reason  string
}

func (n Note) String() string {
	where := "YARN's default"
	if n.Line != 0 {
		where = fmt.Sprint("line ", n.Line)
	}
	return fmt.Sprintf("%s: %s: %s: %s", where, n.Setting, n.Fate, n.Reason)
}

// Reasons that both formats give.
const (
	noAutoCreation   = "Weft never makes queues automatically"
	noUserApps       = "Weft limits the applications of a queue (max_apps), not of a user"
	noContainerLimit = "a container is limited only by the nodes and by its queue's max"
	noReservations   = "Weft has no reservations made in advance"
	unknown          = "it is no setting that the importer knows; if it is misspelt, YARN ignores it too"
)

func (im *importer) leaveOut(s *setting, format string, args ...any) {
	im.notes[Note{s.line, printable(s.name), LeftOut, fmt.Sprintf(format, args...)}] = true
}

func (im *importer) approximate(s *setting, format string, args ...any) {
	im.notes[Note{s.line, printable(s.name), Approximate, fmt.Sprintf(format, args...)}] = true
}

func (im *importer) refuse(s *setting, format string, args ...any) {
	if im.err == nil {
		im.err = yamlfile.Errorf(im.file, s.line, "%s: %s", printable(s.name), fmt.Sprintf(format, args...))
	}
}

func (im *importer) include(e *element) {
	im.included = true
	im.leaveOut(&setting{name: "xi:include", line: e.line}, "%.200q is not read, nor is a fallback; paste its settings in", e.attributes["href"])
}

// printable quotes a name that would break its line or command a terminal.
func printable(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}
