package clusterdir

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/certs"
)

// connect connects to the running cluster with every right in an account, as only the holder of the
// folder can. It does not wait for NATS.
func (d Dir) connect(account auth.Account) (*nats.Conn, error) {
	at, err := d.endpoint()
	if err != nil {
		return nil, err
	}
	return d.connectAt(at, account)
}

// ErrUnreachable is in the error of a command that could not connect to NATS.
var ErrUnreachable = errors.New("connect to NATS")

func (d Dir) connectAt(at endpoint, account auth.Account) (*nats.Conn, error) {
	operator, err := d.Operator(account)
	if err != nil {
		return nil, err
	}
	options := []nats.Option{nats.Name("weft operator"), operator}
	if at.CA != nil {
		options = append(options, certs.Trust(at.CA))
	}
	conn, err := nats.Connect(at.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, at.URL, err)
	}
	return conn, nil
}

// Operator returns the credentials with every right in an account.
func (d Dir) Operator(account auth.Account) (nats.Option, error) {
	keys, err := auth.LoadKeys(d.keys())
	if err != nil {
		return nil, err
	}
	creds, err := keys.ForOperator(account)
	return nats.UserCredentialBytes([]byte(creds.Text)), err
}
