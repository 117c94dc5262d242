package account

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// lookupTime bounds each question to the system's databases of accounts.
const lookupTime = 30 * time.Second

var (
	idLine    = regexp.MustCompile(`^uid=(\d+)\((.*?)\) gid=(\d+)\S*(?:.*? groups=(.*))?`)
	idGroup   = regexp.MustCompile(`(?:^|,)(\d+)`)
	idUnknown = regexp.MustCompile(`no such user|unknown user`) // as GNU, macOS and BusyBox say it

	passwdSources = regexp.MustCompile(`(?m)^[ \t]*passwd[ \t]*:([^#\n]*)`)
	sourceAction  = regexp.MustCompile(`\[.*?\]`)
)

// lookUp asks id(1). Without cgo, package os/user reads only /etc/passwd, and so knows nobody from LDAP.
func lookUp(ctx context.Context, name string) (account Account, found bool, err error) {
	out, complaint, err := command(ctx, "id", "--", name)
	// Its status says little: some versions fail for a group that has no name. All take a number for an id.
	fields := idLine.FindStringSubmatch(out)
	switch {
	case fields == nil && !idUnknown.MatchString(complaint):
		return Account{}, false, fmt.Errorf("id could not look up the account %.80q: %.200s", name, cmp.Or(complaint, fmt.Sprint(err)))
	case fields == nil || fields[2] != name:
		return Account{}, false, nil
	}
	number := func(digits string) uint32 {
		n, _ := strconv.ParseUint(digits, 10, 32)
		return uint32(n)
	}
	account = Account{Name: name, UID: number(fields[1]), GID: number(fields[3])}
	for _, group := range idGroup.FindAllStringSubmatch(fields[4], -1) {
		account.Groups = append(account.Groups, number(group[1]))
	}
	return account, true, nil
}

// directories returns the sources of accounts in nsswitch.conf(5) that are not the machine's own, such as ldap or sss.
func directories(nsswitch string) []string {
	text, _ := os.ReadFile(nsswitch) // without one there are none
	line := passwdSources.FindSubmatch(text)
	if line == nil {
		return nil
	}
	return slices.DeleteFunc(strings.Fields(sourceAction.ReplaceAllString(string(line[1]), " ")), func(source string) bool {
		return slices.Contains([]string{"files", "compat", "systemd"}, source)
	})
}

// directoryIsUp reports whether a directory service is up. A lookup of a user cannot tell: id and getent say the same of one
// who does not exist as of a service that is down. So it asks for root, whom /etc/passwd always has, with the rule
// that a service that is unavailable ends the search.
func directoryIsUp(ctx context.Context, source string) bool {
	_, _, err := command(ctx, "getent", "-s", "passwd:"+source+" [UNAVAIL=return TRYAGAIN=return] files", "passwd", "root")
	return err == nil
}

func command(ctx context.Context, program string, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "LC_ALL=C"), &complaint, time.Second
	out, err := cmd.Output()
	return string(out), strings.TrimSpace(complaint.String()), err
}
