// Package gangtls owns how the members of a gang connect to each other: over TLS, and only to a peer that has the gang's key.
package gangtls

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"
)

const (
	// HandshakeTime is how long a peer may take to show that it has the key.
	HandshakeTime = 20 * time.Second

	// Until rank 0 has its files, its node refuses connections. Any other error is not likely to pass.
	refusedWait, unreachableWait = time.Hour, time.Minute
)

// Config returns TLS settings with which each end accepts only another that has the same key.
func Config(key string) (*tls.Config, error) {
	seed := sha256.Sum256([]byte("weft mpi " + key))
	private := ed25519.NewKeyFromSeed(seed[:])
	public, _ := private.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth: tls.RequireAnyClientCert, SessionTicketsDisabled: true,
		InsecureSkipVerify: true, //nolint:gosec // there is no authority or name to check, but the key itself
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("what answers there is not of this job")
			}
			return nil
		},
	}, err
}

// Dial connects to a member that is listening.
func Dial(ctx context.Context, address string, config *tls.Config) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: HandshakeTime}, Config: config}
	return dialer.DialContext(ctx, "tcp", address)
}

// DialFirst connects to a gang's first member, which may not be listening yet.
func DialFirst(ctx context.Context, address string, config *tls.Config) (net.Conn, error) {
	for began, pause := time.Now(), 5*time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		conn, err := Dial(ctx, address, config)
		if err == nil {
			return conn, nil
		}
		patience := unreachableWait
		if errors.Is(err, syscall.ECONNREFUSED) {
			patience = refusedWait
		} else if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
			return nil, fmt.Errorf("%w; a node needs a name that its peers can resolve", err)
		}
		if time.Since(began) > patience {
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
