package rpc_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/rpc"
	"github.com/weftrm/weft/internal/rpctest"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func dial(t *testing.T, firstAnswer time.Duration) (*rpctest.Server, *rpc.Conn) {
	s := rpctest.Start(t)
	conn, err := rpc.Dial(t.Context(), rpc.Config{
		URL: s.URL, Creds: s.Creds, Subject: "weft.v1.client.ann", Inbox: "_INBOX.client.ann", FirstAnswer: firstAnswer,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return s, conn
}

func TestARefusalIsBelievedTheSecondTime(t *testing.T) {
	s := rpctest.Start(t)
	for refusals, want := range map[int32]error{1: nil, 2: nats.ErrAuthorization} {
		s.Refusals.Store(refusals)
		conn, err := rpc.Dial(t.Context(), rpc.Config{URL: s.URL, Creds: s.Creds, Inbox: "_INBOX.client.ann", FirstAnswer: time.Minute})
		if err == nil {
			conn.Close()
		}
		if !errors.Is(err, want) {
			t.Errorf("%d refusals give %v, want %v", refusals, err, want)
		}
	}
}

func TestRetriesUntilAFinalAnswer(t *testing.T) {
	s, conn := dial(t, 0)
	replies := []proto.Message{
		nil,
		&weftv1.Reply{Error: apierr.Proto(apierr.New(apierr.Unavailable, "", "later"))},
		&weftv1.Reply{Error: apierr.Proto(apierr.New(apierr.Invalid, "name", "never"))},
	}
	var tries atomic.Int32
	rpctest.Handle(s, "submit", func(*weftv1.SubmitRequest) proto.Message { return replies[min(tries.Add(1), 3)-1] })
	err := conn.Call(t.Context(), "submit", &weftv1.SubmitRequest{}, &weftv1.SubmitReply{})
	if !errors.Is(err, apierr.Invalid) || err.Error() != "name: never" {
		t.Errorf("got %v after %d tries", err, tries.Load())
	}
}

func TestAServiceWaitsOutAFaultThatAUserIsToldOf(t *testing.T) {
	s, user := dial(t, 0)
	conn, err := nats.Connect(s.URL)
	if err != nil {
		t.Fatal(err)
	}
	service := rpc.Attach(conn, "weft.v1.client.ann", func(string, error) {})
	defer service.Close()
	var faults atomic.Int32
	rpctest.Handle(s, "submit", func(*weftv1.SubmitRequest) proto.Message {
		if faults.Add(-1) < 0 {
			return &weftv1.Reply{}
		}
		return &weftv1.Reply{Error: apierr.Proto(apierr.New(apierr.Internal, "", "a bug"))}
	})
	for caller, want := range map[*rpc.Conn]error{user: apierr.Internal, service: nil} {
		faults.Store(2)
		if err := caller.Call(t.Context(), "submit", &weftv1.SubmitRequest{}, &weftv1.SubmitReply{}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}

	// A node would take any other error for the cluster's answer.
	for _, op := range []string{"unserved", "closed"} {
		if op == "closed" {
			service.Close()
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		err := service.Call(ctx, op, &weftv1.SubmitRequest{}, &weftv1.SubmitReply{})
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, apierr.Unavailable) {
			t.Errorf("%s: got %v, want only the error of its context", op, err)
		}
	}
}

func TestOpenPollIsSentAgainAfterAReconnect(t *testing.T) {
	s, conn := dial(t, 0)
	arrived, result := make(chan bool, 1), make(chan error)
	rpctest.Handle(s, "app-show", func(*weftv1.ShowAppRequest) proto.Message { arrived <- true; return nil })
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second) // less than the poll
	defer cancel()
	go func() {
		result <- conn.Call(ctx, "app-show", &weftv1.ShowAppRequest{WaitMs: 60_000}, &weftv1.ShowAppReply{})
	}()
	<-arrived
	s.Restart()
	rpctest.Handle(s, "app-show", func(*weftv1.ShowAppRequest) proto.Message { return &weftv1.ShowAppReply{} })
	if err := <-result; err != nil {
		t.Error(err)
	}
}

func TestEndOfContextKeepsTheCause(t *testing.T) {
	_, conn := dial(t, 0)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	err := conn.Call(ctx, "submit", &weftv1.SubmitRequest{}, &weftv1.SubmitReply{})
	if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, apierr.Unavailable) {
		t.Errorf("got %v", err)
	}
}

func TestGivesUpOnAClusterThatNeverAnswered(t *testing.T) {
	_, conn := dial(t, 20*time.Millisecond)
	err := conn.Call(t.Context(), "submit", &weftv1.SubmitRequest{}, &weftv1.SubmitReply{})
	if !errors.Is(err, apierr.Unavailable) || !strings.Contains(err.Error(), "are running") {
		t.Errorf("got %v", err)
	}
}

func TestOversizedBodyIsNotSent(t *testing.T) {
	_, conn := dial(t, 0)
	err := conn.Call(t.Context(), "file-put", &weftv1.PutFileRequest{Data: make([]byte, rpc.MaxBody)}, &weftv1.Reply{})
	if !errors.Is(err, apierr.Limit) {
		t.Errorf("got %v", err)
	}
}
