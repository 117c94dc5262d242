package host_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/fx"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/transport/auth"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// loop is a service that is all Run.
type loop struct {
	core host.Core
	run  func(context.Context, host.Core) error
}

func (l *loop) Run(ctx context.Context) error { return l.run(ctx, l.core) }

func service(run func(context.Context, host.Core) error) host.Service {
	return host.Service{Name: auth.Scheduler, Module: fx.Module("test",
		fx.Provide(func(core host.Core) *loop { return &loop{core, run} }), host.Loop[*loop]())}
}

// cluster has the keys of a cluster, and the settings of its services.
type cluster struct {
	keys *auth.Keys
	port int
	cfg  config.Config
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newCluster writes the services' credentials, chooses a free port, and starts nothing.
func newCluster(t *testing.T) cluster {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	c := cluster{keys: auth.NewKeys(), port: listener.Addr().(*net.TCPAddr).Port}
	c.cfg = config.Config{URL: "nats://" + listener.Addr().String(), Credentials: t.TempDir(), Replicas: 1}
	files, err := c.keys.ServiceFiles(auth.Folder(c.cfg.Credentials))
	must(t, err)
	for path, text := range files {
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, text, 0o600))
	}
	return c
}

func (c cluster) startNATS(t *testing.T) (stop func()) {
	t.Helper()
	trust, err := c.keys.Trust()
	must(t, err)
	operator, err := jwt.DecodeOperatorClaims(trust.Operator)
	must(t, err)
	accounts := &server.MemAccResolver{}
	for _, account := range trust.Accounts {
		must(t, accounts.Store(account.Key, account.JWT))
	}
	srv, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: c.port, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
		TrustedOperators: []*jwt.OperatorClaims{operator}, SystemAccount: operator.SystemAccount, AccountResolver: accounts,
	})
	must(t, err)
	srv.Start()
	stop = func() { srv.Shutdown(); srv.WaitForShutdown() }
	t.Cleanup(stop)
	return stop
}

// start runs a service, and returns a function that waits for a line of its log, and its result.
func start(ctx context.Context, t *testing.T, s host.Service, cfg config.Config) (await func(string), result <-chan error) {
	core, logs := observer.New(zap.InfoLevel)
	done := make(chan error, 1)
	go func() { done <- host.Run(ctx, s, cfg, zap.New(core)) }()
	return func(message string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); logs.FilterMessage(message).Len() == 0; time.Sleep(time.Millisecond) {
			if len(done) > 0 || time.Now().After(deadline) {
				t.Fatalf("the service never logged %q: %v", message, logs.All())
			}
		}
	}, done
}

func TestAServiceWaitsForNATSOutlastsItAndStopsWhileConnected(t *testing.T) {
	c := newCluster(t)
	cfg := c.cfg
	ctx, cancel := context.WithCancel(t.Context())
	await, result := start(ctx, t, service(func(ctx context.Context, core host.Core) error {
		<-ctx.Done()
		_, err := core.JS.AccountInfo(context.WithoutCancel(ctx))
		return err
	}), cfg)
	await("waiting for NATS")
	stop := c.startNATS(t)
	await("started")
	stop()
	c.startNATS(t)
	await("reconnected to NATS")
	cancel()
	if err := <-result; err != nil {
		t.Error(err)
	}
}

func TestAServiceThatIsStillWaitingStopsCleanly(t *testing.T) {
	cfg := newCluster(t).cfg
	ctx, cancel := context.WithCancel(t.Context())
	await, result := start(ctx, t, service(nil), cfg)
	await("waiting for NATS")
	cancel()
	if err := <-result; err != nil {
		t.Error(err)
	}
}

func TestALoopThatEndsIsAFailure(t *testing.T) {
	c := newCluster(t)
	cfg := c.cfg
	c.startNATS(t)
	for want, cause := range map[string]error{
		"scheduler: the journal is damaged":           errors.New("the journal is damaged"),
		"scheduler: it stopped without being told to": nil,
		"scheduler: context canceled":                 context.Canceled,
	} {
		err := host.Run(t.Context(), service(func(context.Context, host.Core) error { return cause }), cfg, zap.NewNop())
		if err == nil || err.Error() != want || host.IsBadSetting(err) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWhatWaitingCannotMendIsAnError(t *testing.T) {
	c := newCluster(t)
	cfg := c.cfg
	c.startNATS(t)
	other := auth.Folder(newCluster(t).cfg.Credentials)
	damaged := auth.Folder(newCluster(t).cfg.Credentials)
	if err := os.WriteFile(damaged.Service(auth.Scheduler, auth.Core), []byte("half a file"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, folder := range map[string]auth.Folder{
		"same cluster": other,
		"no such file": auth.Folder(t.TempDir()),
		"are damaged":  damaged,
	} {
		cfg.Credentials = string(folder)
		err := host.Run(t.Context(), service(nil), cfg, zap.NewNop())
		if !host.IsBadSetting(err) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "core.creds") {
			t.Errorf("got %v, want %q and the file", err, want)
		}
	}
}
