package clusterdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/auth"
	"github.com/weftrm/weft/services/internal/certs"
	"github.com/weftrm/weft/services/internal/durable"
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
	files[d.CA()] = roots
	for _, service := range auth.Services() { // so that one folder is all that a service needs
		files[filepath.Join(d.Credentials().ServiceDir(service), caFile)] = roots
	}
	for i := range servers {
		home, pair := d.server(i, servers), pairs[i%len(pairs)]
		files[filepath.Join(home, caFile)] = roots
		files[filepath.Join(home, certFile)] = pair.Cert
		files[filepath.Join(home, keyFile)] = pair.Key
	}
	for path, data := range files {
		err = errors.Join(err, durable.WriteFile(path, data))
	}
	return err
}

// Renew replaces each server's certificate and web's, and returns their files and when they end.
func (d Dir) Renew() (paths []string, ends time.Time, err error) {
	r, err := d.Roster()
	if err != nil {
		return nil, ends, err
	}
	if !Exists(d.CA()) {
		return nil, ends, fmt.Errorf("the cluster in %s does not use TLS, so it has no certificates", d)
	}
	if !Exists(d.caKey()) {
		return nil, ends, fmt.Errorf("%s is absent, so the certificates are your own; replace %s and %s in each server's folder, and restart it",
			d.caKey(), certFile, keyFile)
	}
	authority, err := ReadPair(d.CA(), d.caKey())
	if err != nil {
		return nil, ends, err
	}
	var homes []string
	for i := range r.Servers {
		homes = append(homes, d.server(i, r.Servers))
	}
	if Exists(filepath.Join(d.web(), certFile)) {
		homes = append(homes, d.web())
	}
	for _, home := range homes {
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
