package launcher

import (
	"context"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/weftrm/weft/internal/rpc"
	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
)

// Welcome is the operation by which a master's launcher gets its token. No token is in a launch, which the journal stores.
const Welcome = "yarn-welcome"

const heartbeatEvery = time.Second

// connectAsMaster connects with the attempt's own credentials, and waits for the gateway.
func connectAsMaster(ctx context.Context) (*rpc.Conn, *hadooppb.WelcomeReply, error) {
	cluster, log := config.Config{URL: os.Getenv("NATS_URL"), CA: os.Getenv("NATS_CA")}, host.NewLogger(os.Stderr, zap.WarnLevel).Named(Command)
	var conn *nats.Conn
	err := retry.Do(ctx, log, "reach NATS", func(context.Context) (err error) {
		conn, err = host.Dial(cluster, auth.Yarn, nats.UserCredentials(os.Getenv("NATS_CREDS")), os.Getenv("NATS_INBOX_PREFIX"), log)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	link := bus.Master.Attach(conn, os.Getenv("WEFT_ATTEMPT_ID"), log)
	var welcome hadooppb.WelcomeReply
	if err := link.Call(ctx, Welcome, &hadooppb.Empty{}, &welcome); err != nil {
		link.Close()
		return nil, nil, err
	}
	return link, &welcome, nil
}

// sendHeartbeats keeps the attempt alive however long the gateway is away. It is the gateway that gives up a master that hangs.
func sendHeartbeats(ctx context.Context, link *rpc.Conn) {
	for retry.Pause(ctx, heartbeatEvery) == nil {
		// It is refused until the master has registered, and after it has finished.
		_ = link.Call(ctx, "allocate", &weftv1.AllocateRequest{ManualCommit: true, SkipUpdates: true}, &weftv1.AllocateReply{})
	}
}
