package mpi

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// Kind is a family of MPIs that are started in the same way.
type Kind string

// The kinds.
const (
	OpenMPI Kind = "Open MPI"
	MPICH   Kind = "MPICH"
)

// LinkedWith returns the MPI that a program is linked with, or "" if its file shows none.
func LinkedWith(program string) Kind {
	file, err := elf.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	libraries, _ := file.ImportedLibraries() // a static program has none
	for _, library := range libraries {
		switch library {
		case "libmpi.so.40", "libmpi_mpifh.so.40":
			return OpenMPI
		case "libmpi.so.12", "libmpifort.so.12", "libmpich.so.12", "libmpichfort.so.12":
			return MPICH
		}
	}
	return ""
}

// findOpenMPI returns Open MPI's mpirun, or "" if the job is MPICH's. Under the wrong one, each rank would take
// itself for a job of one, and succeed. So what the program is linked with counts first.
func findOpenMPI(ctx context.Context, program string) (mpirun string, _ error) {
	linked := LinkedWith(program)
	if linked == MPICH {
		return "", nil
	}
	var unknown error
	for _, name := range []string{"mpirun", "mpiexec", "mpirun.openmpi"} { // the last is Debian's, where both are installed
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		output, err := exec.CommandContext(ctx, path, "--version").CombinedOutput()
		switch version := string(output); {
		case err == nil && (strings.Contains(version, "Open MPI") || strings.Contains(version, "OpenRTE")):
			return path, nil
		case !strings.Contains(version, "HYDRA") && !strings.Contains(version, "Intel(R) MPI"):
			unknown = fmt.Errorf("%s is neither Open MPI's nor MPICH's: to --version it says %.300q", path, version)
		case linked == "":
			return "", nil
		}
	}
	const advice = "install it on every node, and give its folder with --env PATH=… or --env-all"
	switch {
	case unknown != nil:
		return "", unknown
	case linked == OpenMPI:
		return "", fmt.Errorf("%s is linked with Open MPI, whose mpirun is not in the task's PATH; %s", program, advice)
	}
	return "", errors.New("no MPI was found: the task's PATH has no mpirun or mpiexec, of Open MPI or MPICH; " + advice)
}
