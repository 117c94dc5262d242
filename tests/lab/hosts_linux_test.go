//go:build lab

package lab

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/hosts"
)

// site is two nodes of 2 vcores, each of whose own name stands for loopback, and a head on which ann submits. Her tasks
// run under an id that the nodes do not list.
type site struct {
	head  *hosts.Host
	nodes []*hosts.Host
}

// mountLab puts the lab at the path that its programs know, where every account can reach it.
const mountLab = `lab='%s'; up=$lab
while up=$(dirname "$up"); [ "$up" != / ]; do [ ! -d "$up" ] || [ -n "$(find -L "$up" -maxdepth 0 -perm -o+x)" ] || mount -t tmpfs -o mode=755 none "$up"; done
(umask 022; mkdir -p "$lab"); mount --bind %s "$lab"`

func deploy(t *testing.T) site {
	t.Helper()
	lab := os.Getenv("WEFT_LAB")
	n := hosts.NewWith(t, lab, "n0", "c", "d")
	s := site{n.Host("n0"), []*hosts.Host{n.Host("c"), n.Host("d")}}
	s.head.MustRun("weft init --dir ~/cluster --servers n0.example:4222")
	s.head.Follow(hosts.Steps(t, "--now weft-nats"))
	s.head.Follow(strings.ReplaceAll(hosts.Steps(t, "--now weft@web"), "systemctl enable --now weft@web", ""))
	for _, node := range s.nodes {
		// UCX takes hosts with the same boot id for one machine.
		node.MustRun("cat /proc/sys/kernel/random/uuid >/run/boot_id; mount --bind /run/boot_id /proc/sys/kernel/random/boot_id")
		steps := regexp.MustCompile(`\bc\b`).ReplaceAllString(hosts.Steps(t, "weft creds add node c"), node.Name)
		if lab != "" {
			node.MustRun(fmt.Sprintf(mountLab, lab, hosts.Software))
			// The lab may be in /tmp, of which each container has its own.
			steps = strings.Replace(steps, "\nscp ", fmt.Sprintf("\nsed -i '/^node:/a\\  shared_dirs: [%q]' ~/cluster/machines/%s.yaml\nscp ", lab, node.Name), 1)
		}
		s.head.Follow(steps)
	}
	s.head.MustRun(`cp "$(weft creds add user ann --dir ~/cluster)" ann.yaml`)
	for _, node := range s.nodes {
		cluster.Eventually(t, node.Name+" to register", func() bool { return strings.Contains(node.Log("weft-nodemanager"), " registered {") })
		s.head.MustRun("weft --config cluster/client.yaml node set " + node.Name + " --vcores 2 --memory 8G")
	}
	return s
}

// send copies a file of this machine's to the head.
func (s site) send(t *testing.T, path, name string) {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	receive := s.head.Command("cat >" + name + "; chmod +x " + name)
	receive.Stdin = file
	if r := cluster.Run(t, receive); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
}

func (s site) onNodes(script string) {
	for _, node := range s.nodes {
		node.MustRun(script)
	}
}

const weft = "weft --config ann.yaml "

// wantNothingLeft is for when an application has ended, which it does only after its containers.
func (s site) wantNothingLeft(t *testing.T) {
	t.Helper()
	for _, node := range s.nodes {
		if left := node.MustRun(`find /proc -maxdepth 2 -name cmdline ! -uid 0 -exec cat {} + 2>/dev/null || true; ls -A /dev/shm`); left != "" {
			t.Errorf("%s still has %q", node.Name, left)
		}
	}
}

func TestMPIAcrossHosts(t *testing.T) {
	forEachMPI(t, func(t *testing.T, m mpi) {
		if m.name == "debian-mpich" {
			t.Skip("over TCP, Debian 12's MPICH often hangs in MPI_Finalize, under its own mpiexec too")
		}
		s := deploy(t)
		s.send(t, m.ring, "ring")
		run := weft + "run --mpi -n 4 --file ring --env " + m.path + " "
		// This folder has to be mounted in the /dev/shm that the ranks on a node share.
		s.onNodes("mkdir -p /dev/shm/data/set")
		wantLines(t, s.head.Run(run+`--cwd /dev/shm/data/set -- sh -c '"$WEFT_CONTAINER_DIR/ring"'`), ringLines(4, 2)...)
		s.onNodes("rm -r /dev/shm/data")
		s.wantNothingLeft(t)

		wantFailure(t, s.head.Run(run+"-- ./ring kill 3"), "task 3 failed, so its whole gang failed", "task 3 failed with exit status 137", "rank 3 was ended by signal 9")
		s.wantNothingLeft(t)

		wantFailure(t, s.head.Run(run+"--memory 512M -- ./ring grow 2"), "task 2 failed, so its whole gang failed", "task 2 failed with exit status -104")
		s.wantNothingLeft(t)

		id := strings.TrimSpace(s.head.MustRun(run + "--detach -- ./ring hang 0"))
		cluster.Eventually(t, "all ranks to print", func() bool { return strings.Count(s.head.MustRun(weft+"logs "+id), " is rank ") == 4 })
		s.head.MustRun(weft + "app kill " + id)
		s.wantNothingLeft(t)
	})
}

func TestPyTorchAcrossHosts(t *testing.T) {
	python := installed(t, "python") + "/bin/python"
	s := deploy(t)
	s.send(t, "testdata/allreduce.py", "allreduce.py")
	r := s.head.Run(weft + "run --gang -n 2 --vcores 2 --file allreduce.py -- " + python + " allreduce.py 100")
	wantLines(t, r, "rank 0 of 2: 201", "rank 1 of 2: 201")
}

func TestSrunAcrossHosts(t *testing.T) {
	forEachMPI(t, func(t *testing.T, m mpi) {
		if m.name == "debian-mpich" {
			t.Skip("over TCP, Debian 12's MPICH often hangs in MPI_Finalize, under its own mpiexec too")
		}
		s := deploy(t)
		for _, node := range s.nodes { // in place of a shared folder
			site{head: node}.send(t, m.ring, "/run/ring")
			node.MustRun("chmod 755 /run/ring")
		}
		s.head.MustRun("weft slurm install bin")
		srun := "WEFT_CONFIG=ann.yaml bin/srun -D / -N2 -n4 --export=" + m.path + ",HOME=/tmp "
		wantLines(t, s.head.Run(srun+"--mpi=pmix sh -c '"+ringAsStep+"' /run/ring"), ringLines(4, 2)...)
		s.wantNothingLeft(t)
		// The MPI's own launcher finds the job's nodes in Slurm's variables, and starts its daemons with srun.
		r := s.head.Run(srun + "sh -c 'test $SLURM_PROCID != 0 || mpirun --bind-to none /run/ring'")
		if r.Status != 0 || strings.Count(r.Stdout, " of 4, sum 6, 2 here") != 4 {
			t.Errorf("mpirun gave %+v", r)
		}
		s.wantNothingLeft(t)
		expect.Result(t, s.head.Run(srun+"/run/ring kill 3"), 137, "rank 3 was ended by signal 9")
		s.wantNothingLeft(t)
	})
}
