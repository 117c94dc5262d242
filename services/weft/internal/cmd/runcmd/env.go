package runcmd

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/resource"
)

// gpuVariable tells CUDA which GPUs to use. Nodes set it.
const gpuVariable = "CUDA_VISIBLE_DEVICES"

var (
	// setByWeft are the variables that every task gets, whatever it is given.
	setByWeft = []string{
		"PWD", "WEFT_APP_ID", "WEFT_CONTAINER_ID", "WEFT_CONTAINER_DIR", "WEFT_NODE", "WEFT_ASK_ID", "WEFT_ASK_INDEX",
		"WEFT_TASK_INDEX", "WEFT_VCORES", "WEFT_MEMORY_MIB",
	}
	// ofThisProcess describe this process, or the container that it is in, and would mislead a task.
	ofThisProcess = []string{
		"OLDPWD", "TMPDIR", "SHLVL", "_", "WEFT_ATTEMPT_ID", "WEFT_PORT", "WEFT_DEADLINE", "WEFT_REQUEUE_FILE", "WEFT_RESTART_COUNT",
		"WEFT_GANG_RANK", "WEFT_GANG_SIZE", "WEFT_GANG_HOSTS", "WEFT_GANG_PORT", "WEFT_GANG_KEY",
	}
	// ofAMember are what PyTorch reads. Away from any gang, they are the user's own.
	ofAMember = []string{"RANK", "WORLD_SIZE", "LOCAL_RANK", "MASTER_ADDR", "MASTER_PORT"}
	// ofAMaster are its way to the cluster. Outside one, they are the user's own.
	ofAMaster = []string{"NATS_URL", "NATS_CREDS", "NATS_CA", "NATS_INBOX_PREFIX"}
)

// environment gives a job the variables of --env-all and --env. Only a value that is on the command line has placeholders.
func (f *runFlags) environment(job *batch.Job) error {
	// Under --local, the GPUs that this process may use are those that the node hands out.
	replaced := f.envAll && !f.local && os.Getenv(gpuVariable) != ""
	if f.envAll || f.local {
		for _, variable := range os.Environ() {
			if name, value, ok := strings.Cut(variable, "="); ok && name != "" && f.passesOn(job, name, value) {
				job.InheritEnv(name, value)
			}
		}
	}
	for _, variable := range f.env {
		name, value, written := strings.Cut(variable, "=")
		inherited, exported := os.LookupEnv(name)
		switch {
		case name == "":
			return fmt.Errorf("--env: %q has no name", variable)
		case !written && !exported:
			return fmt.Errorf("--env: %q is not set here; export it, or give NAME=VALUE", name)
		case slices.Contains(setByWeft, name):
			cli.Note("--env %s has no effect, since Weft sets that for each task", name)
		case name == gpuVariable && !f.choosesGPUs(job):
			replaced = true
		case !written:
			job.InheritEnv(name, inherited)
		default:
			if err := job.SetEnv(name, value); err != nil {
				return fmt.Errorf("--env %s: %w", cli.Plain(name), err)
			}
		}
	}
	if replaced {
		noteGPUsReplaced(job.Resources, "--resource gpu=N")
	}
	return nil
}

// choosesGPUs reports whether a job's tasks use what GPUs they like, as they would without Weft.
func (f *runFlags) choosesGPUs(job *batch.Job) bool {
	return f.local && job.Resources.Others[resource.GPU] == 0
}

func noteGPUsReplaced(size resource.Size, howToAsk string) {
	const why = "%s is replaced, since a node gives each container GPUs of its own, so that no two use the same one"
	if size.Others[resource.GPU] > 0 {
		cli.Note(why, gpuVariable)
	} else {
		cli.Note(why+"; it will be empty unless you ask for some with %s", gpuVariable, howToAsk)
	}
}

// passesOn reports whether a variable of this process would be as true of a task.
func (f *runFlags) passesOn(job *batch.Job, name, value string) bool {
	switch {
	case name == gpuVariable:
		return f.choosesGPUs(job)
	case name == "HOSTNAME":
		return f.local
	case name == "HOME": // this and the next, unless a node gave them to the task that this is in
		return value != os.Getenv("WEFT_CONTAINER_DIR")
	case name == "OMP_NUM_THREADS":
		vcores, err := strconv.ParseFloat(os.Getenv("WEFT_VCORES"), 64)
		return err != nil || value != fmt.Sprint(math.Ceil(vcores))
	case slices.Contains(ofAMember, name):
		return !job.Gang && os.Getenv("WEFT_GANG_RANK") == ""
	case slices.Contains(ofAMaster, name):
		return os.Getenv("WEFT_ATTEMPT_ID") == ""
	}
	return !slices.Contains(setByWeft, name) && !slices.Contains(ofThisProcess, name)
}
