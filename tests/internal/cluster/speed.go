package cluster

import (
	"flag"
	"os"
	"os/exec"
	"testing"

	"github.com/shirou/gopsutil/v4/disk"
)

// tuning is further variables for every process that a test starts.
var tuning []string

// Slow skips a test under -short, as in `make test`. It is for one that cannot be made quick, and says why.
func Slow(t testing.TB, why string) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow: " + why)
	}
}

// QuickMain is [Main] for tests that measure nothing, and do not care what kind of disk they are on.
// A cluster then starts in a third of the CPU time. Benchmarks run as they would under Main.
func QuickMain(m *testing.M) {
	flag.Parse()
	if flag.Lookup("test.bench").Value.String() == "" {
		tuning = []string{"GOGC=400"}
		if testing.Short() { // so the full run still has goroutines that truly run at once
			tuning = append(tuning, "GOMAXPROCS=1")
		}
		if os.Getenv("TMPDIR") == "" && canHoldClusters(inMemory) {
			_ = os.Setenv("TMPDIR", inMemory) // it fails only for a bad name
		}
	}
	Main(m)
}

// inMemory is a folder in which fsync costs nothing.
const inMemory = "/dev/shm"

// canHoldClusters is false in most containers, where the folder is small and its files cannot be run.
func canHoldClusters(dir string) bool {
	const room = 4 << 30
	if usage, err := disk.Usage(dir); err != nil || usage.Free < room {
		return false
	}
	return exec.Command("sh", "-c", `f=$(mktemp "$0/weft-XXXXXX") || exit; trap 'rm "$f"' EXIT; chmod +x "$f" && "$f"`, dir).Run() == nil
}
