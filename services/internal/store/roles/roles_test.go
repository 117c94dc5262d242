package roles_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
	"github.com/weftrm/weft/shared/ids"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFollowersAgreeOnTheNewestTable(t *testing.T) {
	js, err := jetstream.New(natstest.Start(t))
	must(t, err)
	follow := func(serial uint64, admin ids.User, count roles.Count) *roles.Follower {
		text, err := json.Marshal(roles.Table{Serial: serial, Users: map[ids.User]roles.Role{admin: {Admin: true}}, Count: count})
		must(t, err)
		path := filepath.Join(t.TempDir(), "roles.json")
		must(t, os.WriteFile(path, text, 0o600))
		f, err := roles.Follow(t.Context(), path, js, 1, zap.NewNop())
		must(t, err)
		t.Cleanup(f.Stop)
		return f
	}
	first, older := follow(2, "ann", roles.Count{}), follow(1, "bo", roles.Count{Serial: 5, Users: 7})
	if !older.Of("ann").Admin || older.Of("bo").Admin {
		t.Error("a follower with an older file did not take the cluster's table")
	}
	follow(3, "cy", roles.Count{Serial: 1, Users: 1})
	for deadline := time.Now().Add(time.Minute); !first.Of("cy").Admin || first.Of("ann").Admin || first.Users() != 7; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a running follower never took the newer table")
		}
	}
}
