package am

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	"github.com/weftrm/weft/shared/ids"
)

// Option changes how a master registers.
type Option func(*settings)

type settings struct {
	getenv      func(name string) string
	trackingURL string
	rpcPort     int32
}

// WithEnv reads the master's variables from a list of NAME=VALUE, and not from the process. With the list
// from Client.MasterEnv, a program can be the master of an application that it has submitted itself.
func WithEnv(env []string) Option {
	return func(s *settings) {
		s.getenv = func(name string) string {
			for _, variable := range slices.Backward(env) {
				if value, ok := strings.CutPrefix(variable, name+"="); ok {
					return value
				}
			}
			return ""
		}
	}
}

// WithTrackingURL gives reports a link to the master's own pages.
func WithTrackingURL(url string) Option { return func(s *settings) { s.trackingURL = url } }

// WithRPCPort records the port of the master's own service.
func WithRPCPort(port uint16) Option { return func(s *settings) { s.rpcPort = int32(port) } }

func (s *settings) environment() (ids.Attempt, rpc.Config, error) {
	for _, name := range []string{"WEFT_ATTEMPT_ID", "NATS_URL", "NATS_CREDS", "NATS_INBOX_PREFIX"} {
		if s.getenv(name) == "" {
			return ids.Attempt{}, rpc.Config{}, errors.New(name + " is not set: a master is started by `weft submit`, not by hand")
		}
	}
	attempt, err := ids.ParseAttempt(s.getenv("WEFT_ATTEMPT_ID"))
	if err != nil {
		return ids.Attempt{}, rpc.Config{}, fmt.Errorf("WEFT_ATTEMPT_ID: %w", err)
	}
	return attempt, rpc.Config{
		URL: s.getenv("NATS_URL"), Creds: s.getenv("NATS_CREDS"), CA: s.getenv("NATS_CA"),
		Subject: "weft.v1.am." + attempt.String(), Inbox: s.getenv("NATS_INBOX_PREFIX"), Ping: 2 * time.Second,
		Renewed: s.getenv("WEFT_CONTAINER_ID") != "", // by its node
	}, nil
}
