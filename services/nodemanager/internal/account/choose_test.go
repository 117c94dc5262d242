package account

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap/zaptest"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/shared/ids"
)

// site is a machine whose directory service, ldap, knows ann. It also lists sss, which is never up.
type site struct {
	*Chooser
	t   *testing.T
	dir string
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{t: t, dir: t.TempDir()}
	s.put("id", `#!/bin/sh
[ "$2" = ann ] && [ -e "${0%/*}/knows" ] && exec echo 'uid=41000(ann) gid=100(users)'
echo "id: '$2': no such user" >&2; exit 1`)
	s.put("getent", `#!/bin/sh
case $2 in passwd:ldap\ *) test -e "${0%/*}/up" ;; *) exit 2 ;; esac`)
	s.put("nsswitch.conf", "# passwd: nis\npasswd: files [SUCCESS=return] systemd ldap sss # nis\n")
	t.Setenv("PATH", s.dir+":"+os.Getenv("PATH"))
	s.Chooser = &Chooser{
		runAs: config.RunAsSubmitter, ids: wideRange, nsswitch: s.dir + "/nsswitch.conf", ledgerFile: s.dir + "/accounts",
		log: zaptest.NewLogger(t), known: map[ids.User]choice{},
	}
	return s
}

func (s *site) put(name, text string) {
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o700); err != nil { //nolint:gosec // some are programs
		s.t.Fatal(err)
	}
}

func (s *site) want(user ids.User, want string) {
	s.t.Helper()
	account, err := s.choose(context.Background(), user)
	got := account.Name
	if errors.As(err, new(outageError)) {
		got = "outage: " + err.Error()
	} else if errors.Is(err, errMissing) {
		got = "missing"
	}
	if !strings.HasPrefix(got, want) {
		s.t.Errorf("%s got %q (%v), want %q", user, got, err, want)
	}
}

func TestNobodyIsTakenToHaveNoAccountWhileTheDirectoryIsDown(t *testing.T) {
	s := newSite(t)
	s.put("up", "")
	s.want("bob", "weft-bob")
	_ = os.Remove(s.dir + "/up")
	s.want("ann", "outage: the directory service ldap")
	s.want("bob", "outage: the directory service ldap")
	s.put("up", "")
	s.put("knows", "")
	s.want("ann", "ann")

	_ = os.Remove(s.dir + "/knows")
	s.want("ann", "missing")
	ledger, _ := os.ReadFile(s.ledgerFile)
	s.put("accounts", strings.ReplaceAll(string(ledger), "account ann\n", ""))
	s.want("ann", "weft-ann")
}

func TestUsersWhoseNamesGiveOneIDGetTwo(t *testing.T) {
	s := newSite(t)
	s.ids = idRange{first: 70_000, count: 3}
	owners := map[uint32]ids.User{}
	for _, user := range []ids.User{"a", "b c", "d", "b c", "a"} {
		account, err := s.choose(t.Context(), user)
		if owner, taken := owners[account.UID]; err != nil || taken && owner != user {
			t.Fatalf("%s got %+v (%v), and the ids are %v", user, account, err, owners)
		}
		owners[account.UID] = user
	}
	if _, err := s.choose(t.Context(), "e"); len(owners) != 3 || err == nil || !strings.Contains(err.Error(), "which is the most") {
		t.Errorf("with the ids %v, a fourth user got %v", owners, err)
	}
}
