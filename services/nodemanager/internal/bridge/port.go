package bridge

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/weftrm/weft/internal/stream"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/shared/apierr"
)

// dialTime is spent only on a server that has stopped accepting.
const dialTime = 10 * time.Second

// Owner is whose port may be reached.
type Owner struct {
	Account    account.Account
	Processes  []int
	AnyProcess bool // of the account's will do
}

// Dial connects to a port of this machine, if nobody but the owner listens there. Containers share the machine's network, so
// the number alone could be another's. It acts as the account, so a firewall treats the connection as the container's own.
func Dial(ctx context.Context, owner Owner, port int32) (conn *net.TCPConn, _ error) {
	err := owner.Account.DoBriefly(func() error {
		hosts, err := listeningHosts(owner, port)
		if err != nil {
			return err
		}
		err = apierr.New(apierr.NotFound, "", "the container does not listen on port %d", port)
		for _, host := range hosts {
			dialled, cause := (&net.Dialer{Timeout: dialTime}).DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
			if cause == nil {
				conn, _ = dialled.(*net.TCPConn)
				return nil
			}
			err = apierr.New(apierr.NotFound, "", "connect to the container's port: %v", cause)
		}
		return err
	})
	return conn, err
}

// CopyPort copies both ways until each has ended, or until the port's way has and over is closed. It closes conn.
func CopyPort(end *stream.End, conn *net.TCPConn, over <-chan struct{}) error {
	defer conn.Close()
	written := make(chan struct{})
	go func() {
		defer close(written)
		writePort(end, conn)
	}()
	go func() {
		<-end.Failed()
		_ = conn.SetLinger(0) // a reset, so that input which is cut short does not seem whole
		_ = conn.Close()
	}()
	for buffer := make([]byte, stream.MaxData); ; {
		n, err := conn.Read(buffer)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return apierr.New(apierr.Stale, "", "the container's end of the connection broke: %v", err)
		}
		if err := end.Send(&weftv1.StreamItem{Kind: &weftv1.StreamItem_Data{Data: slices.Clone(buffer[:n])}}); err != nil {
			return err
		}
	}
	if err := end.Send(&weftv1.StreamItem{Kind: &weftv1.StreamItem_Eof{Eof: true}}); err != nil {
		return err
	}
	select {
	case <-written:
	case <-over:
	}
	return nil
}

func writePort(end *stream.End, conn *net.TCPConn) {
	for {
		item, err := end.Receive()
		if err != nil {
			return
		}
		if item.GetEof() {
			_ = conn.CloseWrite() // the reader finds out if it has broken
			return
		}
		if _, err := conn.Write(item.GetData()); err != nil {
			return
		}
	}
}
