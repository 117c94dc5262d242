// Package slurmcmd has `weft slurm`, and runs the weft binary as one of Slurm's commands when it is started by that name.
// The commands themselves are below internal/slurm.
package slurmcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
)

// Command returns `weft slurm`.
func Command() *cobra.Command {
	const example = "  weft slurm install ~/.local/bin"
	cmd := &cobra.Command{
		Use:     "slurm",
		Short:   "Use the cluster through sbatch, srun and Slurm's other commands",
		Example: example,
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "install DIR",
		Short: "Install sbatch, srun, squeue, scancel, sacct, sinfo and scontrol",
		Long: `Create sbatch, srun, squeue, scancel, sacct, sinfo and scontrol in DIR, as links to weft. Nothing changes if DIR has
another program with one of those names. They use the cluster of $WEFT_CONFIG, or of weft dev.`,
		Example: example,
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return install(args[0]) },
	})
	return cmd
}

func install(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find this program: %w", err)
	}
	var links []string
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		link := filepath.Join(dir, name)
		if !replaceable(link, self) {
			return fmt.Errorf("%s is there already, and is not a link to weft; remove it, or choose another folder", link)
		}
		links = append(links, link)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil { //nolint:gosec // everybody may run programs
		return err
	}
	for _, link := range links {
		if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.Symlink(self, link); err != nil {
			return err
		}
		fmt.Println(link)
	}
	return nil
}

// replaceable reports whether a path is free, or is a link to some copy of weft.
func replaceable(path, self string) bool {
	if _, err := os.Lstat(path); err != nil {
		return true // whatever else is wrong shows when the link is made
	}
	target, err := os.Readlink(path)
	return err == nil && (target == self || filepath.Base(target) == "weft")
}
