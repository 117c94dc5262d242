package mpi

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestProcessMapping(t *testing.T) {
	irregular := make([]int, 600)
	for rank := range irregular {
		irregular[rank] = rank - rank%2
	}
	for rank := 100; rank < len(irregular); rank += 3 {
		irregular[rank] = 0
	}
	for want, leaders := range map[string][]int{
		"(vector,(0,1,1))":                 {0, 0, 0},
		"(vector,(0,2,1))":                 {0, 1, 0, 1, 0},
		"(vector,(0,3,2))":                 {0, 0, 2, 2, 4, 4},
		"(vector,(0,1,1),(1,1,2),(2,1,1))": {0, 1, 1, 3},
		"(vector,(0,600,1))":               irregular,
	} {
		if got := processMapping(leaders); got != want {
			t.Errorf("%v gives %s, want %s", leaders, got, want)
		}
	}
}

func TestWhoIsBlamed(t *testing.T) {
	type news struct {
		rank int
		*message
	}
	exit := func(rank int, failure Failure, killed bool) news {
		return news{rank, &message{Ended: &ending{failure, killed}}}
	}
	pmi := func(rank int, line string) news { return news{rank, &message{PMI: line}} }
	enters := func(rank int) news { return news{rank, &message{Init: true}} }
	mpirunFails := news{0, &message{Runtime: failed(1, "mpirun failed")}}
	for name, c := range map[string]struct {
		news    []news
		culprit int
		why     string
	}{
		"the first to fail":                {[]news{exit(1, Failure{Status: 3}, false), exit(2, Failure{Status: 1}, false)}, 1, ""},
		"one killed, and heard of later":   {[]news{exit(1, Failure{Status: 1}, false), exit(2, Failure{137, "signal 9"}, true)}, 2, "signal 9"},
		"one whose container is gone":      {[]news{pmi(0, "cmd=abort exitcode=15"), {2, nil}}, 2, "lost its connection"},
		"an abort, and not mpirun":         {[]news{mpirunFails, exit(2, Failure{Status: 7}, false)}, 2, ""},
		"mpirun by itself":                 {[]news{mpirunFails}, 0, "mpirun failed"},
		"an early exit under Open MPI":     {[]news{exit(2, Failure{}, false), exit(1, Failure{Status: 1}, false), mpirunFails}, 2, "MPI_Finalize"},
		"an early exit under MPICH":        {[]news{pmi(1, "cmd=init pmi_version=1"), exit(1, Failure{}, false)}, 1, "MPI_Finalize"},
		"one that never joins":             {[]news{exit(2, Failure{}, false), pmi(0, "cmd=init pmi_version=1")}, 2, "MPI_Init"},
		"one that skips a second program":  {[]news{pmi(2, "cmd=finalize"), exit(2, Failure{}, false), pmi(0, "cmd=barrier_in")}, 2, "MPI_Init"},
		"one gone before Open MPI starts":  {[]news{exit(2, Failure{}, false), enters(0)}, 2, "MPI_Init"},
		"one that leaves Open MPI waiting": {[]news{enters(0), exit(2, Failure{}, false)}, 2, "MPI_Init"},
		"one that spawns":                  {[]news{pmi(1, "mcmd=spawn")}, 1, "cannot spawn"},
	} {
		links := []*link{{}, {}, {}}
		job := &coordinator{inMPI: map[int]bool{}, ranks: map[*link]int{links[0]: 0, links[1]: 1, links[2]: 2}, pmi: newPMIServer([]int{0, 0, 0}, func(int, string) {})}
		for _, n := range c.news {
			job.handle(event{links[n.rank], n.message})
		}
		if got := job.suspect; got == nil || got.Culprit != c.culprit || got.Status == 0 || !strings.Contains(got.Why, c.why) {
			t.Errorf("%s: got %+v, want rank %d and %q", name, got, c.culprit, c.why)
		}
	}
}

func TestARankKeepsItsOwnVariables(t *testing.T) {
	env := withVariables([]string{"HOME=/own", "OMPI_MCA_x=own"}, []string{"HOME=/leader", "OMPI_MCA_x=given", "EXTRA=1"})
	last := map[string]string{}
	for variable := range slices.Values(env) {
		name, value, _ := strings.Cut(variable, "=")
		last[name] = value
	}
	if last["HOME"] != "/own" || last["OMPI_MCA_x"] != "given" || last["EXTRA"] != "1" {
		t.Errorf("got %v", last)
	}
}

// MPICH 5.0 gave this job's segment the first of these names.
func TestOnlyAJobsOwnSegmentsAreRemoved(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"mpich_shm_ebe8037c_0", "mpich_vci_ebe8037c_12", "mpich_shm_be8037c_0"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	removeMPICHSegments(dir, "weft_container_1798787223242_0020_01_000001_22941")
	if left, err := os.ReadDir(dir); err != nil || len(left) != 1 || left[0].Name() != "mpich_shm_be8037c_0" {
		t.Errorf("got %v, %v", left, err)
	}
}
