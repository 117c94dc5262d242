package main

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite the generated pages in docs/reference")

const root = "../.."

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// manual returns every page, by path.
func manual(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, path := range paths {
			name, _ := filepath.Rel(root, path)
			all[name] = readPage(t, name)
		}
	}
	return all
}

// mention matches a weft command in code, up to where another program's words may begin.
var mention = regexp.MustCompile("(?m)(?:^ *|`|\\$\\(|[|&'] *|^bin/|exec |admin )weft ((?:[^`|&;#()\n>']|\\\\\n)*)")

func TestTheManualNamesOnlyRealCommandsAndFlags(t *testing.T) {
	top := rootCommand()
	top.InitDefaultCompletionCmd()
	checked := 0
	for name, text := range manual(t) {
		for _, match := range mention.FindAllStringSubmatch(text, -1) {
			if name == "docs/reference/cli.md" && !strings.HasPrefix(match[0], " ") { // its prose has no marks round commands
				continue
			}
			words := strings.Fields(match[1])
			if end := slices.Index(words, "--"); end >= 0 {
				words = words[:end]
			}
			cmd, rest, err := top.Find(words)
			if err != nil || cmd.HasAvailableSubCommands() && len(rest) > 0 && regexp.MustCompile(`^[a-z]+$`).MatchString(rest[0]) {
				t.Errorf("%s: there is no command `weft %s`", name, match[1])
			}
			for _, word := range rest {
				if long, ok := strings.CutPrefix(word, "--"); ok && lookup(cmd, long) == nil && long != "help" {
					t.Errorf("%s: `%s` has no flag %s", name, cmd.CommandPath(), word)
				}
			}
			checked++
		}
	}
	if checked < 200 {
		t.Errorf("only %d commands were found", checked)
	}
}

func lookup(cmd *cobra.Command, word string) *pflag.Flag {
	name, _, _ := strings.Cut(word, "=")
	return cmd.Flag(name)
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	all := manual(t)
	for name, text := range all {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := name
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(name), link[1])
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil || link[2] != "" && !slices.Contains(anchors(all[target]), link[2]) {
				t.Errorf("%s: %s leads nowhere", name, link[0][1:])
			}
		}
		if link, _ := filepath.Rel("docs", name); filepath.Base(name) != "README.md" && !strings.Contains(all["docs/README.md"], "("+link+")") {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
}

func anchors(page string) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}
