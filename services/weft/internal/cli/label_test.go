package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

func chunkOf(number ids.ContainerNumber, text string) client.Chunk {
	return client.Chunk{Container: ids.Container{Number: number}, Data: []byte(text)}
}

func labelByNumber(id ids.Container) (string, error) { return fmt.Sprint(int64(id.Number)), nil }

func TestLabelsKeepLinesApart(t *testing.T) {
	long := strings.Repeat("x", maxHeld)
	for want, chunks := range map[string][]client.Chunk{
		"1: a\n2: d\n1: bc\n1: \n2: e\xff\n":  {chunkOf(1, "a\nb"), chunkOf(2, "d\ne\xff"), chunkOf(1, "c\n\n")},
		"1: " + long + "yz\n":                 {chunkOf(1, long), chunkOf(1, "y"), chunkOf(1, "z\n")},
		"1: " + long + "\n2: other\n1: end\n": {chunkOf(1, long), chunkOf(2, "other\n"), chunkOf(1, "end\n")},
	} {
		var stdout, stderr strings.Builder
		err := PrintLabelled(func(yield func(client.Chunk, error) bool) {
			for _, chunk := range chunks {
				yield(chunk, nil)
			}
		}, labelByNumber, &stdout, &stderr)
		if got := stdout.String(); err != nil || got != want || stderr.Len() > 0 {
			t.Errorf("got %q (%v), want %q", strings.ReplaceAll(got, long, "LONG"), err, strings.ReplaceAll(want, long, "LONG"))
		}
	}
}

func TestLabelsHoldBackABoundedAmount(t *testing.T) {
	var out strings.Builder
	piece, sent := strings.Repeat("x", 10_000), 0
	err := PrintLabelled(func(yield func(client.Chunk, error) bool) {
		for i := range 2000 {
			yield(chunkOf(ids.ContainerNumber(1+i%700), piece), nil)
			sent += len(piece)
			if held := sent - out.Len(); held > maxHeld {
				t.Fatalf("%d bytes are held", held)
			}
		}
	}, labelByNumber, &out, &out)
	if got := strings.Count(out.String(), "x"); err != nil || got != sent {
		t.Errorf("%d of %d bytes were printed (%v)", got, sent, err)
	}
}
