package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/slurm/getopt"
	"github.com/weftrm/weft/shared/client"
)

// Version is what each command prints for --version. Clients choose their options by the number, which is that of the
// release of Slurm that the commands are compared with.
const Version = "slurm 22.05.8"

// Program is the name of one of Slurm's commands, with which its messages start.
type Program string

// Errorf prints an error as Slurm does.
func (p Program) Errorf(format string, args ...any) {
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		fmt.Fprintf(os.Stderr, "%s: error: %s\n", p, line)
	}
}

// Warnf prints a warning.
func (p Program) Warnf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: warning: %s\n", p, fmt.Sprintf(format, args...))
}

// Report prints the error that ends a command.
func (p Program) Report(err error) {
	if _, ok := errors.AsType[getopt.SyntaxError](err); ok {
		fmt.Fprintf(os.Stderr, "%s: %v\nTry \"%[1]s --help\" for more information\n", p, err)
	} else {
		p.Errorf("%s", cli.Message(err))
	}
}

// UseCluster calls work with a connection to the cluster, which is found as weft finds it without --config.
func UseCluster(ctx context.Context, work func(context.Context, *client.Client) error) error {
	return cli.Cluster{ConfigPath: new("")}.Use(ctx, work)
}
