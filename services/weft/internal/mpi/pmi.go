package mpi

import (
	"bufio"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/weftrm/weft/shared/status"
)

// maxValue is the longest value that a rank may store, as under MPICH's own mpiexec.
const maxValue = 1024

// pmiVariables tell a rank that its process manager is at its first extra file.
func pmiVariables(rank, size int, local []int) []string {
	return []string{
		"PMI_FD=3", "PMI_RANK=" + strconv.Itoa(rank), "PMI_SIZE=" + strconv.Itoa(size),
		"MPIR_CVAR_PMI_VERSION=1", // MPICH 5 would not choose between this and Open MPI's PMIx
		"MPI_LOCALNRANKS=" + strconv.Itoa(len(local)), "MPI_LOCALRANKID=" + strconv.Itoa(slices.Index(local, rank)),
	}
}

func pmiSocket() (ours, theirs *os.File, _ error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	err = syscall.SetNonblock(fds[0], true) // so that closing it ends a read
	return os.NewFile(uintptr(fds[0]), "pmi"), os.NewFile(uintptr(fds[1]), "pmi"), err
}

// relayPMI passes a rank's requests to the coordinator, until the socket is closed.
func relayPMI(socket *os.File, to *link) {
	for lines := bufio.NewScanner(socket); lines.Scan(); {
		to.send(message{PMI: lines.Text()})
	}
}

// pmiServer speaks version 1 of the Process Management Interface: a store in which ranks leave their addresses, and a barrier.
// Each request and each answer is a line of KEY=VALUE.
type pmiServer struct {
	size    int
	answer  func(rank int, line string)
	values  map[string]string
	active  map[int]bool // between init and finalize
	waiting []int        // at the barrier
	gone    []int        // a script may run several programs in turn, and leave out the later ones on some ranks
}

func newPMIServer(leaders []int, answer func(rank int, line string)) *pmiServer {
	return &pmiServer{size: len(leaders), answer: answer, values: map[string]string{"PMI_process_mapping": processMapping(leaders)}, active: map[int]bool{}}
}

// handle answers a request. If the job cannot go on, it says because of whom, and whether that is sure.
func (s *pmiServer) handle(rank int, request string) (culprit int, _ *Failure, sure bool) {
	fields := map[string]string{}
	for field := range strings.FieldsSeq(request) {
		key, value, _ := strings.Cut(field, "=")
		fields[key] = value
	}
	reply := func(format string, args ...any) { s.answer(rank, fmt.Sprintf("cmd="+format, args...)) }
	switch fields["cmd"] {
	case "init":
		if fields["pmi_version"] != "1" {
			return rank, failed(1, "its MPI asks for version %s of PMI, and Weft has version 1", fields["pmi_version"]), false
		}
		s.active[rank] = true
		reply("response_to_init pmi_version=1 pmi_subversion=1 rc=0")
	case "get_maxes":
		reply("maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=%d", maxValue)
	case "get_appnum":
		reply("appnum rc=0 appnum=0")
	case "get_universe_size":
		reply("universe_size rc=0 size=%d", s.size)
	case "get_my_kvsname":
		reply("my_kvsname rc=0 kvsname=%s", s.name())
	case "put":
		s.values[fields["key"]] = fields["value"]
		reply("put_result rc=0 msg=success")
	case "get":
		if value, ok := s.values[fields["key"]]; ok {
			reply("get_result rc=0 msg=success value=%s", value)
		} else {
			reply("get_result rc=-1 msg=key_not_found value=unknown")
		}
	case "barrier_in":
		return s.enterBarrier(rank)
	case "finalize":
		delete(s.active, rank)
		reply("finalize_ack rc=0")
	case "abort":
		code, _ := strconv.Atoi(fields["exitcode"])
		return rank, failed(max(status.Exit(code&0xff), 1), "rank %d aborted the job with code %d", rank, code), false
	default:
		return rank, failed(1, "rank %d asked for %.60q, which Weft does not do: a job cannot spawn ranks or publish names", rank, request), false
	}
	return 0, nil, false
}

// name differs between the jobs on a machine, since MPICH derives the names of shared things from it.
func (*pmiServer) name() string {
	return fmt.Sprint("weft_", os.Getenv("WEFT_CONTAINER_ID"), "_", os.Getpid())
}

// removeMPICHSegments removes a job's shared memory, which MPICH 5 itself does only in MPI_Finalize. MPICH has no setting for
// the folder, and names the files by a hash of the job's name. Every member calls this, since any may have been killed.
func removeMPICHSegments(dir, job string) {
	if job == "" {
		return
	}
	hash := fnv.New32a()
	hash.Write([]byte(job))
	segments, _ := filepath.Glob(filepath.Join(dir, fmt.Sprintf("mpich_*_%x_*", hash.Sum32()))) // the pattern is sound
	for _, segment := range segments {
		_ = os.Remove(segment) // another member may have been first
	}
}

func (s *pmiServer) enterBarrier(rank int) (culprit int, _ *Failure, sure bool) {
	s.waiting = append(s.waiting, rank)
	if len(s.waiting) == s.size {
		for _, waiter := range s.waiting {
			s.answer(waiter, "cmd=barrier_out rc=0")
		}
		s.waiting = nil
	}
	return s.stuck()
}

// exited is for a rank whose status is 0.
func (s *pmiServer) exited(rank int) (culprit int, _ *Failure, sure bool) {
	if s.active[rank] {
		return rank, leftEarly(rank), true
	}
	s.gone = append(s.gone, rank)
	return s.stuck()
}

func (s *pmiServer) stuck() (culprit int, _ *Failure, sure bool) {
	if len(s.waiting) == 0 || len(s.gone) == 0 {
		return 0, nil, false
	}
	return s.gone[0], neverJoined(s.gone[0]), true
}

// processMapping says which ranks share a machine, as blocks of (first machine, machines, ranks on each), which repeat.
// If that is too long for a value, it puts each rank on a machine of its own, which is slower and still right.
func processMapping(leaders []int) string {
	machines := slices.Compact(slices.Sorted(slices.Values(leaders)))
	period := 1
	for !slices.Equal(leaders[period:], leaders[:len(leaders)-period]) {
		period++
	}
	type block struct{ first, machines, ranks int }
	var blocks []block
	for start, end := 0, 0; start < period; start = end {
		for end < period && leaders[end] == leaders[start] {
			end++
		}
		machine, last := slices.Index(machines, leaders[start]), len(blocks)-1
		if last >= 0 && blocks[last].ranks == end-start && blocks[last].first+blocks[last].machines == machine {
			blocks[last].machines++
		} else {
			blocks = append(blocks, block{machine, 1, end - start})
		}
	}
	var text strings.Builder
	for _, b := range blocks {
		fmt.Fprintf(&text, ",(%d,%d,%d)", b.first, b.machines, b.ranks)
	}
	if mapping := "(vector" + text.String() + ")"; len(mapping) < maxValue-100 { // the rest of its line counts too
		return mapping
	}
	return fmt.Sprintf("(vector,(0,%d,1))", len(leaders))
}
