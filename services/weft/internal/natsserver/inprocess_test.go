package natsserver

import (
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

func TestAClientInTheProcessHearsThatItIsRefused(t *testing.T) {
	inner, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, Authorization: "right"})
	if err != nil {
		t.Fatal(err)
	}
	inner.Start()
	defer inner.Shutdown()
	var s Server
	s.current.Store(&instance{Server: inner})
	if _, err := nats.Connect("", nats.InProcessServer(&s), nats.Token("wrong")); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("with the wrong token: %v", err)
	}
	conn, err := nats.Connect("", nats.InProcessServer(&s), nats.Token("right"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.Flush(); err != nil {
		t.Error(err)
	}
}
