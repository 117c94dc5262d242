package slurm

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

func TestTheCommandLineOverridesVariablesAndTheyOverrideDirectives(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("job.sh", `#!/bin/sh
#SBATCH -J script --account=script
#SBATCH	--output "a b.out" -c 2 --mem=64M # a comment
#SBATCH --mail-type=END
echo "$SLURM_JOB_NAME $SLURM_JOB_ACCOUNT $WEFT_VCORES $WEFT_MEMORY_MIB $1"
#SBATCH --hold
exit 3
`)
	cmd := s.command("sbatch", "--wait", "--job-n=line", "job.sh", "--an argument")
	cmd.Env = append(cmd.Env, "SBATCH_JOB_NAME=variable", "SBATCH_ACCOUNT=variable")
	got := cluster.Run(t, cmd)
	if got.Status != 3 || !strings.HasPrefix(got.Stdout, "Submitted batch job ") || got.Stderr != "sbatch: warning: --mail-type has no effect in Weft\n" {
		t.Errorf("sbatch gave %+v", got)
	}
	if got, want := s.read("a b.out"), "line variable 2 64 --an argument\n"; got != want {
		t.Errorf("the job printed %q, want %q", got, want)
	}
	if note := cluster.RunIn(t, s.Cluster, s.folder, nil, "--file", "job.sh", "--", "sh", "job.sh").Stderr; !strings.Contains(note, "submit it with sbatch") {
		t.Errorf("weft run said %q", note)
	}
}

func TestExportChoosesAJobsVariables(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for export, want := range map[string]string{"ALL": "1 2", "NONE": "", "A": "1", `'A=x,y',B={"b":1}`: `x,y {"b":1}`} {
		cmd := s.command("sbatch", "--wait", "--output=out", "--export="+export)
		cmd.Env, cmd.Stdin = append(cmd.Env, "A=1", "B=2"), strings.NewReader("#!/bin/sh\necho $A $B\n")
		if got := cluster.Run(t, cmd); got.Status != 0 || s.read("out") != want+"\n" {
			t.Errorf("--export=%s gave %+v and %q, want %q", export, got, s.read("out"), want)
		}
	}
}

func TestAJobPassesOnItsUsersVariablesAndNotItsOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("next.sh", "#!/bin/sh\n#SBATCH -Q --wait -c3\necho $OMP_NUM_THREADS $RANK $SLURM_MPI_TYPE $SLURM_NTASKS\n")
	s.must("sbatch", "--wait", "--export=NONE", "-n2", "--wrap", `unset SLURM_EXPORT_ENV
		sbatch -o script next.sh & srun -n1 sbatch -o step next.sh &
		OMP_NUM_THREADS=7 RANK=8 SLURM_MPI_TYPE=pmix sbatch -o own next.sh; wait`)
	s.wantText("script", "3\n")
	s.wantText("step", "3\n")
	s.wantText("own", "7 8 pmix\n")
}

func TestOptionsThatComeToNothingGetAWarning(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	_, r := s.runScript("srun --cpus-per-gpu=1 --gres=fpga true", "--mem-per-gpu=4G", "--cpus-per-gpu=2", "-o", "out")
	expect.Result(t, r, 0, "--mem-per-gpu has no effect", "--cpus-per-gpu has no effect")
	s.wantText("out", "srun: warning: --cpus-per-gpu has no effect.*\nsrun: warning: --gres=fpga has no effect.*\n")
}

func TestJobsWaitForTheirDependencies(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first := s.submit("-J", "one", "--array=1-5:2%2", "--wrap", `until [ -e go ]; do sleep 0.05; done; echo first >>log; [ $SLURM_ARRAY_TASK_ID != 3 ]`)
	each := s.submit("--array=1,3,5", "-d", "aftercorr:"+first, "--wrap", `echo $SLURM_ARRAY_TASK_ID >>each`)
	never := s.submit("-d", "afterok:"+first, "--wrap", "echo never >>log")
	namesake := s.submit("-J", "one", "-d", "singleton", "--wrap", "echo namesake >>log")
	s.write("go", "")
	s.submit("--wait", "-d", "afterany:"+each+":"+never+","+namesake, "--wrap", "echo last >>log")
	if got, want := s.read("log"), "first\nfirst\nfirst\nnamesake\nlast\n"; got != want {
		t.Errorf("the jobs wrote %q, want %q", got, want)
	}
	if got := slices.Sorted(strings.FieldsSeq(s.read("each"))); !slices.Equal(got, []string{"1", "5"}) {
		t.Errorf("after aftercorr, tasks %q ran", got)
	}
	_, err := os.Stat(filepath.Join(s.folder, "slurm-"+first+"_3.out"))
	expect.NoError(t, err)
}

func TestSbatchRefusesAsSlurmDoesAndNamesWhatWeftCannotHonour(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const failed = "sbatch: error: Batch job submission failed: "
	for _, c := range []struct {
		args, script string
		status       int
		says         string
	}{
		{"--foo", "", 255, "sbatch: unrecognized option '--foo'\nTry \"sbatch --help\" for more information\n"},
		{"-J", "", 255, "sbatch: option requires an argument -- 'J'\n"},
		{"--me=1", "", 255, "sbatch: option '--me=1' is ambiguous"},
		{"--mem=1.5G", "", 255, "sbatch: error: Invalid --mem specification\n"},
		{"-c0", "", 1, "sbatch: error: Invalid numeric value \"0\" for --cpus-per-task.\n"},
		{"missing.sh", "", 1, "sbatch: error: Unable to open file missing.sh\n"},
		{"", "true\r\n", 1, "sbatch: error: Batch script contains DOS line breaks (\\r\\n)\nsbatch: error: instead"},
		{"", "#SBATCH -J a b\n", 255, "sbatch: error: Invalid directive found in batch script: b\n"},
		{"", "#PBS -N a\n", 1, "sbatch: error: #PBS lines are not supported"},
		{"", "#SBATCH --nodelist=a\n", 1, "sbatch: error: --nodelist is not supported by Weft"},
		{"-a5-1", "", 1, failed + "Invalid job array specification\n"},
		{"-a1-2 -N2", "", 1, failed + "--array for a job of several nodes is not supported"},
		{"-pnone", "", 1, "sbatch: error: invalid partition specified: none\n" + failed + "Invalid partition name specified\n"},
		{"-qnone", "", 1, failed + "Invalid qos specification"},
		{"-c65", "", 1, failed + "Requested node configuration is not available\n"},
		{"--gres=fpga", "", 1, "sbatch: error: Invalid generic resource (gres) specification\n"},
		{"-dafterok:999999", "", 1, failed + "Job dependency problem"},
		{"-dafternotok:1", "", 1, failed + "--dependency=afternotok is not supported"},
	} {
		cmd := s.command("sbatch", strings.Fields(c.args)...)
		cmd.Stdin = strings.NewReader("#!/bin/sh\n" + c.script)
		if got := cluster.Run(t, cmd); got.Status != c.status || got.Stdout != "" || !strings.HasPrefix(got.Stderr, c.says) {
			t.Errorf("sbatch %s with %q gave %+v, want status %d and %q", c.args, c.script, got, c.status, c.says)
		}
	}
}

func TestInstallReplacesOnlyItsOwnLinks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.MustRun("slurm", "install", s.bin)
	s.write("sbatch", "another program")
	got := s.Run("slurm", "install", s.folder)
	if entries, _ := os.ReadDir(s.folder); got.Status != 1 || !strings.Contains(got.Stderr, "sbatch is there already") || len(entries) != 1 {
		t.Errorf("it gave %+v, and left %v", got, entries)
	}
}

func TestSbatchWaitSaysWhyAScriptCouldNotStart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	expect.Result(t, s.run("sbatch", "--wait", "-D", "/no/such", "--wrap", "true"), 125, "could not start", `cannot run in the folder "/no/such"`)
	s.write("file", "")
	expect.Result(t, s.run("sbatch", "--wait", "-o", "file/out", "--wrap", "true"), 1, "could not start", "file/out")
	if got := s.run("sbatch", "--wait", "-o", "out", "--wrap", "echo oops >&2; exit 125"); got.Status != 125 || got.Stderr != "" {
		t.Errorf("a script that ran and failed gave %+v", got)
	}
}
