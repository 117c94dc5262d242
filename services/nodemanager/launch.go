package nodemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strconv"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/bus"
	"github.com/weftrm/weft/services/internal/host"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/files"
	"github.com/weftrm/weft/services/nodemanager/internal/output"
	"github.com/weftrm/weft/services/nodemanager/internal/proc"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/services/nodemanager/internal/uplink"
)

// dirVariable names a container's folder. A manager also knows its predecessor's processes by it.
const dirVariable = "WEFT_CONTAINER_DIR"

// launcher turns an order into a process: folder, files, credentials and environment.
type launcher struct {
	cfg    host.Config
	link   *uplink.Link
	cache  *files.Cache
	binary string // this program
}

func (l *launcher) start(ctx context.Context, folder *store.Folder, order *weftv1.Start) (*proc.Process, *output.Capture, error) {
	spec := order.GetLaunch()
	command := proc.Command{Args: spec.GetCommand(), Env: l.environment(folder, order), Dir: cmp.Or(spec.GetCwd(), folder.Work())}
	if spec.GetNodeBinary() {
		command.Args = append([]string{l.binary}, command.Args...)
	}
	if len(command.Args) == 0 {
		return nil, nil, errors.New("its launch has no command")
	}
	if err := l.prepare(ctx, folder, order); err != nil {
		return nil, nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	capture, err := output.NewCapture(folder.Stdout(), folder.Stderr(), l.cfg.Node.LogLimit.Bytes())
	if err != nil {
		return nil, nil, fmt.Errorf("make pipes for its output: %w", err)
	}
	command.Stdout, command.Stderr = capture.Stdout, capture.Stderr
	defer command.Stdout.Close()
	defer command.Stderr.Close()
	process, err := proc.Start(command)
	if err != nil {
		return nil, nil, errors.Join(err, capture.End())
	}
	return process, capture, nil
}

func (l *launcher) prepare(ctx context.Context, folder *store.Folder, order *weftv1.Start) error {
	if err := os.Mkdir(folder.Work(), 0o700); err != nil {
		return err
	}
	if err := l.installFiles(ctx, folder.ID, order, account.Self(), folder.Work()); err != nil {
		return err
	}
	if order.GetMaster() {
		if err := l.writeCredentials(ctx, folder); err != nil {
			return fmt.Errorf("get its credentials: %w", err)
		}
	}
	return nil
}

// writeCredentials makes the master's key here, so that its private half never crosses the network.
func (l *launcher) writeCredentials(ctx context.Context, folder *store.Folder) error {
	key, err := nkeys.CreateUser()
	if err != nil {
		return err
	}
	public, err := key.PublicKey()
	if err != nil {
		return err
	}
	var reply weftv1.CredentialsReply
	request := &weftv1.CredentialsRequest{AttemptId: folder.ID.Attempt.String(), PublicKey: public}
	if err := l.link.Call(ctx, "credentials", request, &reply); err != nil {
		return err
	}
	seed, err := key.Seed()
	if err != nil {
		return err
	}
	creds, err := jwt.FormatUserConfig(reply.GetJwt(), seed)
	if err != nil {
		return err
	}
	if l.cfg.CAData != "" {
		if err := os.WriteFile(folder.CA(), []byte(l.cfg.CAData), 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(folder.Credentials(), creds, 0o600)
}

func (l *launcher) environment(folder *store.Folder, order *weftv1.Start) map[string]string {
	env := map[string]string{"PATH": os.Getenv("PATH")}
	maps.Copy(env, order.GetLaunch().GetEnv())
	env["WEFT_APP_ID"] = folder.ID.App().String()
	env["WEFT_CONTAINER_ID"] = folder.ID.String()
	env["WEFT_NODE"] = string(l.cfg.Node.Name)
	env["WEFT_ASK_ID"] = strconv.FormatInt(order.GetAskId(), 10)
	env["WEFT_ASK_INDEX"] = strconv.Itoa(int(order.GetAskIndex()))
	env[dirVariable] = folder.Work()
	if order.GetMaster() {
		attempt := folder.ID.Attempt.String()
		env["WEFT_ATTEMPT_ID"] = attempt
		env["NATS_URL"] = l.cfg.URL
		env["NATS_CREDS"] = folder.Credentials()
		if env["NATS_CA"] = l.cfg.CA; l.cfg.CAData != "" {
			env["NATS_CA"] = folder.CA()
		}
		env["NATS_INBOX_PREFIX"] = bus.Master.Inbox(attempt)
	}
	return env
}
