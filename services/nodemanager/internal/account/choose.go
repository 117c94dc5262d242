package account

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/weftrm/weft/services/internal/durable"
	"github.com/weftrm/weft/services/internal/host"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// Systems keep the ids from 60000 to 65535 for themselves. Nobody has one, and submitters' own groups have others.
	firstReserved, lastReserved = 60_000, 65_535
	nobodyID                    = 65_534
	firstOwnGroup, lastOwnGroup = 61_184, 65_519

	// An account that is added, or whose groups change, is seen within rememberFor.
	rememberFor = 30 * time.Second
	lookupTime  = 30 * time.Second
)

// Stranger has the rights that every account has.
func Stranger() Account { return Account{Name: "nobody", UID: nobodyID, GID: nobodyID} }

// Chooser gives each submitter an account. Several goroutines may use it at once.
//
// Submitters who share one get a group each, as their first. That keeps them out of each other's folders, and
// out of each other's processes in /proc, since the kernel asks for the same user and the same group there.
type Chooser struct {
	runAs      host.RunAs
	shared     Account
	groupsFile string
	lookups    singleflight.Group

	mu     sync.Mutex
	groups []string // the submitters who have a group, as tokens, in its order
	known  map[ids.User]choice
}

type choice struct {
	Account
	at time.Time
}

// NewChooser keeps the groups that it has given out in a file.
func NewChooser(ctx context.Context, runAs host.RunAs, groupsFile string) (*Chooser, error) {
	c := &Chooser{runAs: runAs, shared: Stranger(), groupsFile: groupsFile, known: map[ids.User]choice{}}
	if runAs != host.RunAsSubmitter && runAs != host.RunAsSelf {
		named, found, err := lookUp(ctx, string(runAs))
		switch {
		case err != nil:
			return nil, err
		case !found:
			return nil, fmt.Errorf("node.run_as is %.80q, and this machine has no such account", runAs)
		case named.UID == 0 && runAs != "root":
			return nil, fmt.Errorf("node.run_as is %.80q, which is root by another name; say root if that is meant", runAs)
		case os.Geteuid() != 0 && !named.IsSelf():
			return nil, fmt.Errorf("node.run_as is %.80q, and only root can run containers as another account", runAs)
		}
		c.shared = named
	}
	text, err := os.ReadFile(groupsFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	c.groups = strings.Fields(string(text))
	return c, nil
}

// For returns the account of a submitter's containers.
func (c *Chooser) For(ctx context.Context, user ids.User) (Account, error) {
	if !c.runAs.Switches() {
		return Self(), nil
	}
	c.mu.Lock()
	known, ok := c.known[user]
	c.mu.Unlock()
	if ok && time.Since(known.at) < rememberFor {
		return known.Account, nil
	}
	chosen, err, _ := c.lookups.Do(string(user), func() (any, error) { return c.choose(context.WithoutCancel(ctx), user) })
	account, _ := chosen.(Account)
	return account, err
}

func (c *Chooser) choose(ctx context.Context, user ids.User) (account Account, err error) {
	found := false
	if c.runAs == host.RunAsSubmitter {
		if account, found, err = lookUp(ctx, string(user)); err != nil {
			return Account{}, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !found || account.UID < firstPlain || account.UID >= firstReserved && account.UID <= lastReserved {
		account = c.shared
		if account.GID, err = c.groupOf(user); err != nil {
			return Account{}, err
		}
	}
	c.known[user] = choice{account, time.Now()}
	return account, nil
}

func (c *Chooser) groupOf(user ids.User) (uint32, error) {
	index := slices.Index(c.groups, ids.Token(user))
	if index < 0 {
		if index = len(c.groups); firstOwnGroup+index > lastOwnGroup {
			return 0, fmt.Errorf("%d users share an account on this node, which is the most; drain it and remove %s", index, c.groupsFile)
		}
		groups := append(slices.Clone(c.groups), ids.Token(user))
		if err := durable.WriteFile(c.groupsFile, []byte(strings.Join(groups, "\n")+"\n")); err != nil {
			return 0, err
		}
		c.groups = groups
	}
	return uint32(firstOwnGroup + index), nil
}

var (
	idLine  = regexp.MustCompile(`^uid=(\d+)\((.*?)\) gid=(\d+)\S*(?:.*? groups=(.*))?`)
	idGroup = regexp.MustCompile(`(?:^|,)(\d+)`)
)

// lookUp asks id(1). Without cgo, package os/user reads only /etc/passwd, and so knows nobody from LDAP.
func lookUp(ctx context.Context, name string) (account Account, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, "id", "--", name)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || !exit.Exited()) {
		return Account{}, false, fmt.Errorf("look up the account %.80q: %w", name, err)
	}
	// Its status says little: some versions fail for a group that has no name. All take a number for an id.
	fields := idLine.FindStringSubmatch(string(out))
	if fields == nil || fields[2] != name {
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
