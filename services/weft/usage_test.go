package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
)

func TestWrongUsageIsPutInPlainWords(t *testing.T) {
	for line, want := range map[string]string{ //nolint:gosec // these are command lines, not credentials
		"node show":                "wrong number of arguments (0); the usage is: weft node show NAME",
		"creds add user":           "wrong number of arguments (1); the usage is: weft creds add user|admin|auditor|node NAME...",
		"creds set ann":            "give --admin or --groups",
		"app list --mine --user a": "--mine and --user cannot be given together",
		"init --tls-ca ca.pem":     "--tls-cert and --tls-key and --tls-ca must be given together",
		"run -n x true":            `--tasks "x": give a whole number`,
		"run --gang=maybe true":    `--gang "maybe": give true or false`,
		"dev --port 70000":         `--port "70000": the number is too large`,
		"run --after= true":        `--after "": give an application's id, or its number`,
	} {
		var got strings.Builder
		top := rootCommand()
		top.SetArgs(strings.Fields(line))
		top.SetErr(&got)
		if status := execute(top); status != exitUsage || !strings.HasPrefix(got.String(), "weft: "+want+"\nSee 'weft ") {
			t.Errorf("weft %s: got status %d and %q, want %q", line, status, &got, want)
		}
	}
}

func TestARefusalNamesItsFieldOnlyIfItNeedsTo(t *testing.T) {
	unknown := func(field, name string) error { return apierr.New(apierr.NotFound, field, "there is no %s", name) }
	for want, err := range map[string]error{
		"there is no 7":                unknown("id", "7"),
		"watch 7: there is no 7":       fmt.Errorf("watch 7: %w", unknown("application_id", "7")),
		"on the node: there is no a":   fmt.Errorf("on the node: %w", apierr.New(apierr.NotFound, "", "there is no a")),
		"there is no a\nthere is no b": errors.Join(unknown("node", "a"), unknown("node", "b")),
		"node: is required":            apierr.New(apierr.Invalid, "node", "is required"),
		"batch.retries: there is no 7": unknown("batch.retries", "7"),
	} {
		if got := cli.Message(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
