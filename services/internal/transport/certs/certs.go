// Package certs makes and checks the TLS certificates of NATS servers and of web. It reads and writes no file.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	authorityYears = 20 // it is in every user's and node's file, so to replace it is to hand them all out again
	serverYears    = 2

	// backdate lets a machine whose clock is behind accept a new certificate.
	backdate = 24 * time.Hour
)

// Pair is a certificate, with any that lie between it and its authority, and its key. Both are PEM.
type Pair struct{ Cert, Key []byte }

// NewAuthority makes the pair that signs a cluster's certificates.
func NewAuthority() (Pair, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Weft cluster authority"}, KeyUsage: x509.KeyUsageCertSign,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	return create(template, authorityYears, nil)
}

// Issue makes a server's pair, for some names and addresses. The receiver is an authority.
func (p Pair) Issue(hosts []string) (Pair, error) {
	return p.issue("Weft NATS server", hosts, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth) // on a route it is either
}

// IssueWeb is [Pair.Issue] for web, whose pair cannot open a route to a server.
func (p Pair) IssueWeb(hosts []string) (Pair, error) {
	return p.issue("Weft web", hosts, x509.ExtKeyUsageServerAuth)
}

func (p Pair) issue(name string, hosts []string, usages ...x509.ExtKeyUsage) (Pair, error) {
	authority, err := tls.X509KeyPair(p.Cert, p.Key)
	if err != nil {
		return Pair{}, fmt.Errorf("read the certificate authority: %w", err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: usages,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return create(template, serverYears, &authority)
}

// create has the certificate sign itself if there is no authority.
func create(template *x509.Certificate, years int, authority *tls.Certificate) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	cert, err := sign(template, years, key.Public(), authority)
	if err != nil {
		return Pair{}, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return Pair{cert, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})}, err
}

func sign(template *x509.Certificate, years int, publicKey any, authority *tls.Certificate) ([]byte, error) {
	template.NotBefore, template.NotAfter = time.Now().Add(-backdate), time.Now().AddDate(years, 0, 0)
	cert, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, publicKey, authority.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign a certificate: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), nil
}

// Renew makes a new certificate for the hosts and the key of a server's pair, and says when it ends.
// The key stays so that one file changes, and no crash or half-done copy can part the two.
func (p Pair) Renew(server Pair) (cert []byte, ends time.Time, err error) {
	authority, err := tls.X509KeyPair(p.Cert, p.Key)
	if err != nil {
		return nil, ends, fmt.Errorf("read the certificate authority: %w", err)
	}
	old, err := tls.X509KeyPair(server.Cert, server.Key)
	if err != nil {
		return nil, ends, err
	}
	template := old.Leaf
	template.SerialNumber = nil // a new one is drawn
	cert, err = sign(template, serverYears, template.PublicKey, &authority)
	return cert, template.NotAfter, err
}

// Replace makes a new pair, with a new key, for the hosts and the uses of a certificate that another authority signed.
func (p Pair) Replace(cert []byte) (Pair, error) {
	block, _ := pem.Decode(cert)
	if block == nil {
		return Pair{}, errors.New("it holds no certificate in PEM form")
	}
	old, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return Pair{}, err
	}
	hosts := old.DNSNames
	for _, ip := range old.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return p.issue(old.Subject.CommonName, hosts, old.ExtKeyUsage...)
}

// Check says why a server could not use the pair with clients that trust roots and call it by these
// hosts or, if it is routed, with other servers.
func (p Pair) Check(roots []byte, hosts []string, routed bool) error {
	pair, err := tls.X509KeyPair(p.Cert, p.Key)
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	if !options.Roots.AppendCertsFromPEM(roots) {
		return errors.New("the authority's file holds no certificate in PEM form")
	}
	options.Intermediates.AppendCertsFromPEM(p.Cert)
	for _, options.DNSName = range hosts {
		if _, err := pair.Leaf.Verify(options); err != nil {
			return err
		}
	}
	options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	if _, err := pair.Leaf.Verify(options); routed && err != nil {
		return fmt.Errorf("servers show their certificates to each other, so each must also allow client authentication: %w", err)
	}
	return nil
}

// Trust makes a connection use TLS, and check its server against these certificates alone.
func Trust(roots []byte) nats.Option { return nats.Secure(&tls.Config{RootCAs: Pool(roots)}) }

// Pool returns the certificates in some PEM text. With none in it, no server passes.
func Pool(roots []byte) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(roots)
	return pool
}

// Loopback reports whether only this machine can reach a host, which then needs no TLS.
func Loopback(host string) bool {
	return net.ParseIP(host).IsLoopback() || strings.EqualFold(host, "localhost")
}

// Only returns the certificates in some PEM text, without any key that was saved beside them.
func Only(text []byte) (certificates []byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}
