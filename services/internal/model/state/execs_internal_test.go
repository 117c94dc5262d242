package state

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheListOfProgramsIsBounded(t *testing.T) {
	var list string
	for n := range 1000 {
		list = withProgram(list, fmt.Sprint("p", n/2))
	}
	if len(list) > execProgramsBytes || !strings.HasPrefix(list, "p0,p1,p2,") || !strings.HasSuffix(list, ",…") || strings.Count(list, "…") != 1 {
		t.Errorf("got %d bytes: %s", len(list), list)
	}
}
