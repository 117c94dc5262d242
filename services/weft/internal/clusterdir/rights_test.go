package clusterdir_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// cluster is a server with a cluster's accounts, and no services.
type cluster struct {
	auth.Folder
	t   *testing.T
	url string
}

func start(t *testing.T, features map[string]bool) cluster {
	t.Helper()
	dir := clusterdir.Dir(t.TempDir())
	must(t, dir.Create(clusterdir.Plan{Admin: "ann", Users: []ids.User{"first.last", "*"}, Nodes: []ids.Node{"n1"}}))
	options, err := server.ProcessConfigFile(dir.NATSConfig())
	must(t, err)
	options.NoSigs, options.FeatureFlags = true, features
	srv, err := server.NewServer(options)
	must(t, err)
	srv.Start()
	t.Cleanup(func() { srv.Shutdown(); srv.WaitForShutdown() })
	return cluster{dir.Credentials(), t, srv.ClientURL()}
}

func (c cluster) connect(identity nats.Option) *nats.Conn {
	c.t.Helper()
	conn, err := nats.Connect(c.url, identity, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	must(c.t, err)
	c.t.Cleanup(conn.Close)
	return conn
}

func (c cluster) jetStream(creds string) jetstream.JetStream {
	c.t.Helper()
	js, err := jetstream.New(c.connect(nats.UserCredentials(creds)))
	must(c.t, err)
	return js
}

func TestIssueRefusesWhatIsNotAPublicUserKey(t *testing.T) {
	issuer, err := start(t, nil).MasterIssuer()
	must(t, err)
	key, err := nkeys.CreateUser()
	must(t, err)
	seed, err := key.Seed()
	must(t, err)
	for _, text := range []string{"", "U", string(seed)} {
		if _, err := issuer.Issue(ids.Attempt{}, text); !errors.Is(err, apierr.Invalid) || strings.Contains(err.Error(), string(seed)) {
			t.Errorf("%.3q: got %v", text, err)
		}
	}
}

// The origin sends 2 MiB and then waits for the mirror to answer its flow control, so 12 MiB needs many answers.
func TestTheMirrorFollowsTheHistoryThroughFlowControl(t *testing.T) {
	for name, features := range map[string]map[string]bool{"v1": nil, "v2": {server.FeatureFlagJsAckFormatV2: true}} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			c := start(t, features)
			core := c.jetStream(c.Service(auth.HistoryWriter, auth.Core))
			_, err := core.CreateStream(ctx, jetstream.StreamConfig{Name: "WEFT_HISTORY", Subjects: []string{"weft.history.>"}})
			must(t, err)
			const records = 96
			for range records {
				_, err := core.Publish(ctx, "weft.history.a.container.start", make([]byte, 128<<10))
				must(t, err)
			}
			_, err = c.jetStream(c.Service(auth.HistoryWriter, auth.Audit)).CreateStream(ctx, jetstream.StreamConfig{
				Name: "WEFT_HISTORY", PersistMode: jetstream.AsyncPersistMode,
				Mirror: &jetstream.StreamSource{Name: "WEFT_HISTORY", External: &jetstream.ExternalStream{
					APIPrefix: auth.MirrorAPIPrefix, DeliverPrefix: auth.MirrorDeliverPrefix,
				}},
			})
			must(t, err)
			consumer, err := c.jetStream(c.Auditor("auditor")).OrderedConsumer(ctx, "WEFT_HISTORY", jetstream.OrderedConsumerConfig{})
			must(t, err)
			messages, err := consumer.Messages()
			must(t, err)
			defer messages.Stop()
			for i := range records {
				if _, err := messages.Next(jetstream.NextContext(ctx)); err != nil {
					t.Fatalf("record %d: %v", i, err)
				}
			}
		})
	}
}
