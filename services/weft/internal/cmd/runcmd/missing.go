package runcmd

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/slurm/sbatch"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
)

// noteWhatWasLeftHere says so if tasks seem to have failed for want of a file that is only on this machine.
func noteWhatWasLeftHere(job *batch.Job, failed []client.Outcome, noneSucceeded bool) {
	for _, t := range failed {
		// Only the node's own 127 comes with diagnostics. A shell's is about some other program.
		if t.End.ExitStatus != status.ExitNotFound || t.End.Diagnostics == "" {
			continue
		}
		if command := job.Command(t.Index); len(command) > 0 && job.LeftHere(command[0]) {
			noteProgram(command[0], "but not on the node")
			return
		}
	}
	if len(failed) == 0 || !noneSucceeded {
		return
	}
	switch command := job.Command(failed[0].Index); {
	case job.LacksInput(failed[0]):
		cli.Note("tasks do not see the files here; add --file {} to give each the one that its line names")
	case len(command) > 1 && job.Launch.Cwd == "" && filepath.IsLocal(command[1]) && job.LeftHere(command[1]): // as in python train.py
		cli.Note("tasks do not see the files here, such as %s; send it with --file, or give --cwd . if the nodes share this folder", cli.Plain(command[1]))
	}
}

// warnOfProgram is for a run that nobody watches. It speaks only if the program would be looked for in the task's own folder.
func warnOfProgram(job *batch.Job) {
	if job.Len() == 0 || job.Launch.Cwd != "" {
		return
	}
	command := job.Command(job.Index(0))
	if len(command) > 0 && strings.Contains(command[0], "/") && !filepath.IsAbs(command[0]) && job.LeftHere(command[0]) {
		noteProgram(command[0], "but tasks start in an empty folder, and will not find it")
	}
}

// warnOfDirectives is for a script that was written for Slurm, whether it is the command or the argument of a shell.
func warnOfDirectives(job *batch.Job) {
	if job.Len() == 0 {
		return
	}
	command := job.Command(job.Index(0))
	for _, word := range command[:min(len(command), 2)] {
		if sbatch.HasDirectives(cmp.Or(job.LocalCopy(word), word)) {
			cli.Note("%s has #SBATCH lines, which weft run does not read; submit it with sbatch, which `weft slurm install DIR` provides", cli.Plain(word))
			return
		}
	}
}

func noteProgram(program, but string) {
	cli.Note("%s is on this machine, %s; send it with `--file %s` and run it as %s, or give `--cwd %s` if the nodes share that folder",
		cli.Plain(program), but, cli.Plain(cli.ShellWord(filepath.Clean(program))), cli.Plain(cli.ShellWord("./"+filepath.Base(program))),
		cli.Plain(cli.ShellWord(sharedFolder(program))))
}

func sharedFolder(program string) string {
	if filepath.IsAbs(program) {
		return filepath.Dir(program)
	}
	return "."
}
