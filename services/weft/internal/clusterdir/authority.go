package clusterdir

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/services/internal/transport/operator"
)

// AuthorityRotation is the replacement of the certificate authority. A server has one certificate, and the old authority
// may sign no other authority. So all must trust the new one before a server uses it, and the old one until none does.
type AuthorityRotation struct {
	New      certs.Pair `json:"new"`
	Started  time.Time  `json:"started"`
	Switched bool       `json:"switched"` // the servers' folders have certificates from it
}

// RotateAuthority is [Dir.RotateMembers] for the certificate authority, and every certificate that it has signed.
func (d Dir) RotateAuthority(ctx context.Context, r *Roster, step Step, force bool) (changed bool, err error) {
	err = d.checkOwnAuthority("add the new authority to " + caFile + ", run `weft creds sync` and hand the files out, " +
		"replace each server's certificate, and then take the old authority out in the same way")
	if err != nil {
		return false, err
	}
	roots, err := os.ReadFile(d.CA())
	if err != nil {
		return false, err
	}
	if at, err := d.endpoint(); err != nil || !bytes.Equal(at.CA, certs.Only(roots)) {
		return false, errors.Join(err, fmt.Errorf("%s does not take its authority from %s; give it `ca: %s`", d.Config(), d.CA(), caFile))
	}
	switch rotation := r.Authority; {
	case step == Start && rotation != nil, step == Switch && rotation != nil && rotation.Switched, step == Finish && rotation == nil:
		return false, nil
	case step == Switch && rotation == nil:
		return false, ErrNoRotation
	case step == Finish && !rotation.Switched:
		return false, errors.New("the servers have no certificates from the new authority yet; --switch comes before --finish")
	case step == Start || step == AtOnce:
		r.Authority = &AuthorityRotation{Started: time.Now()}
		r.Authority.New, err = certs.NewAuthority()
	case force:
	case step == Switch:
		err = d.checkTrusted(ctx, r)
	default:
		err = d.checkSwitched(r)
	}
	if err != nil {
		return false, err
	}
	return true, keepOriginal(d.stageAuthority(r, step, roots))
}

func (d Dir) stageAuthority(r *Roster, step Step, oldRoots []byte) error {
	authority, files := r.Authority.New, map[string][]byte{}
	if step != Finish {
		for _, home := range d.certified(r) { // at the start only to learn that it can be done
			cert, err := os.ReadFile(filepath.Join(home, certFile))
			if err != nil {
				return err
			}
			pair, err := authority.Replace(cert)
			if err != nil {
				return fmt.Errorf("%s: %w", filepath.Join(home, certFile), err)
			}
			files[filepath.Join(home, certFile)], files[filepath.Join(home, keyFile)] = pair.Cert, pair.Key
		}
	}
	switch step {
	case Start:
		return errors.Join(r.tagMembers(), d.stage(r, d.rootFiles(r.Servers, slices.Concat(certs.Only(oldRoots), authority.Cert))))
	case Switch:
		r.Authority.Switched = true
	default:
		maps.Copy(files, d.rootFiles(r.Servers, authority.Cert))
		files[d.caKey()], r.Authority = authority.Key, nil
	}
	return d.stage(r, files)
}

// tagMembers gives users and nodes new JWTs for the keys that they have. Those are in one file with the authorities, so
// a server can then tell who has the new file.
func (r *Roster) tagMembers() (err error) {
	tag := "authority:" + strings.ToLower(rand.Text())
	for i, m := range r.Members {
		if m.Kind != Auditor && !r.Held(m) {
			if r.Members[i].Credentials, err = r.keys.Reissue(m.Text, tag); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkTrusted fails while somebody is known not to trust the new authority.
func (d Dir) checkTrusted(ctx context.Context, r *Roster) error {
	files := map[string]string{} // by key
	for _, m := range r.Members {
		if m.Kind != Auditor {
			files[m.Key], files[m.OldKey] = m.Text, m.Text
		}
	}
	stale, err := d.staleConnections(ctx, r, func(c connection) bool {
		file, member := files[c.claims.Subject]
		return member && !strings.Contains(file, c.JWT)
	})
	if err != nil {
		return notReady(err, nil)
	}
	reasons := describe(stale, "a file that lacks the new authority")
	servers, err := d.servers(ctx, r)
	for _, server := range servers {
		if r.Servers > 1 && server.Now.Sub(server.Loaded) > time.Since(r.Authority.Started) { // which compares no two clocks
			reasons = append(reasons, fmt.Sprintf("the server %s has not been restarted with its new %s", server.Name, caFile))
		}
	}
	masters, unasked := ask(ctx, d, operator.ListMasters, struct{}{})
	for _, m := range masters.Running {
		if m.Node == "" && m.Started.Before(r.Authority.Started) {
			reasons = append(reasons, waitForUnmanaged(m))
		}
	}
	return notReady(errors.Join(err, unasked), reasons)
}

// checkSwitched fails unless every server shows a certificate from the new authority.
func (d Dir) checkSwitched(r *Roster) error {
	at, err := d.endpoint()
	if err != nil {
		return err
	}
	var reasons []string
	for url := range strings.SplitSeq(at.URL, ",") {
		conn, err := d.connectAt(endpoint{URL: url, CA: r.Authority.New.Cert}, auth.System)
		if err != nil {
			reasons = append(reasons, fmt.Sprintf("the server at %s does not answer with its new certificate (%v)", url, err))
			continue
		}
		conn.Close()
	}
	return notReady(nil, reasons)
}
