// Package natstest runs a real NATS server, with JetStream and no accounts, for one test.
package natstest

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Start starts a server on a free loopback port, and connects to it. Both end with the test.
// For a second connection, dial the first one's ConnectedUrl.
func Start(t testing.TB, changes ...func(*server.Options)) *nats.Conn {
	t.Helper()
	options := &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: t.TempDir(), MaxPayload: 8 << 20,
	}
	for _, change := range changes {
		change(options)
	}
	srv, err := server.NewServer(options)
	if err != nil {
		t.Fatalf("configure NATS: %v", err)
	}
	srv.Start()
	t.Cleanup(func() {
		srv.Shutdown()
		srv.WaitForShutdown()
	})
	if !srv.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	conn, err := nats.Connect(srv.ClientURL(), nats.Timeout(time.Minute))
	if err != nil {
		t.Fatalf("connect to NATS: %v", err)
	}
	t.Cleanup(conn.Close)
	return conn
}
