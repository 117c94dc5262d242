// Package hosts makes several machines out of this one, for tests.
//
//	site := hosts.Deploy(t, "")
//	site.Laptop.MustRun("weft --config ann.yaml run -- hostname")
//	site.Nodes[0].Cut()
//
// Each host has its own network, name, processes and writable folders, in namespaces that the test makes. Their
// bridge is in a namespace too, so nothing of the machine's own network is touched or can be reached. All of it
// goes with the test's process, however that ends. It needs root, iproute2 and util-linux, and skips without them.
package hosts

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// Domain follows a host's name in its full one.
const Domain = ".example"

// Subnet has the address of every host. It is in a range that is kept for documentation.
const Subnet = "192.0.2.0/24"

// Software is where the hosts of [NewWith] have their folder.
const Software = "/mnt"

const path = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// furnish gives a host its folders, the program $1, and the folder $4 if there is one. With /sys and /run hidden, a node manager leaves the
// machine's cgroups alone, and finds neither its systemd nor its Docker.
const furnish = `mount -t proc proc /proc
mount -t tmpfs -o mode=755 none /usr/local/bin
touch /usr/local/bin/weft && mount --bind -o ro "$1" /usr/local/bin/weft
mount -t tmpfs -o mode=755 none /mnt && cp -a /etc/. /mnt && mount --bind /mnt /etc && umount /mnt
[ -z "$4" ] || mount --bind -o ro "$4" ` + Software + `
for folder in /var/lib /var/cache /run /home /root /srv /sys/fs/cgroup; do [ ! -d $folder ] || mount -t tmpfs -o mode=755 none $folder; done
for folder in /tmp /var/tmp /dev/shm; do [ ! -d $folder ] || mount -t tmpfs none $folder; done
rm -rf /etc/weft /etc/hosts /etc/resolv.conf && touch /etc/resolv.conf
echo "$2" >/proc/sys/kernel/hostname
printf %s "$3" >/etc/hosts
ip link set lo up`

// Network is hosts that can reach each other, and nothing else.
type Network struct {
	t      testing.TB
	bridge *Host
	hosts  map[string]*Host
}

// Host is one machine. Its methods are for the test's own goroutine.
type Host struct {
	Name, Address string

	t       testing.TB
	network *Network
	pid     int    // of its first process
	port    string // of the bridge
	logs    string // the folder
	units   map[string]*unit
}

// New returns a network of hosts with these names. Each has weft installed, and nothing of it started.
func New(t testing.TB, names ...string) *Network {
	t.Helper()
	return NewWith(t, "", names...)
}

// NewWith is [New] for hosts that can also read a folder of this machine's, at [Software].
func NewWith(t testing.TB, software string, names ...string) *Network {
	t.Helper()
	cluster.Slow(t, "it installs Weft on hosts of its own")
	if os.Geteuid() != 0 {
		t.Skip("making hosts needs root")
	}
	for _, program := range []string{"ip", "unshare", "nsenter", "bash", "tar"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("making hosts needs iproute2, util-linux, bash and tar: %v", err)
		}
	}
	probe := exec.Command("unshare", "--net", "--mount", "--uts", "--pid", "--fork", "sh", "-ec",
		"mount -t proc proc /proc; ip link add name lan type bridge; ip link add name port type veth peer name eth0")
	if output, err := probe.CombinedOutput(); err != nil {
		t.Skipf("this machine does not let root make namespaces with a bridge: %v: %s", err, output)
	}

	n := &Network{t: t, hosts: map[string]*Host{}}
	n.bridge = n.boot("bridge", "mount -t proc proc /proc; ip link add name lan up type bridge")
	for i, name := range names {
		table := "127.0.0.1 localhost\n"
		for j, other := range names {
			at := address(j)
			if j == i {
				at = "127.0.1.1" // as Debian and Ubuntu have it
			}
			table += fmt.Sprintf("%s %s %s\n", at, other+Domain, other)
		}
		h := n.boot(name, furnish, cluster.Weft(t), name, table, software)
		h.Address, h.port, n.hosts[name] = address(i), "port"+strconv.Itoa(i), h
		// Only the network is entered, so that the host's process id is still known.
		link := exec.Command("nsenter", "--target", strconv.Itoa(n.bridge.pid), "--net",
			"ip", "link", "add", "name", h.port, "up", "master", "lan", "type", "veth", "peer", "name", "eth0", "netns", strconv.Itoa(h.pid))
		if output, err := link.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", link, err, output)
		}
		h.MustRun("ip address add " + address(i) + "/24 dev eth0; ip link set eth0 up")
		h.install()
	}
	return n
}

func address(i int) string { return "192.0.2." + strconv.Itoa(10+i) }

// boot starts a host's first process, which lives until its input is closed. The kernel then kills all the others.
func (n *Network) boot(name, script string, args ...string) *Host {
	t := n.t
	t.Helper()
	first := exec.Command("sh", append([]string{"-ec", script + "\necho up; cat; exit", "sh"}, args...)...)
	first.Env, first.Dir = []string{path}, "/"
	// Go makes the mounts of a namespace private if it is unshared, and not if it is cloned.
	first.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	var complaints strings.Builder
	first.Stderr = &complaints
	input, err := first.StdinPipe()
	check(t, err)
	output, err := first.StdoutPipe()
	check(t, err)
	check(t, first.Start())
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatalf("start the host %s: %v: %s", name, first.Wait(), &complaints)
	}
	h := &Host{Name: name, t: t, network: n, pid: first.Process.Pid, logs: t.TempDir(), units: map[string]*unit{}}
	t.Cleanup(func() {
		h.reportUnits()
		input.Close()
		_ = first.Wait() // its status says nothing of the test
	})
	return h
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Host returns the host with a name, or a full name.
func (n *Network) Host(name string) *Host {
	n.t.Helper()
	h := n.hosts[strings.TrimSuffix(name, Domain)]
	if h == nil {
		n.t.Fatalf("there is no host called %q", name)
	}
	return h
}

// Command returns a command that runs a bash script on the host, as root and in /root.
func (h *Host) Command(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(h.t.Context(), 2*cluster.Patience)
	h.t.Cleanup(cancel)
	return h.command(ctx, script)
}

// LongCommand is [Host.Command] for a script that may run as long as the test does.
func (h *Host) LongCommand(script string) *exec.Cmd { return h.command(h.t.Context(), script) }

func (h *Host) command(ctx context.Context, script string) *exec.Cmd {
	cmd := h.enter(ctx, "bash", "-ec", "cd\n"+script)
	cmd.Env = append(cmd.Env, "HOME=/root")
	return cmd
}

func (h *Host) enter(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{"--target", strconv.Itoa(h.pid), "--net", "--mount", "--uts", "--pid"}, args...)...)
	cmd.Env = []string{path, "AWS_EC2_METADATA_DISABLED=true", "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	// To kill nsenter would leave its child with a parent outside the host, whose end then waits for that to be reaped.
	cmd.Cancel, cmd.WaitDelay = func() error { return nil }, cluster.Patience
	return cmd
}

// Run runs a script to its end.
func (h *Host) Run(script string) cluster.Result {
	h.t.Helper()
	return cluster.Run(h.t, h.Command(script))
}

// MustRun runs a script, and returns its standard output. The test ends if it fails.
func (h *Host) MustRun(script string) string {
	h.t.Helper()
	r := h.Run(script)
	if r.Status != 0 {
		h.t.Fatalf("on %s: %s\nstatus %d\n%s%s", h.Name, script, r.Status, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Copy copies a file or a folder to another host, and makes the folders above it. The shell reads both paths.
func (h *Host) Copy(from string, to *Host, as string) {
	h.t.Helper()
	receive := to.Command(fmt.Sprintf(`t=$(mktemp -d); tar -xC "$t"; mkdir -p "$(dirname %s)"; mv "$t"/* %[1]s; rmdir "$t"`, as))
	receive.Stdin = strings.NewReader(h.MustRun(fmt.Sprintf(`tar -cC "$(dirname %s)" "$(basename %[1]s)"`, from)))
	if r := cluster.Run(h.t, receive); r.Status != 0 {
		h.t.Fatalf("copy %s from %s to %s: %s", from, h.Name, to.Name, r.Stderr)
	}
}

// Cut drops all that the host sends and is sent. Neither it nor the others are told.
func (h *Host) Cut() {
	h.t.Helper()
	h.network.bridge.MustRun("ip link set " + h.port + " nomaster")
}

// Mend undoes [Host.Cut].
func (h *Host) Mend() {
	h.t.Helper()
	h.network.bridge.MustRun("ip link set " + h.port + " master lan")
}
