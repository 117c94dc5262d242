// Package config owns the settings of the services: their file, their variables and flags, their defaults and their checks.
package config

import (
	"fmt"
	"math"
	"net/netip"
	"os"
	"runtime"
	"time"

	"github.com/shirou/gopsutil/v4/mem"

	"github.com/weftrm/weft/services/internal/system/cgroup"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// Config is a cluster's file for its services, checked, with defaults filled in and absolute paths.
type Config struct {
	URL         string // of NATS; several are separated by commas
	CA          string // the file of certificates that NATS is checked against, or ""
	CAData      string // those certificates themselves, in place of CA
	Credentials string // the folder of service and node credentials
	Index       string // the folder of history's index
	Replicas    int
	Timeouts    Timeouts
	Storage     Storage
	Monitor     Listener // for the health and metrics of a service that runs alone
	Web         Web
	Yarn        Yarn
	Node        Node

	sources *Sources // nil unless they hold keys or certificates, which are read again at each reconnect
}

// Timeouts say how long the cluster waits before it gives something up.
type Timeouts struct {
	NodeExpiry   time.Duration // for a silent node
	MasterExpiry time.Duration // for a silent master
	LaunchExpiry time.Duration // for a container that is never launched
	Lease        time.Duration // for a silent leader
}

// Listener says where a service answers HTTP.
type Listener struct {
	Host      string
	Port      *int   // nil is the service's own, or any if that is taken; 0 is any
	Cert, Key string // files; both or neither
}

// Web is what only web reads.
type Web struct {
	Listener
	URL string // where users reach it, with no path, or "" if that is where it listens
}

// Yarn is what the Hadoop gateway reads, and its listener on each node.
type Yarn struct {
	Host                        string // by which clients and nodes reach the gateway; "" if it is off
	Listen                      string // the address that is bound
	Port, MasterPort, ProxyPort int    // for clients, for masters, and for masters' pages
	NodeHost                    string // by which masters reach this node
	NodeListen                  string // the address that this node binds
	NodePort                    int
	Networks                    []netip.Prefix    // who may connect, besides this machine
	Users                       []ids.User        // whom it acts for
	Env                         map[string]string // what containers inherit, such as JAVA_HOME
	HDFS                        string            // the URL of the default file system, or a folder with its settings; "" is none
	KeyLife                     time.Duration     // how often the keys of tokens roll
}

// Node is what only a node manager reads.
type Node struct {
	Name       ids.Node
	CredsData  string // its credentials themselves, in place of its file in Credentials
	ConfigFile string // the file that these settings were read from, or ""
	Dir, Rack  string
	Partition  string
	Attributes map[string]string
	Capacity   resource.Size
	Limits     Limits
	Processes  int // the most processes and threads of one container
	RunAs      RunAs
	SharedDirs []string // those in /tmp and /dev/shm that containers see, though they have their own
	OnStop     OnStop
	Images     bool            // it runs launches that name a Docker image
	KillGrace  time.Duration   // from SIGTERM to SIGKILL
	LogLimit   resource.Memory // of the output of one container
	FileCache  resource.Memory // of the uploads that no container is being given
	RoomWait   time.Duration   // how long a task waits for room for its standard output or results, before it fails
	KeepAge    time.Duration   // how long what the cluster could not take is kept, and offered again
	Health     Health

	// IgnoreGPUs is no setting. The node then offers no GPU, and leaves it to containers which they use.
	IgnoreGPUs bool
}

// AppsFolder is in [Node.Dir], and has a folder for each application that has asked for one, named by its id.
const AppsFolder = "apps"

// Health says how a node checks itself. The zero value is not at all.
type Health struct {
	DiskLimit         int    // how full its disk may be, in percent; 0 leaves the disk unchecked
	Script            string // a program's path, or ""
	Interval, Timeout time.Duration
}

// Limits says how a node holds containers to their sizes. The zero value is with cgroups if it can, and
// otherwise as [LimitsWatch].
type Limits string

// The other ways.
const (
	LimitsWatch Limits = "watch" // by watching the process tree
	LimitsOff   Limits = "off"   // containers are only measured
)

// RunAs says whose the processes of containers are: a constant, or the name of a system account.
type RunAs string

// The choices other than one account.
const (
	RunAsSubmitter RunAs = "submitter" // which only root can do
	RunAsSelf      RunAs = "self"
)

// Switches reports whether containers belong to other accounts than this process's.
func (r RunAs) Switches() bool { return os.Geteuid() == 0 && r != RunAsSelf && r != "root" }

// OnStop says what becomes of containers when their manager ends.
type OnStop string

// The choices. The last is no setting.
const (
	OnStopKeep    OnStop = "keep"    // they run on, for the next manager
	OnStopKill    OnStop = "kill"    // they are stopped, but outlive a manager that is killed
	OnStopAbandon OnStop = "abandon" // they end even then, since there will be no next manager
)

// Machine returns the memory and cores of this machine, or as much of them as this process's cgroups allow.
func Machine() (resource.Size, error) {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return resource.Size{}, fmt.Errorf("measure this machine's memory: %w", err)
	}
	size := resource.Size{Memory: resource.Memory(memory.Total >> 20), VCores: resource.Cores(runtime.NumCPU()) * resource.Core}
	own := cgroup.Own()
	if bytes, limited := own.Memory(); limited {
		size.Memory = min(size.Memory, resource.Memory(bytes/(1<<20)))
	}
	if cores, limited := own.Cores(); limited {
		size.VCores = min(size.VCores, resource.Cores(math.Ceil(cores*float64(resource.Core))))
	}
	return size, nil
}
