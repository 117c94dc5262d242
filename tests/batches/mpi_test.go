package batches

import (
	"errors"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// The suite lab has the tests with a real MPI.
func TestAnMPIJobThatCannotRunSaysWhy(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	for want, test := range map[string]struct {
		status int
		args   []string
	}{
		"no MPI was found":               {1, []string{"--env", "PATH=/nowhere", "--", "/bin/sh"}},
		`"./absent" is not on this node`: {1, []string{"--", "./absent"}},
		"--mpi cannot go with --image":   {2, []string{"--image", "debian", "--", "true"}},
	} {
		if r := c.Run(append([]string{"run", "--mpi", "-n", "2"}, test.args...)...); r.Status != test.status || !strings.Contains(r.Stderr, want) {
			t.Errorf("got %+v, want status %d and %q", r, test.status, want)
		}
	}
	_, err := cluster.ClientOf(t, c.Config).Submit(t.Context(), client.Submission{Batch: &client.Batch{Launch: launch.Spec{Command: []string{"true"}}, Count: 2, MPI: true}})
	if refusal, ok := errors.AsType[*apierr.Error](err); !ok || refusal.Field != "batch.mpi" {
		t.Errorf("mpi without gang: got %v", err)
	}
}
