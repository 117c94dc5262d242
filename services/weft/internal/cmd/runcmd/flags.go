package runcmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

// defaultResults has a folder for each run that is not given one.
const defaultResults = "weft-results"

const labelUsage = "start each line of output with its task's index"

type runFlags struct {
	given func(flag string) bool
	stageFlags

	count                    int
	each, colsep, rerun      string
	null, header             bool
	mpi                      bool
	gang, failFast, port     bool
	local, detach, envAll    bool
	retries                  int
	timeout                  time.Duration
	name, cwd, image         string
	memory, vcores           string
	resources, env           []string
	files, archives, outputs []string
	outputDir                string
	folders                  *batch.Folders // those of outputDir, once it has been checked
	label                    bool
	stdin, shell             bool // the second is set by weft shell

	queue, partition, priority string
	constraints                []string
	maxRunning                 int
	wait                       bool
	begin                      time.Time
}

func (f *runFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows CMD is its own, with or without --
	flags.SortFlags = false
	f.given = flags.Changed

	flags.IntVarP(&f.count, "tasks", "n", 1, "run `N` tasks")
	flags.StringVar(&f.each, "each", "", "run one task for each line of `FILE`; - is standard input")
	flags.BoolVarP(&f.null, "null", "0", false, "lines of --each end with a NUL byte, as from find -print0")
	flags.StringVar(&f.colsep, "colsep", "", "read --each as CSV, with columns separated by `CHAR`, such as , or '\\t'")
	flags.BoolVar(&f.header, "header", false, "the first line of --each names the columns")
	flags.StringVar(&f.rerun, "rerun-failed", "", "rerun the unsuccessful tasks of application `ID`, and the stages that depend on them; other flags override its settings, and --each also reruns changed rows")
	flags.BoolVar(&f.gang, "gang", false, "start all tasks together, and set WEFT_GANG_RANK, WEFT_GANG_SIZE, WEFT_GANG_HOSTS and PyTorch's variables")
	flags.BoolVar(&f.mpi, "mpi", false, "run the tasks as the ranks of one MPI job, using the Open MPI or MPICH in their PATH")
	cli.TitleFlags(flags, "Tasks")

	flags.StringVar(&f.memory, "memory", "", "`SIZE` of each task's memory, such as 512M or 1.5G (default: the queue's, or 1G)")
	flags.StringVar(&f.vcores, "vcores", "", "give each task `N` CPU cores, down to 0.001 (default: the queue's, or 1)")
	flags.StringArrayVar(&f.resources, "resource", nil, "give each task `NAME=COUNT`, such as gpu=1 (repeatable)")
	flags.Var((*cli.DurationFlag)(&f.timeout), "timeout", "fail a task that runs longer than `DURATION`, such as 90s, 2h or 1d (default: the queue's default_timeout)")
	cli.TitleFlags(flags, "Resources")

	flags.StringArrayVar(&f.files, "file", nil, "copy the file at `PATH` into each task's folder; {} is the file that the task's line names, and a file:// or hdfs:// URL is read on the node (repeatable)")
	flags.StringArrayVar(&f.archives, "archive", nil, "like --file, but unpack `PATH` (tar, tar.gz or zip): data.zip becomes the folder data")
	flags.StringArrayVar(&f.outputs, "output", nil, "bring back the files in each task's folder that match `GLOB`; a name without wildcards must exist (repeatable)")
	flags.StringVar(&f.outputDir, "output-dir", "", "put the --output files in `DIR`/INDEX, or in DIR if it has a placeholder, as in 'out/{sample}' (default: "+defaultResults+"/ID)")
	flags.StringVar(&f.cwd, "cwd", "", "run tasks in `DIR`, which must exist on every node")
	flags.StringArrayVar(&f.env, "env", nil, "set the variable `NAME[=VALUE]`, by default to your own value (repeatable)")
	flags.BoolVar(&f.envAll, "env-all", false, "pass on your whole environment")
	flags.StringVar(&f.image, "image", "", "run tasks in the Docker `IMAGE`")
	flags.BoolVar(&f.port, "port", false, "give each task a free TCP port, in WEFT_PORT")
	cli.TitleFlags(flags, "Files and environment")

	flags.BoolVar(&f.local, "local", false, "run on this machine, in the current folder and environment; needs no cluster")
	flags.StringVar(&f.queue, "queue", "", "submit to `QUEUE` (default: the cluster chooses)")
	flags.StringVar(&f.priority, "priority", "0", "a higher `N` runs before your other applications; against other users it is capped at the queue's max_priority")
	flags.Lookup("priority").DefValue = "" // or help would show it in quotes
	flags.StringVar(&f.partition, "partition", "", "use only nodes in `PARTITION`")
	flags.StringArrayVar(&f.constraints, "constraint", nil, "use only nodes with the attribute `KEY=VALUE` (repeatable)")
	flags.Var((*cli.FutureFlag)(&f.begin), "begin", "do not start before `TIME`: "+cli.FutureForms)
	flags.IntVar(&f.maxRunning, "max-running", 0, "run at most `N` tasks at once")
	flags.BoolVar(&f.wait, "wait", false, "if no node could ever hold a task, wait for one that can instead of failing")
	cli.TitleFlags(flags, "Where and when")

	f.stageFlags.declare(cmd)
	cli.TitleFlags(flags, "Pipelines")

	flags.IntVar(&f.retries, "retries", 0, "retry a failed task up to `N` times")
	flags.BoolVar(&f.failFast, "fail-fast", false, "stop all tasks once one has failed its last try")
	cli.TitleFlags(flags, "Failures")

	flags.StringVar(&f.name, "name", "", "`NAME` of the application in lists (default: CMD)")
	flags.BoolVar(&f.detach, "detach", false, "print the application's id and return at once; see weft app attach")
	flags.BoolVar(&f.label, "label", false, labelUsage)
	flags.BoolVar(&f.stdin, "stdin", false, "connect your standard input and output to a single task")
	cli.TitleFlags(flags, "Following the run")
}

// job returns the job that the command line describes. Every error is the user's.
func (f *runFlags) job(command []string) (*batch.Job, error) {
	switch {
	case f.given("tasks") && f.given("each"):
		return nil, errors.New("give -n or --each, not both")
	case f.count < 1:
		return nil, fmt.Errorf("-n must be 1 or more, not %d", f.count)
	case f.given("colsep") && !f.given("each"):
		return nil, errors.New("--colsep splits the lines of a list; give one with --each")
	case f.null && (!f.given("each") || f.given("colsep")):
		return nil, errors.New("--null needs a list with no columns; give --each, and not --colsep")
	case f.header && !f.given("colsep"):
		return nil, errors.New("--header names columns; say what separates them, as in --colsep ,")
	case f.local && f.detach:
		return nil, errors.New("--detach cannot go with --local, whose cluster ends with this command; start one with `weft dev`")
	case f.local && f.given("config"):
		return nil, errors.New("--config cannot go with --local, which brings its own cluster")
	case f.stdin && f.each == "-":
		return nil, errors.New("--stdin cannot go with --each -, which reads standard input itself")
	case f.waitsForTyping(command):
		return nil, fmt.Errorf("a task has no terminal, so %s would end at once; for one, use: weft shell -- %[1]s", cli.ShellWord(command[0]))
	case len(command) == 0:
		return nil, errors.New("there is no command to run; put it after --, as in: weft run -n 3 -- hostname")
	}
	job := &batch.Job{
		Name:  fmt.Sprintf("%.60s", cli.Plain(filepath.Base(command[0]))),
		Batch: client.Batch{Launch: launch.Spec{Command: command}, Count: f.count, Gang: f.gang || f.mpi, MPI: f.mpi},
	}
	if f.upstream != nil {
		job.Inherit(f.upstream)
	}
	if f.given("each") {
		if err := f.readList(job); err != nil {
			return nil, fmt.Errorf("--each %s: %w", f.each, err)
		}
	}
	return job, f.apply(job)
}

// apply sets in a job, which is new or is to run again, what the flags that were given say. Then it checks the job.
func (f *runFlags) apply(job *batch.Job) error {
	job.Name = strings.ToValidUTF8(cmp.Or(f.name, job.Name), "\uFFFD")
	if err := check.AppName(job.Name); err != nil {
		return cli.FlagError(err)
	}
	if f.label && f.detach {
		return errors.New("--label cannot go with --detach, which prints no output; give it to `weft app attach` or `weft logs`")
	}
	for _, step := range []func(*batch.Job) error{f.shared, f.size, f.schedule, f.input, f.process, (*batch.Job).Check, f.results} {
		if err := step(job); err != nil {
			return err
		}
	}
	return nil
}

func override[T any](f *runFlags, flag string, setting *T, value T) {
	if f.given(flag) {
		*setting = value
	}
}

// process fills in what each task starts with.
func (f *runFlags) process(job *batch.Job) error {
	l := &job.Launch
	override(f, "timeout", &l.Timeout, f.timeout)
	override(f, "image", &l.Image, f.image)
	override(f, "port", &l.Port, f.port)
	if f.given("output") {
		if err := job.SetOutputs(f.outputs); err != nil {
			return fmt.Errorf("--output: %w", err)
		}
	}
	for i, from := range slices.Concat(f.files, f.archives) {
		if err := job.AddFile(from, i >= len(f.files)); err != nil {
			return err
		}
	}
	// In one folder for all, nobody could tell which task had written a file.
	if f.cwd != "" || f.local && len(l.Outputs) == 0 {
		if err := job.SetCwd(f.cwd); err != nil {
			return fmt.Errorf("--cwd: %w", err)
		}
	}
	return f.environment(job)
}

// shared refuses placeholders in the flags whose value is the same for every task.
func (f *runFlags) shared(job *batch.Job) error {
	values := map[string][]string{
		"image": {f.image}, "memory": {f.memory}, "vcores": {f.vcores}, "resource": f.resources,
		"queue": {f.queue}, "partition": {f.partition}, "constraint": f.constraints,
	}
	for _, flag := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[flag] {
			if _, err := job.Shared(flag, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// results refuses, before anything has run, a folder in which results could not be put without loss.
func (f *runFlags) results(job *batch.Job) (err error) {
	switch wanted := len(job.Launch.Outputs) > 0; {
	case f.outputDir != "" && !wanted:
		return errors.New("--output-dir is where the files of --output go; give that too")
	case f.outputDir != "" && f.detach:
		return fmt.Errorf("--output-dir cannot go with --detach; get the files later with `weft app fetch ID %s`", cli.Plain(cli.ShellWord(f.outputDir)))
	case wanted && job.Launch.Cwd != "":
		cli.Note("--output keeps only files in a task's own folder, $WEFT_CONTAINER_DIR, and not those in --cwd")
	case wanted && f.local:
		cli.Note("with --output each task runs in an empty folder of its own, as on a cluster; --file puts files there")
	}
	if len(job.Launch.Outputs) == 0 || f.detach {
		return nil
	}
	dir := defaultResults
	if f.outputDir != "" {
		if f.folders, err = chooseFolders(job, f.outputDir); err != nil {
			return fmt.Errorf("--output-dir: %w", err)
		}
		dir = f.folders.Root
	}
	if _, err := probe(dir); err != nil {
		return fmt.Errorf("results cannot be put in %s: %w; choose another folder with --output-dir", dir, err)
	}
	if f.folders == nil {
		return nil
	}
	if err := checkUnused(job, f.folders); err != nil {
		return fmt.Errorf("--output-dir: %w", err)
	}
	return nil
}

// schedule fills in where, when and how often the job's tasks may run.
func (f *runFlags) schedule(job *batch.Job) error {
	switch {
	case f.given("max-running") && f.maxRunning < 1:
		return fmt.Errorf("--max-running must be 1 or more, not %d", f.maxRunning)
	case f.local && (f.partition != "" || len(f.constraints) > 0 || f.wait):
		return errors.New("--partition, --constraint and --wait cannot go with --local, whose one node is this machine")
	}
	priority, err := cli.ParsePriority(f.priority)
	if err != nil {
		return fmt.Errorf("--priority: %w", err)
	}
	attributes, err := cli.ParseLabels(f.partition, "constraint", f.constraints)
	override(f, "priority", &job.Priority, priority)
	override(f, "constraint", &job.Attributes, attributes)
	override(f, "queue", &job.Queue, strings.TrimSpace(f.queue))
	override(f, "partition", &job.Partition, f.partition)
	override(f, "max-running", &job.MaxRunning, f.maxRunning)
	override(f, "wait", &job.Wait, f.wait)
	override(f, "retries", &job.Retries, f.retries)
	override(f, "fail-fast", &job.FailFast, f.failFast)
	return err
}

// size leaves at 0 what was never given, which stands for the queue's default.
func (f *runFlags) size(job *batch.Job) (err error) {
	size := &job.Resources
	if f.given("memory") {
		if size.Memory, err = resource.ParseMemory(f.memory); err != nil {
			return fmt.Errorf("--memory: %w", err)
		}
	}
	if f.given("vcores") {
		if size.VCores, err = resource.ParseCores(f.vcores); err != nil {
			return fmt.Errorf("--vcores: %w", err)
		}
	}
	if f.given("memory") && size.Memory == 0 || f.given("vcores") && size.VCores == 0 {
		return errors.New("a task needs some memory and some vcores; leave out --memory or --vcores for the queue's default")
	}
	others, err := cli.ParseCounted(f.resources)
	if err != nil {
		return err
	}
	override(f, "resource", &size.Others, others)
	return cli.FlagError(check.Resources(size.Proto()))
}
