package natsserver

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// loadAccounts loads every account that the server has stored, one at a time. Left to itself, NATS loads
// one when its first client comes, and clients that come together load it twice: one of them may be
// refused, or the server logs an error about a duplicate import.
func loadAccounts(srv *server.Server) error {
	resolver, ok := srv.AccountResolver().(*server.DirAccResolver)
	if !ok {
		return nil
	}
	stored, err := resolver.Pack(-1)
	if err != nil {
		return fmt.Errorf("list the accounts: %w", err)
	}
	for line := range strings.Lines(stored) {
		key, _, _ := strings.Cut(line, "|")
		if _, err := srv.LookupAccount(key); err != nil {
			return fmt.Errorf("load account %s: %w", key, err)
		}
	}
	return nil
}
