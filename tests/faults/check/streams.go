package check

import (
	"bytes"
	"slices"

	"github.com/weftrm/weft/shared/ids"
)

// Echo is a `weft run --stdin` whose task copies its input to its output.
type Echo struct {
	Name      string
	App       ids.App // zero if the cluster never answered
	Withdrawn bool    // it gave up waiting for an answer
	Sent, Got []byte
	Status    int
}

// streamsArriveWhole wants every byte back once and in order. Only the loss of its node may cut a stream short,
// and then the run must fail.
func (t *trial) streamsArriveWhole() {
	for _, echo := range t.Echoes {
		if !bytes.HasPrefix(echo.Sent, echo.Got) || echo.Status == 0 && len(echo.Got) != len(echo.Sent) {
			t.broken(Whole, "%s was sent %d bytes, gave back %d that differ, and ended with status %d", echo.App, len(echo.Sent), len(echo.Got), echo.Status)
		}
		lost := slices.ContainsFunc(t.byApp[echo.App], func(c *container) bool {
			return c.finish != nil && slices.ContainsFunc(t.Blows, func(b Blow) bool { return b.explains(c) })
		})
		if echo.Status != 0 && !lost && !echo.Withdrawn {
			t.broken(Progress, "weft run --stdin of %s ended with status %d, though its node was not lost", echo.App, echo.Status)
		}
	}
}
