package gangtls

import (
	"crypto/tls"
	"net"
	"testing"
)

func TestOnlyAPeerWithTheKeyIsAccepted(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ours, _ := Config("ours")
	again, _ := Config("ours")
	other, _ := Config("another job's")
	other.VerifyConnection = nil // so that only our end can refuse
	handshake := func(server, client *tls.Config) (serverErr, clientErr error) {
		accepted := make(chan error)
		go func() {
			conn, err := listener.Accept()
			if err == nil {
				defer conn.Close()
				err = tls.Server(conn, server).Handshake()
			}
			accepted <- err
		}()
		conn, err := tls.Dial("tcp", listener.Addr().String(), client)
		if err == nil {
			defer conn.Close()
		}
		return <-accepted, err
	}
	if serverErr, clientErr := handshake(ours, again); serverErr != nil || clientErr != nil {
		t.Errorf("with one key: %v, %v", serverErr, clientErr)
	}
	if err, _ := handshake(ours, other); err == nil {
		t.Error("the coordinator took a member of another job")
	}
	if _, err := handshake(other, ours); err == nil {
		t.Error("a member took the coordinator of another job")
	}
}
