package clusterdir

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/operator"
)

// Step is a part of a rotation. Each can be repeated, and only [AtOnce] then makes keys again.
type Step int

// The steps.
const (
	Start  Step = iota // make new keys, beside the old
	Switch             // for the authority alone: give the servers its certificates
	Finish             // refuse the old keys
	AtOnce             // all of that in one, whoever still uses the old keys
)

// ErrNoRotation is the error of a [Switch] that follows no [Start].
var ErrNoRotation = errors.New("no rotation is under way")

// members returns the members with these names, in place.
func (r *Roster) members(kind Kind, names []string) (found []*Member, err error) {
	for _, name := range names {
		i := slices.IndexFunc(r.Members, func(m Member) bool { return m.Kind == kind && m.Name == name })
		if i < 0 {
			return nil, unknown(kind, name)
		}
		found = append(found, &r.Members[i])
	}
	return found, nil
}

// RotateMembers takes a step in replacing some members' keys. Their roles stay. Unless it is forced, [Finish]
// fails with a [*NotReadyError] while one of them is connected with an old key. It reports whether anything changed.
func (d Dir) RotateMembers(ctx context.Context, r *Roster, kind Kind, names []string, step Step, force bool) (changed bool, err error) {
	members, err := r.members(kind, names)
	if err != nil {
		return false, err
	}
	var retired []string
	for _, m := range members {
		if step != Start && m.OldKey != "" {
			retired, m.OldKey = append(retired, m.OldKey), ""
		}
		switch {
		case step == AtOnce:
			retired = append(retired, m.Key)
		case step == Start && m.OldKey == "":
			m.OldKey = m.Key
		default:
			continue
		}
		if m.Credentials, err = r.issue(*m); err != nil {
			return false, err
		}
		changed = true
	}
	if step == Finish && len(retired) > 0 && !force {
		stale, err := d.staleConnections(ctx, r, func(c connection) bool { return slices.Contains(retired, c.claims.Subject) })
		if err := notReady(err, describe(stale, "the old key")); err != nil {
			return false, err
		}
	}
	return changed || len(retired) > 0, r.revokeKeys(kind.account(), retired...)
}

// RotatingServices reports whether the services have old keys that still work.
func (r *Roster) RotatingServices() bool { return r.keys.Rotating() }

// rotations counts those that are under way.
func (r *Roster) rotations() map[roles.Rotation]int {
	counts := map[roles.Rotation]int{}
	kinds := map[Kind]roles.Rotation{User: roles.RotatingUser, Node: roles.RotatingNode, Auditor: roles.RotatingAuditor}
	for _, m := range r.Members {
		if m.OldKey != "" {
			counts[kinds[m.Kind]]++
		}
	}
	if r.RotatingServices() {
		counts[roles.RotatingServices]++
	}
	if r.Authority != nil {
		counts[roles.RotatingAuthority]++
	}
	return counts
}

// RotateServices is [Dir.RotateMembers] for every secret that services hold, but for web's certificate. It also gives
// every kind of caller the rights of this version.
func (d Dir) RotateServices(ctx context.Context, r *Roster, step Step, force bool) (changed bool, err error) {
	if step == Start && r.RotatingServices() || step == Finish && !r.RotatingServices() {
		return false, nil
	}
	folder, retired := d.Credentials(), []string{r.OldMirrorKey}
	var files map[string][]byte
	switch step {
	case Start:
		if err := d.checkReachable(r); err != nil {
			return false, fmt.Errorf("the servers must hear of new keys before a service uses them: %w", err)
		}
		if r.OldMirrorKey, files, err = d.newServiceKeys(r); err == nil {
			err = folder.KeepYarnSecret(files)
		}
		retired = nil
	case AtOnce:
		var mirrorKey string
		mirrorKey, files, err = d.newServiceKeys(r)
		retired = append(retired, mirrorKey)
	default:
		files = map[string][]byte{}
		if !force {
			err = d.checkServices(ctx, r)
		}
	}
	if err != nil {
		return false, keepOriginal(err)
	}
	if step != Start {
		r.keys.RetireServices()
		r.OldMirrorKey = ""
		maps.Copy(files, r.keys.RetiredFiles(folder))
	}
	files[d.keys()], r.newAccounts = r.keys.Text(), step != Finish
	if err := r.revokeKeys(auth.Audit, retired...); err != nil {
		return false, err
	}
	return true, errors.Join(r.keys.Update(r.Trust), d.stage(r, files))
}

func (d Dir) newServiceKeys(r *Roster) (oldMirrorKey string, files map[string][]byte, err error) {
	if oldMirrorKey, err = d.Credentials().MirrorKey(); err != nil {
		return "", nil, err
	}
	r.keys.ReplaceServices()
	files, err = r.keys.ServiceFiles(d.Credentials())
	return oldMirrorKey, files, err
}

// keepOriginal explains a file that is missing since its folder was moved to another machine, and not copied.
func keepOriginal(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; copy it back from the machine that it went to", err)
	}
	return err
}

func (d Dir) checkReachable(r *Roster) error {
	conn, err := d.connect(auth.System)
	if err != nil {
		return err
	}
	defer conn.Close()
	return r.checkCurrent(conn)
}

// checkServices fails while a service or a master would be cut off with the old keys.
func (d Dir) checkServices(ctx context.Context, r *Roster) error {
	stale, err := d.staleConnections(ctx, r, func(c connection) bool {
		return c.isService() && r.keys.Retires(c.claims.Issuer) || c.claims.Subject == r.OldMirrorKey
	})
	if err := notReady(err, describe(stale, "its old keys")); err != nil {
		return err
	}
	// The gateway renews its masters' credentials when it connects again, which for unmanaged ones nothing else does.
	renewed := map[string]bool{} // masters that are connected with new credentials
	_, err = d.staleConnections(ctx, r, func(c connection) bool {
		renewed[c.claims.Name] = renewed[c.claims.Name] || c.claims.Issuer == r.keys.MasterKey()
		return c.Client == "weft "+string(auth.Yarn) && r.keys.Retires(c.claims.Issuer)
	})
	if err != nil {
		return notReady(err, nil)
	}
	// A node takes a moment to renew its masters' files.
	var reasons []string
	patience, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	for mayPass := true; mayPass; mayPass = mayPass && retry.Pause(patience, lookEvery) == nil {
		var masters operator.Masters
		if masters, err = ask(ctx, d, operator.ListMasters, struct{}{}); err == nil {
			reasons, mayPass = unrenewed(masters, r.keys.MasterKey(), renewed)
		}
	}
	return notReady(err, reasons)
}

// unrenewed says which masters would be cut off, and whether their nodes may yet see to some.
func unrenewed(masters operator.Masters, key string, renewed map[string]bool) (reasons []string, mayPass bool) {
	if masters.Key != key {
		return []string{"the leading appmaster still has its old master-key.json"}, false
	}
	for _, m := range masters.Running {
		switch {
		case m.Renewed:
		case m.Node != "":
			reasons = append(reasons, fmt.Sprintf("node %s has not renewed the credentials of the master of %s; check that its manager runs, and is upgraded", m.Node, m.Attempt.App))
			mayPass = true
		case !renewed[m.Attempt.String()]:
			reasons = append(reasons, waitForUnmanaged(m))
		}
	}
	return reasons, mayPass
}

func waitForUnmanaged(m operator.Master) string {
	return fmt.Sprintf("%s has an unmanaged master, whose files no node can renew; wait for it to end", m.Attempt.App)
}

// routePassword matches the password in both of the places where [routesConf] has it.
var routePassword = regexp.MustCompile(`(user: "route", password: "|nats://route:)[^"@]+`)

// RotateRoutes replaces the password with which servers meet, and returns their files. NATS takes only one at a time.
func (d Dir) RotateRoutes(r *Roster) (paths []string, err error) {
	if r.Servers == 1 {
		return nil, errors.New("the cluster has one server, so it has no routes")
	}
	files, password := map[string][]byte{}, rand.Text()
	for i := range r.Servers {
		path := filepath.Join(d.server(i, r.Servers), "site.conf")
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, keepOriginal(err)
		}
		if len(routePassword.FindAll(text, -1)) != r.Servers+1 {
			return nil, fmt.Errorf("the routes in %s are not as `weft init` wrote them, so change their password yourself", path)
		}
		files[path], paths = routePassword.ReplaceAll(text, []byte("${1}"+password)), append(paths, path)
	}
	return paths, d.stage(r, files)
}
