package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/batch"
	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

type runFlags struct {
	local, detach, envAll bool
	count, retries        int
	each, name, cwd       string
	memory, vcores        string
	resources, files, env []string

	queue, partition, priority string
	constraints                []string
	maxRunning                 int
	wait                       bool

	archives, outputs []string
	image             string
	timeout           time.Duration
}

func (f *runFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows CMD is its own, with or without --
	flags.SortFlags = false
	flags.IntVarP(&f.count, "tasks", "n", 1, "run `N` tasks")
	flags.StringVar(&f.each, "each", "", "run a task for each line of `FILE` (- is standard input), in place of {} or as the last argument")
	flags.BoolVar(&f.local, "local", false, "use a temporary cluster on this machine, with the current folder and environment")
	flags.BoolVar(&f.detach, "detach", false, "print the application's id, and do not wait")
	flags.StringVar(&f.name, "name", "", "the application's `name` (default: that of CMD)")
	flags.StringVar(&f.memory, "memory", "", "each task's memory, a `size` such as 512M (default: the queue's, or 1G)")
	flags.StringVar(&f.vcores, "vcores", "", "each task's `cores`, down to 0.001 (default: the queue's, or 1)")
	flags.StringArrayVar(&f.resources, "resource", nil, "another resource of each task, as `NAME=COUNT`; may be repeated")
	flags.StringVar(&f.queue, "queue", "", "run in the queue with this `name` (default: the cluster chooses)")
	flags.StringVar(&f.priority, "priority", "0", "a `number`; in a queue, the application with the highest goes first")
	flags.StringVar(&f.partition, "partition", "", "run tasks in the partition with this `name`")
	flags.StringArrayVar(&f.constraints, "constraint", nil, "run tasks only on nodes with the attribute `KEY=VALUE`; may be repeated")
	flags.IntVar(&f.maxRunning, "max-running", 0, "run at most `N` tasks at once")
	flags.BoolVar(&f.wait, "wait", false, "if no node could hold a task, wait for one that can, and do not fail")
	flags.StringArrayVar(&f.files, "file", nil, "put the file at `PATH`, or at a file:// URL on the node, in each task's folder; may be repeated")
	flags.StringArrayVar(&f.archives, "archive", nil, "like --file, but unpack the tar, tar.gz or zip file at `PATH` into a folder of its name")
	flags.StringArrayVar(&f.outputs, "output", nil, "keep the files in each task's folder that match `GLOB`; may be repeated")
	flags.StringVar(&f.image, "image", "", "run tasks in the Docker image with this `name`")
	flags.DurationVar(&f.timeout, "timeout", 0, "stop a task that has run for this `long`, such as 30s or 2h")
	flags.IntVar(&f.retries, "retries", 0, "run a task that fails up to `N` more times")
	flags.StringVar(&f.cwd, "cwd", "", "run tasks in `DIR`, which every node must have")
	flags.StringArrayVar(&f.env, "env", nil, "give tasks a variable, as `NAME[=VALUE]`; may be repeated")
	flags.BoolVar(&f.envAll, "env-all", false, "give tasks all of this environment")
}

// job returns the job that the command line describes. Every error is the user's.
func (f *runFlags) job(command []string, given func(flag string) bool) (_ *batch.Job, err error) {
	switch {
	case given("tasks") && given("each"):
		return nil, errors.New("give -n or --each, not both")
	case f.count < 1:
		return nil, fmt.Errorf("-n must be 1 or more, not %d", f.count)
	case f.timeout < 0:
		return nil, fmt.Errorf("--timeout must be a time such as 30s, or 0 for none, not %s", f.timeout)
	case f.local && f.detach:
		return nil, errors.New("--detach cannot go with --local, whose cluster ends with this command; start one with `weft dev`")
	case f.local && given("config"):
		return nil, errors.New("--config cannot go with --local, which brings its own cluster")
	case len(command) == 0:
		return nil, errors.New("there is no command to run; put it after --, as in: weft run -n 3 -- hostname")
	}
	job := &batch.Job{
		Name:   strings.ToValidUTF8(cmp.Or(f.name, fmt.Sprintf("%.60s", plain(filepath.Base(command[0])))), "\uFFFD"),
		Launch: launch.Spec{Command: command, Image: f.image, Timeout: f.timeout, Outputs: f.outputs}, Retries: f.retries, Count: f.count,
	}
	if err := check.AppName(job.Name); err != nil {
		return nil, flagError(err)
	}
	for i, from := range slices.Concat(f.files, f.archives) {
		if err := job.AddFile(from, i >= len(f.files)); err != nil {
			return nil, err
		}
	}
	if job.Resources, err = f.size(given); err != nil {
		return nil, err
	}
	if err := f.schedule(job, given); err != nil {
		return nil, err
	}
	if job.Launch.Env, err = f.environment(); err != nil {
		return nil, err
	}
	if f.cwd != "" || f.local {
		if job.Launch.Cwd, err = filepath.Abs(f.cwd); err != nil {
			return nil, fmt.Errorf("find the folder to run in: %w", err)
		}
	}
	if given("each") {
		if job.Lines, err = readList(f.each); err != nil {
			return nil, fmt.Errorf("--each %s: %w", f.each, err)
		}
		job.Count = 0
		if task := slices.IndexFunc(job.Lines, func(line string) bool { return strings.TrimSpace(line) == "" }); task >= 0 {
			fmt.Fprintf(os.Stderr, "weft: the line of task %d looks empty but is %.40q, so it is run; remove the spaces to skip it\n", task, job.Lines[task])
		}
	}
	return job, job.Check()
}

// schedule fills in where and when the job's tasks may run.
func (f *runFlags) schedule(job *batch.Job, given func(flag string) bool) (err error) {
	switch {
	case given("max-running") && f.maxRunning < 1:
		return fmt.Errorf("--max-running must be 1 or more, not %d", f.maxRunning)
	case f.local && (f.partition != "" || len(f.constraints) > 0 || f.wait):
		return errors.New("--partition, --constraint and --wait cannot go with --local, whose one node is this machine")
	}
	job.Queue, job.Partition, job.MaxRunning, job.Wait = strings.TrimSpace(f.queue), f.partition, f.maxRunning, f.wait
	if job.Priority, err = parsePriority(f.priority); err != nil {
		return fmt.Errorf("--priority: %w", err)
	}
	job.Attributes, err = parseLabels(f.partition, "constraint", f.constraints)
	return err
}

// size leaves at 0 what was not given, which stands for the queue's default.
func (f *runFlags) size(given func(flag string) bool) (size resource.Size, err error) {
	if given("memory") {
		if size.Memory, err = resource.ParseMemory(f.memory); err != nil {
			return size, fmt.Errorf("--memory: %w", err)
		}
	}
	if given("vcores") {
		if size.VCores, err = resource.ParseCores(f.vcores); err != nil {
			return size, fmt.Errorf("--vcores: %w", err)
		}
	}
	if given("memory") && size.Memory == 0 || given("vcores") && size.VCores == 0 {
		return size, errors.New("a task needs some memory and some vcores; leave out --memory or --vcores for the queue's default")
	}
	if size.Others, err = parseCounted(f.resources); err != nil {
		return size, err
	}
	return size, flagError(check.Resources(size.Proto()))
}

// flagError names the flag in place of the field of a request that it fills.
func flagError(err error) error {
	refusal, ok := errors.AsType[*apierr.Error](err)
	if !ok {
		return err
	}
	flag := refusal.Field
	if flag == "memory_mib" {
		flag = "memory, in MiB"
	} else if kind, ok := strings.CutPrefix(flag, "others"); ok {
		flag = "resource" + strings.Replace(kind, ".", " ", 1)
	}
	return fmt.Errorf("--%s: %s", flag, refusal.Message)
}

// parseCounted reads the values of --resource.
func parseCounted(pairs []string) (map[string]int64, error) {
	counts := map[string]int64{}
	for _, text := range pairs {
		name, value, _ := strings.Cut(text, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		count, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		switch {
		case name == "memory" || name == "vcores":
			return nil, fmt.Errorf("--resource: %s has its own flag, --%[1]s", name)
		case name == "" || err != nil || count < 0:
			return nil, fmt.Errorf("--resource: %q is not a name and a whole number, such as gpu=1", text)
		}
		counts[name] = count
	}
	return counts, nil
}

func (f *runFlags) environment() (map[string]string, error) {
	env := map[string]string{}
	if f.envAll || f.local {
		for _, variable := range os.Environ() {
			if name, value, ok := strings.Cut(variable, "="); ok && name != "" {
				env[name] = value
			}
		}
	}
	for _, variable := range f.env {
		name, value, ok := strings.Cut(variable, "=")
		if !ok {
			value, ok = os.LookupEnv(name)
		}
		switch {
		case name == "":
			return nil, fmt.Errorf("--env: %q has no name", variable)
		case !ok:
			return nil, fmt.Errorf("--env: %q is not set here; export it, or give NAME=VALUE", name)
		}
		env[name] = value
	}
	return env, nil
}

func readList(path string) ([]string, error) {
	if path == "-" {
		return batch.ReadLines(os.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller says the path
	}
	defer file.Close()
	return batch.ReadLines(file)
}
