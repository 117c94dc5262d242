package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/internal/config"
)

const settingsPage = "docs/reference/settings.md"

// settingsIntro has ~ for each backquote.
const settingsIntro = `# Settings

<!-- Written by: go test ./services/weft -run Reference -update -->

~weft serve~ takes each setting from the first of these that has it:

1. Its flag: ~--timeouts-node-expiry 45s~.
2. Its variable, if that is not empty. The name is ~WEFT_~ and the key in capitals: ~WEFT_TIMEOUTS_NODE_EXPIRY=45s~, ~WEFT_NODE_RESOURCES='{gpu: 2}'~.
3. The YAML file that ~--config~ or ~WEFT_SERVE_CONFIG~ names, usually ~cluster.yaml~: ~timeouts: {node_expiry: 45s}~.

Paths in the file are relative to it. Write a list as ~[a, b]~ or ~a,b~. An unknown key or flag is an error, but an unknown variable is ignored.
Restart a service to change its settings, except ~ca_data~ and ~node.creds_data~. Give all services the same ~replicas~, ~timeouts~ and ~storage~.

A user's client file has only ~url~, ~creds~ (a ~.creds~ file) and ~ca~, or those files' text as ~creds_data~ and ~ca_data~.
`

// settingsHeadings start a table at a section. A section without one continues the table before it.
var settingsHeadings = map[string]string{
	"url":     "Cluster",
	"storage": "Storage",
	"monitor": "Monitoring and web pages",
	"node":    "Nodes",
	"yarn":    "Hadoop gateway",
}

// literal matches what the page sets as code: keys, flags, variables, URLs, paths and YAML tables.
var literal = regexp.MustCompile(`\b(yarn|web)\.[a-z_]+|--[a-z]+|\b[A-Z]+_[A-Z]+|\b\w+://[\w/:]*|\{.*?\}|[\w-]*/[\w/-]+`)

func TestTheSettingsReferenceIsCurrent(t *testing.T) {
	code := func(text string) string {
		if text == "" {
			return ""
		}
		return " `" + text + "`"
	}
	prose := func(text string) string {
		if text == "" {
			return ""
		}
		return " " + literal.ReplaceAllString(text, "`$0`")
	}
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(settingsIntro, "~", "`"))
	section := ""
	for _, s := range config.Settings() {
		if heading := settingsHeadings[s.Section]; heading != "" && s.Section != section {
			fmt.Fprintf(&page, "\n## %s\n\n| Key | Flag | Default | Meaning |\n| --- | --- | --- | --- |\n", heading)
		}
		section = s.Section
		flag := ""
		if s.Flag != "" {
			flag = "--" + s.Flag
		}
		meaning := strings.ToUpper(s.Meaning[:1]) + s.Meaning[1:]
		fmt.Fprintf(&page, "|%s |%s |%s |%s. |\n", code(s.Key), code(flag), code(s.Default)+prose(s.Unset), prose(meaning))
	}
	if *update {
		if err := os.WriteFile(filepath.Join(root, settingsPage), []byte(page.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if readPage(t, settingsPage) != page.String() {
		t.Error(settingsPage + " is stale; run this test with -update")
	}
}
