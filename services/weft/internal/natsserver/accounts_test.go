package natsserver

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/weft/internal/clusterdir"
)

func TestAccountsAreLoadedBeforeAnyClientComes(t *testing.T) {
	dir := clusterdir.Dir(t.TempDir())
	if err := dir.Create(clusterdir.Plan{Admin: "ann"}); err != nil {
		t.Fatal(err)
	}
	s, err := Start(dir.NATSConfig(), zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
	})
	loaded, err := s.current.Load().Accountz(&server.AccountzOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if len(loaded.Accounts) != 5 {
		t.Errorf("want CORE, EDGE, AUDIT and the server's own two, but these are loaded: %v", loaded.Accounts)
	}
}
