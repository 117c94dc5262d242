package mpi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// The stand-ins are scripts, since a machine's leader holds one for each rank within its own memory limit. They
// talk to the members through named pipes in the machine's scratch folder, where a list ends with an empty item.
const (
	scratchVariable = "WEFT_MPI_SCRATCH"

	rankStandIn = `at=$WEFT_MPI_SCRATCH/$OMPI_COMM_WORLD_RANK; { env -0 && printf '\0'; } >"$at.env" && read -r _ <"$at.end"`
	sshStandIn  = `at=$WEFT_MPI_SCRATCH/${1##*-}; shift; printf '%s\0\0' "$*" >"$at.daemon"`
)

// openMPI is one member's part in running Open MPI. A machine's leader also runs its daemon, which for rank 0 is mpirun.
type openMPI struct {
	layout
	rank int
	link *link
	log  io.Writer

	relay   net.Listener // between the rank and its daemon
	pipes   map[string]*os.File
	stop    context.CancelFunc // the daemon, if there is one
	running sync.WaitGroup
}

// open returns a channel that gets the rank's environment, once its stand-in has started.
func (o *openMPI) open(mpirun string) (<-chan []string, error) {
	if err := os.MkdirAll(o.Scratch, 0o700); err != nil {
		return nil, err
	}
	ranks := []int{o.rank}
	if o.Leaders[o.rank] == o.rank {
		ranks = o.beside(o.rank)
	}
	o.pipes = map[string]*os.File{}
	for _, rank := range ranks {
		if err := errors.Join(o.openPipe(rank, "env"), o.openPipe(rank, "end")); err != nil {
			return nil, err
		}
	}
	variables := make(chan []string, 1)
	o.await(o.rank, "env", func(given []string) { variables <- withVariables(os.Environ(), given) })
	if o.rank == 0 {
		return variables, o.startMpirun(mpirun)
	}
	return variables, nil
}

func pipeName(rank int, kind string) string { return strconv.Itoa(rank) + "." + kind }

// openPipe opens both ends, so that nobody waits for the other.
func (o *openMPI) openPipe(rank int, kind string) error {
	path := filepath.Join(o.Scratch, pipeName(rank, kind))
	if err := syscall.Mkfifo(path, 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("make %s: %w", path, err)
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err == nil {
		o.pipes[pipeName(rank, kind)] = pipe
	}
	return err
}

// await calls got with the list that comes through a pipe, unless that is closed first.
func (o *openMPI) await(rank int, kind string, got func([]string)) {
	pipe := bufio.NewReader(o.pipes[pipeName(rank, kind)])
	go func() {
		var list []string
		for item, err := pipe.ReadString(0); err == nil; item, err = pipe.ReadString(0) {
			if len(item) == 1 {
				got(list)
				return
			}
			list = append(list, item[:len(item)-1])
		}
	}()
}

// withVariables adds what Open MPI gave a stand-in to a container's own environment. The rest of the
// stand-in's is that of its leader's container.
func withVariables(own, given []string) []string {
	fromMPI := slices.DeleteFunc(slices.Clone(given), func(variable string) bool {
		prefix, _, _ := strings.Cut(variable, "_")
		return !slices.Contains([]string{"OMPI", "OPAL", "ORTE", "PMIX", "PRTE"}, prefix)
	})
	if !slices.ContainsFunc(given, func(variable string) bool { return strings.HasPrefix(variable, "OMPI_MCA_orte_local_daemon_uri=") }) {
		// This mpirun is of version 5, under which a program of version 4 would take itself for a job of one.
		fromMPI = append(fromMPI, "OMPI_MCA_schizo=ompi", "OMPI_MCA_ess=pmi")
	}
	return slices.Concat(given, own, fromMPI) // the last of a name counts
}

func (o *openMPI) startMpirun(mpirun string) error {
	here, err := os.Hostname() // version 4 does not take localhost for it
	if err != nil {
		return err
	}
	var hosts strings.Builder
	for rank, leader := range o.Leaders {
		if leader == 0 {
			hosts.WriteString(here + "\n")
			continue
		}
		fmt.Fprintf(&hosts, "weft-rank-%d\n", leader)
		if leader != rank {
			continue
		}
		if err := o.openPipe(leader, "daemon"); err != nil {
			return err
		}
		o.await(leader, "daemon", func(command []string) {
			o.link.send(message{Daemon: &daemon{leader, strings.Join(command, " ")}})
		})
	}
	hostfile, ssh := filepath.Join(o.Scratch, "hosts"), filepath.Join(o.Scratch, "launch")
	if err := errors.Join(os.WriteFile(hostfile, []byte(hosts.String()), 0o600), os.WriteFile(ssh, []byte(sshStandIn), 0o600)); err != nil {
		return err
	}
	settings := []string{ // version 4 knows the first of each pair, and version 5 the second
		"OMPI_MCA_plm_rsh_agent=sh " + ssh, "PRTE_MCA_plm_ssh_agent=sh " + ssh,
		"OMPI_MCA_plm_rsh_no_tree_spawn=1", "PRTE_MCA_plm_ssh_no_tree_spawn=1",
		"OMPI_MCA_plm_rsh_assume_same_shell=1", "PRTE_MCA_plm_ssh_assume_same_shell=1",
		"OMPI_MCA_if_base_do_not_resolve=1", "PRTE_MCA_prte_do_not_resolve=1",
	}
	// Containers share the machine's cores by weight, so two jobs that bound their ranks would crowd the same ones.
	o.start("mpirun", settings, mpirun, "--allow-run-as-root", "--leave-session-attached", "--bind-to", "none", "--map-by", "seq",
		"--hostfile", hostfile, "-n", strconv.Itoa(len(o.Leaders)), "--wdir", "/", "/bin/sh", "-c", rankStandIn)
	return nil
}

func (o *openMPI) startDaemon(command string) {
	o.start("Open MPI's daemon", nil, "/bin/sh", "-c", command)
}

func (o *openMPI) start(name string, settings []string, program string, args ...string) {
	var ctx context.Context
	ctx, o.stop = context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, args...)
	// With Slurm's variables, it would look for srun. Its files are where every rank on the machine can open them.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SLURM_") })
	// Ranks that are killed leave their segments behind, which then go with the folder.
	segments := []string{"OMPI_MCA_btl_vader_backing_directory=" + o.Scratch, "OMPI_MCA_btl_sm_backing_directory=" + o.Scratch}
	cmd.Env = slices.Concat(segments, cmd.Env, settings, []string{scratchVariable + "=" + o.Scratch, "TMPDIR=" + o.Scratch})
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = o.log, o.log, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	o.running.Go(func() {
		if err := cmd.Run(); err != nil && ctx.Err() == nil {
			o.link.send(message{Runtime: failed(1, "%s failed: %v", name, err)})
		} else if err == nil && o.rank == 0 {
			o.link.send(message{Runtime: &Failure{}})
		}
	})
}

func (o *openMPI) endStandIn(rank int) {
	_, _ = o.pipes[pipeName(rank, "end")].WriteString("\n") // a member has only some of the pipes
}

// close is for when the job is over. Every member removes the scratch folder, since any may have been killed.
func (o *openMPI) close() {
	if o.stop != nil {
		o.stop()
		o.running.Wait()
		for _, rank := range o.beside(o.rank) {
			o.endStandIn(rank)
		}
	}
	if o.relay != nil {
		_ = o.relay.Close() // it may be closed
	}
	_ = os.RemoveAll(o.Scratch)
	for _, pipe := range o.pipes {
		_ = pipe.Close()
	}
}
