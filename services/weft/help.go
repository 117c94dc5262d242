package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/weftrm/weft/services/weft/internal/cli"
)

// Help is wrapped to the terminal's width, within these bounds.
const minHelpWidth, maxHelpWidth = 60, 110

func printHelp(cmd *cobra.Command, _ []string) {
	width := maxHelpWidth
	if columns, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil && columns > 0 {
		width = min(max(columns, minHelpWidth), maxHelpWidth)
	}
	usage := cmd.UseLine()
	if cmd.HasAvailableSubCommands() && cmd.Use == cmd.Name() {
		usage = cmd.CommandPath() + " COMMAND"
	}
	parts := []string{description(cmd, width), "Usage:\n  " + usage + "\n"}
	if cmd.HasExample() {
		parts = append(parts, "Examples:\n"+cmd.Example+"\n")
	}
	parts = slices.Concat(parts, commandSections(cmd), flagSections(slices.Concat(listFlags(cmd.LocalFlags()), listFlags(cmd.InheritedFlags())), width))
	if cmd.HasAvailableSubCommands() {
		parts = append(parts, fmt.Sprintf("See '%s COMMAND --help' for more.\n", cmd.CommandPath()))
	}
	fmt.Fprint(cmd.OutOrStdout(), strings.Join(parts, "\n"))
}

// description wraps a command's text. A paragraph that is indented stays as it is.
func description(cmd *cobra.Command, width int) string {
	paragraphs := strings.Split(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")), "\n\n")
	for i, paragraph := range paragraphs {
		if strings.TrimLeft(paragraph, " \t") != paragraph {
			continue
		}
		var lines []string
		for word := range strings.FieldsSeq(paragraph) {
			if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
				lines[last] += " " + word
			} else {
				lines = append(lines, word)
			}
		}
		paragraphs[i] = strings.Join(lines, "\n")
	}
	return strings.Join(paragraphs, "\n\n") + "\n"
}

func commandSections(cmd *cobra.Command) []string {
	children := slices.DeleteFunc(slices.Clone(cmd.Commands()), func(child *cobra.Command) bool { return !child.IsAvailableCommand() })
	return sections(children, "Commands", func(child *cobra.Command) string { return child.GroupID }, func(group []*cobra.Command) string {
		var text strings.Builder
		for _, child := range group {
			fmt.Fprintf(&text, "  %-*s  %s\n", child.NamePadding(), child.Name(), child.Short)
		}
		return text.String()
	})
}

func listFlags(set *pflag.FlagSet) (flags []*pflag.Flag) {
	set.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "help" {
			flags = append(flags, flag)
		}
	})
	return flags
}

func flagSections(flags []*pflag.Flag, width int) []string {
	return sections(flags, "Flags", cli.FlagTitle, func(group []*pflag.Flag) string {
		set := new(pflag.FlagSet)
		for _, flag := range group {
			set.AddFlag(flag)
		}
		return set.FlagUsagesWrapped(width)
	})
}

// sections lays out items under their titles, in the order in which those first appear. Kind is the title of those that have none.
func sections[T any](items []T, kind string, titleOf func(T) string, layOut func([]T) string) (texts []string) {
	var titles []string
	groups := map[string][]T{}
	for _, item := range items {
		title := titleOf(item)
		if groups[title] == nil {
			titles = append(titles, title)
		}
		groups[title] = append(groups[title], item)
	}
	if len(titles) > 1 {
		kind = "Other " + strings.ToLower(kind)
	}
	for _, title := range titles {
		texts = append(texts, cmp.Or(title, kind)+":\n"+layOut(groups[title]))
	}
	return texts
}
