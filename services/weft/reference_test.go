package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weftrm/weft/services/internal/config"
)

const (
	referencePage  = "docs/reference/cli.md"
	referenceWidth = 120
	referenceStart = `# Commands

This page is generated from each command's '--help' by 'go test ./services/weft -run Reference -update'.

- Every command takes '--config FILE', your client file. The default is '$WEFT_CONFIG', or the file of 'weft dev'.
- An application's 'ID' may be just its number: '7' for 'application_1700000000000_0007'.
- '--json' prints a report as JSON.
- A 'DURATION' looks like '90s', '2h', '1d12h' or 'HH:MM:SS'. A 'SIZE' such as '512M' or '1.5G' counts in powers of 1024.
- The exit status is 0 for success, 1 if the work or the request failed, and 2 for wrong usage or an invalid file.
`
)

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	top := rootCommand()
	run, _, err := top.Find([]string{"run"})
	if err != nil {
		t.Fatal(err)
	}
	r := reference{ofRun: run.LocalFlags()}
	r.page.WriteString(strings.NewReplacer("'s ", "'s ", "'", "`").Replace(referenceStart))
	r.add(top)
	if *update {
		if err := os.WriteFile(filepath.Join(root, referencePage), []byte(r.page.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if readPage(t, referencePage) != r.page.String() {
		t.Errorf("%s is stale; run this test with -update", referencePage)
	}
}

// reference is every command's help, less what would be repeated.
type reference struct {
	page  strings.Builder
	ofRun *pflag.FlagSet // which other commands share
}

func (r *reference) add(cmd *cobra.Command) {
	if cmd.HasParent() && (!cmd.HasAvailableSubCommands() || cmd.Long != "") { // a bare group has nothing of its own to say
		r.addSection(cmd)
	}
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			r.add(child)
		}
	}
}

func (r *reference) addSection(cmd *cobra.Command) {
	usage, flags := strings.TrimSuffix(cmd.UseLine(), " [flags]"), listFlags(cmd.LocalFlags())
	if cmd.LocalFlags().Lookup("json") != nil {
		usage += " [--json]"
	}
	flags = slices.DeleteFunc(flags, func(flag *pflag.Flag) bool { return flag.Name == "json" || flag.Name == "config" })
	flags, notes := r.withoutRepeats(cmd, flags)

	parts := []string{usage + "\n", description(cmd, referenceWidth)}
	if cmd.Parent().Name() == "serve" && cmd.Name() != "nats" { // these differ only in their first line
		if len(flags) == 0 {
			fmt.Fprintf(&r.page, "\n## %s\n\n%s.\n", cmd.CommandPath(), cmd.Short)
			return
		}
		parts = []string{cmd.Short + ".\n"}
	} else if usage == cmd.CommandPath() {
		parts = parts[1:]
	}
	for _, section := range flagSections(flags, referenceWidth) {
		parts = append(parts, strings.TrimPrefix(section, "Flags:\n"))
	}
	if cmd.Parent().Name() != "serve" && !cmd.HasAvailableSubCommands() && showsMore(cmd) {
		parts = append(parts, cmd.Example+"\n")
	}
	if cmd.Name() == "serve" {
		notes = "\nEach service also takes its [settings](settings.md) as flags and variables, and its file from `$WEFT_SERVE_CONFIG`.\n"
	}
	fmt.Fprintf(&r.page, "\n## %s\n\n```\n%s```\n%s", cmd.CommandPath(), strings.Join(parts, "\n"), notes)
}

// showsMore reports whether a command's examples say more than its usage and flags do.
func showsMore(cmd *cobra.Command) bool {
	return strings.Contains(cmd.Example, "\n") && cmd.Long != ""
}

// withoutRepeats takes out the flags that settings.md or weft run describes, and returns notes that name them.
func (r *reference) withoutRepeats(cmd *cobra.Command, flags []*pflag.Flag) (own []*pflag.Flag, notes string) {
	var settings, shared []string
	for _, flag := range flags {
		name, ofRun := "`--"+flag.Name+"`", r.ofRun.Lookup(flag.Name)
		switch {
		case slices.ContainsFunc(config.Settings(), func(s config.Setting) bool { return s.Flag == flag.Name && strings.HasPrefix(flag.Usage, s.Help) }):
			settings = append(settings, name)
		case ofRun != nil && ofRun != flag && ofRun.Usage == flag.Usage && len(flags) > 1:
			shared = append(shared, name)
		default:
			own = append(own, flag)
		}
	}
	if len(shared) > 0 {
		notes += "\nAs for [`weft run`](#weft-run): " + strings.Join(shared, ", ") + ".\n"
	}
	if len(settings) > 0 && cmd.Parent().Name() != "serve" {
		notes += "\nIt also takes these [settings](settings.md): " + strings.Join(settings, ", ") + ".\n"
	}
	return own, notes
}
