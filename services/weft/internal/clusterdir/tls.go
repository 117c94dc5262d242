package clusterdir

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/certs"
)

const (
	caFile   = "ca.pem"
	certFile = "cert.pem"
	keyFile  = "key.pem"
)

func (d Dir) web() string { return d.Credentials().ServiceDir(auth.Web) }

func (d Dir) writeCertificates(plan Plan) (err error) {
	servers := len(plan.Addresses())
	files := map[string][]byte{}
	roots, pairs := certs.Only(plan.CA), plan.Pairs
	if plan.CA == nil {
		authority, err := certs.NewAuthority()
		if err != nil {
			return err
		}
		roots, files[d.caKey()], pairs = authority.Cert, authority.Key, make([]certs.Pair, servers)
		for i := range pairs {
			// Loopback too, for a published port or a tunnel.
			hosts := append(plan.hosts(i), "localhost", localhost, "::1")
			if pairs[i], err = authority.Issue(slices.Compact(slices.Sorted(slices.Values(hosts)))); err != nil {
				return err
			}
		}
		if len(plan.WebHosts) > 0 {
			pair, err := authority.IssueWeb(plan.WebHosts)
			if err != nil {
				return err
			}
			files[filepath.Join(d.web(), certFile)], files[filepath.Join(d.web(), keyFile)] = pair.Cert, pair.Key
		}
	}
	maps.Copy(files, d.rootFiles(servers, roots))
	for i := range servers {
		home, pair := d.server(i, servers), pairs[i%len(pairs)]
		files[filepath.Join(home, certFile)] = pair.Cert
		files[filepath.Join(home, keyFile)] = pair.Key
	}
	return writeAll(files)
}

// rootFiles returns every copy of ca.pem. There are so many so that one folder is all that a service or a server needs.
func (d Dir) rootFiles(servers int, roots []byte) map[string][]byte {
	files := map[string][]byte{d.CA(): roots}
	for _, service := range auth.Services() {
		files[filepath.Join(d.Credentials().ServiceDir(service), caFile)] = roots
	}
	for i := range servers {
		files[filepath.Join(d.server(i, servers), caFile)] = roots
	}
	return files
}

// certified returns the folders that have a certificate and its key.
func (d Dir) certified(r *Roster) (homes []string) {
	for i := range r.Servers {
		homes = append(homes, d.server(i, r.Servers))
	}
	if Exists(filepath.Join(d.web(), certFile)) {
		homes = append(homes, d.web())
	}
	return homes
}

// checkOwnAuthority takes what to do instead, for a cluster whose certificates are its operator's.
func (d Dir) checkOwnAuthority(instead string) error {
	switch {
	case !Exists(d.CA()):
		return fmt.Errorf("the cluster in %s does not use TLS, so it has no certificates", d)
	case !Exists(d.caKey()):
		return fmt.Errorf("%s is absent, so the certificates are your own; %s", d.caKey(), instead)
	}
	return nil
}

// Renew replaces each server's certificate and web's, and returns their files and when they end.
func (d Dir) Renew() (paths []string, ends time.Time, err error) {
	r, err := d.Roster()
	if err != nil {
		return nil, ends, err
	}
	if err := d.checkOwnAuthority("replace " + certFile + " and " + keyFile + " in each server's folder, and restart it"); err != nil {
		return nil, ends, err
	}
	if r.Authority != nil {
		return nil, ends, errors.New("the authority is being replaced, which renews every certificate; `weft creds rotate authority` says how to go on")
	}
	authority, err := ReadPair(d.CA(), d.caKey())
	if err != nil {
		return nil, ends, err
	}
	for _, home := range d.certified(r) {
		path := filepath.Join(home, certFile)
		pair, err := ReadPair(path, filepath.Join(home, keyFile))
		if err == nil {
			pair.Cert, ends, err = authority.Renew(pair)
		}
		if err == nil {
			err = durable.WriteFile(path, pair.Cert)
		}
		if err != nil {
			return paths, ends, fmt.Errorf("renew %s: %w", path, err)
		}
		paths = append(paths, path)
	}
	return paths, ends, nil
}

// ReadPair reads a certificate and its key.
func ReadPair(certPath, keyPath string) (pair certs.Pair, err error) {
	if pair.Cert, err = os.ReadFile(certPath); err == nil {
		pair.Key, err = os.ReadFile(keyPath)
	}
	return pair, err
}
