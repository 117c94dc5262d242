package rpc_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/rpctest"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

func TestADelayIsReportedWithItsCause(t *testing.T) {
	for want, reply := range map[string]proto.Message{
		"the store is down": &weftv1.Reply{Error: apierr.Proto(apierr.New(apierr.Unavailable, "", "the store is down"))},
		"the cluster did not answer, and may have applied the request": nil,
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			s, conn := dial(t, 0)
			rpctest.Handle(s, "app-kill", func(*weftv1.KillAppRequest) proto.Message { return reply })
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var got string
			conn.OnDelay(func(op string, cause error) {
				got = op + ": " + cause.Error()
				cancel()
			})
			if err := conn.Call(ctx, "app-kill", &weftv1.KillAppRequest{}, &weftv1.Reply{}); err == nil || got != "app-kill: "+want {
				t.Errorf("reported %q, and returned %v", got, err)
			}
		})
	}
	t.Run("an idle poll is none", func(t *testing.T) {
		t.Parallel()
		s, conn := dial(t, 0)
		rpctest.Handle(s, "app-show", func(*weftv1.ShowAppRequest) proto.Message { return nil })
		conn.OnDelay(func(_ string, cause error) { t.Errorf("reported %v", cause) })
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		if err := conn.Call(ctx, "app-show", &weftv1.ShowAppRequest{WaitMs: 60_000}, &weftv1.Reply{}); ctx.Err() == nil {
			t.Errorf("the poll ended: %v", err)
		}
	})
}
