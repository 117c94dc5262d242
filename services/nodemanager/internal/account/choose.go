package account

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// Systems keep the ids from 60000 to 65535 for themselves, and nobody has one of them.
	firstReserved, lastReserved = 60_000, 65_535
	nobodyID                    = 65_534

	// An account that is added, or whose groups change, is seen within rememberFor.
	rememberFor = 30 * time.Second

	// A lookup that has failed is repeated after lookupPause. An account that has gone, though every directory service
	// answers, is waited for as long as missingTimeout: some say that they know nobody while they are down.
	lookupPause    = time.Second
	missingTimeout = 2 * time.Minute

	directoryPause = 10 * time.Minute
)

// outageError says that no account can be looked up for now.
type outageError struct{ error }

// errMissing is for a user who has had an account here, and so must never run as anybody else.
var errMissing = errors.New("is no longer found")

// Nobody has the rights that every account has.
func Nobody() Account { return Account{Name: "nobody", UID: nobodyID, GID: nobodyID} }

// Chooser gives each submitter an account. Several goroutines may use it at once.
//
// A submitter who has none gets an id of their own, as user and as group. Submitters who share the account that
// node.run_as names get it as their first group. That keeps them out of each other's folders, and out of each other's
// processes in /proc, since the kernel asks for the same user and the same group there.
type Chooser struct {
	runAs    config.RunAs
	shared   Account
	ids      idRange
	nsswitch string
	log      *zap.Logger
	lookups  singleflight.Group

	ledgerMu   sync.Mutex
	ledgerFile string

	mu      sync.Mutex
	known   map[ids.User]choice
	outage  error // the last
	waiting int   // for an outage to end
}

type choice struct {
	Account
	err error
	at  time.Time
}

// NewChooser keeps what it must remember in a file.
func NewChooser(ctx context.Context, runAs config.RunAs, ledgerFile string, log *zap.Logger) (*Chooser, error) {
	c := &Chooser{runAs: runAs, ledgerFile: ledgerFile, nsswitch: "/etc/nsswitch.conf", log: log, known: map[ids.User]choice{}}
	if runAs.Switches() {
		c.ids = usableRange()
	}
	switch {
	case runAs == config.RunAsSelf:
		return c, nil
	case runAs != config.RunAsSubmitter:
		return c, c.findShared(ctx)
	case os.Geteuid() != 0:
		return nil, host.BadSetting(errors.New("this manager is not root, so every user's containers would run as it does, and could act as the node " +
			"and read each other's files; run it as root or, if all users may be trusted with that, set node.run_as to self"))
	}
	return c, nil
}

func (c *Chooser) findShared(ctx context.Context) error {
	named, found, err := c.find(ctx, string(c.runAs))
	switch {
	case err != nil:
		return fmt.Errorf("node.run_as: %w", err)
	case !found:
		err = fmt.Errorf("node.run_as is %.80q, and this machine has no such account", c.runAs)
	case named.UID == 0 && c.runAs != "root":
		err = fmt.Errorf("node.run_as is %.80q, which is root by another name; say root if that is meant", c.runAs)
	case os.Geteuid() != 0 && !named.IsSelf():
		err = fmt.Errorf("node.run_as is %.80q, and only root can run containers as another account", c.runAs)
	default:
		c.shared = named
		return nil
	}
	return host.BadSetting(err)
}

// For returns the account of a submitter's containers. It waits for as long as accounts cannot be looked up.
func (c *Chooser) For(ctx context.Context, user ids.User) (Account, error) {
	if !c.runAs.Switches() {
		return Self(), nil
	}
	var outage error
	defer func() { c.noteWait(outage, nil) }()
	for began := time.Now(); ; {
		chosen, was := c.chooseCached(ctx, user), outage
		outage = nil
		if errors.As(chosen.err, new(outageError)) {
			outage, began = chosen.err, time.Now()
		}
		c.noteWait(was, outage)
		if outage == nil && (!errors.Is(chosen.err, errMissing) || time.Since(began) >= missingTimeout) {
			return chosen.Account, chosen.err
		}
		if err := retry.Pause(ctx, lookupPause); err != nil {
			return Account{}, err
		}
	}
}

// noteWait records which outage, if any, one caller has waited for, and which it waits for now.
func (c *Chooser) noteWait(was, now error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if was != nil {
		c.waiting--
	}
	if now != nil {
		c.waiting++
		c.outage = now
	}
}

// Waiting returns how many containers wait for accounts to be looked up again.
func (c *Chooser) Waiting() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.waiting
}

// Problem says why containers are waiting for their accounts, if that is a fault of the node's.
func (c *Chooser) Problem() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == 0 {
		return ""
	}
	return "containers wait for their accounts: " + c.outage.Error()
}

// chooseCached makes one lookup for all the containers of a user that start together.
func (c *Chooser) chooseCached(ctx context.Context, user ids.User) choice {
	c.mu.Lock()
	last := c.known[user]
	c.mu.Unlock()
	if age := time.Since(last.at); age < lookupPause || age < rememberFor && last.err == nil {
		return last
	}
	result := c.lookups.DoChan(string(user), func() (any, error) {
		account, err := c.choose(context.WithoutCancel(ctx), user)
		if err != nil && last.err == nil {
			c.log.Warn("could not find a user's account", zap.String("user", string(user)), zap.Error(err))
		}
		chosen := choice{account, err, time.Now()}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.known[user] = chosen
		return chosen, nil
	})
	select {
	case r := <-result:
		chosen, _ := r.Val.(choice)
		return chosen
	case <-ctx.Done():
		return choice{err: ctx.Err()}
	}
}

func (c *Chooser) choose(ctx context.Context, user ids.User) (Account, error) {
	if c.runAs == config.RunAsSubmitter {
		account, found, err := c.find(ctx, string(user))
		if err != nil || found && account.UID >= firstRegularID && (account.UID < firstReserved || account.UID > lastReserved) {
			return account, err
		}
	}
	var id uint32
	err := c.withLedger(func(l *ledger) (err error) {
		id, err = c.ids.idOf(user, l)
		return err
	})
	if c.runAs == config.RunAsSubmitter {
		return Account{Name: "weft-" + ids.Token(user), UID: id, GID: id, Unlisted: true}, err
	}
	account := c.shared
	account.GID = id
	return account, err
}

// find says that an account does not exist only if it never has, and no directory service is down.
func (c *Chooser) find(ctx context.Context, name string) (Account, bool, error) {
	account, found, err := lookUp(ctx, name)
	if err == nil && !found && len(directories(c.nsswitch)) > 0 {
		if err := c.checkDirectories(ctx); err != nil {
			return Account{}, false, err
		}
		account, found, err = lookUp(ctx, name) // one may have just come back
	}
	if err != nil {
		return Account{}, false, outageError{err}
	}
	return account, found, c.withLedger(func(l *ledger) error {
		if found {
			return l.add(hadAccount, ids.Token(name))
		}
		if l.has(hadAccount, ids.Token(name)) {
			return fmt.Errorf("the account %.80q %w on this node; if it was removed on purpose, have an admin remove its line from %s", name, errMissing, l.path)
		}
		return nil
	})
}

// checkDirectories fails if a directory service is down that has ever been up. One that never was may only be installed,
// as sss is on many systems.
func (c *Chooser) checkDirectories(ctx context.Context) error {
	for _, source := range directories(c.nsswitch) {
		up := directoryIsUp(ctx, source)
		err := c.withLedger(func(l *ledger) error {
			if up {
				return l.add(answered, source)
			}
			if l.has(answered, source) {
				return outageError{fmt.Errorf("the directory service %s, of %s, does not answer", source, c.nsswitch)}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// WatchDirectories records which directory services are up, now and then, until ctx ends.
func (c *Chooser) WatchDirectories(ctx context.Context) {
	for c.runAs == config.RunAsSubmitter && len(directories(c.nsswitch)) > 0 {
		_ = c.checkDirectories(ctx) // whoever needs an account finds out
		if retry.Pause(ctx, directoryPause) != nil {
			return
		}
	}
}

func (c *Chooser) withLedger(use func(*ledger) error) error {
	c.ledgerMu.Lock()
	defer c.ledgerMu.Unlock()
	l, err := readLedger(c.ledgerFile)
	if err != nil {
		return err
	}
	return use(l)
}
