package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// Connect connects with a credentials file, once NATS is up. The connection outlasts restarts of
// NATS, and ends with the test.
func (c *Cluster) Connect(creds string, options ...nats.Option) *nats.Conn {
	c.t.Helper()
	options = append([]nats.Option{
		nats.UserCredentials(creds), nats.Timeout(Patience),
		nats.MaxReconnects(-1), nats.ReconnectWait(20 * time.Millisecond), nats.ReconnectJitter(0, 0),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints each refusal
	}, options...)
	if c.options.TLS {
		options = append(options, nats.RootCAs(filepath.Join(c.Dir, "ca.pem")))
	}
	var (
		conn *nats.Conn
		err  error
	)
	Eventually(c.t, "NATS", func() bool {
		conn, err = nats.Connect(c.URL, options...)
		return !errors.Is(err, nats.ErrNoServers)
	})
	c.check(err)
	c.t.Cleanup(conn.Close)
	return conn
}

// ServiceCreds returns the file with which a service connects to an account: core, edge or audit.
func (c *Cluster) ServiceCreds(service, account string) string {
	return filepath.Join(c.Dir, "credentials", "services", service, account+".creds")
}

// AuditorCreds returns the first auditor's file.
func (c *Cluster) AuditorCreds() string {
	return filepath.Join(c.Dir, "credentials", "auditors", "auditor.creds")
}

// UserConfig returns the client file of one of [Options.Users].
func (c *Cluster) UserConfig(name string) string {
	return filepath.Join(c.Dir, "clients", ids.Token(name)+".yaml")
}

// Core returns the streams and buckets as the services see them.
func (c *Cluster) Core() jetstream.JetStream {
	c.t.Helper()
	return c.jetStream(c.ServiceCreds(Scheduler, "core"))
}

// Auditor returns the streams as an auditor sees them.
func (c *Cluster) Auditor() jetstream.JetStream {
	c.t.Helper()
	return c.jetStream(c.AuditorCreds())
}

func (c *Cluster) jetStream(creds string) jetstream.JetStream {
	c.t.Helper()
	js, err := jetstream.New(c.Connect(creds))
	c.check(err)
	return js
}

// Caller is a plain connection of a user, a node or a master.
type Caller struct {
	*nats.Conn
	Creds  string // its file
	Prefix string // of its subjects, with the last dot
	Inbox  string // the prefix of its inboxes
}

func (c *Cluster) caller(role, token, creds string) *Caller {
	c.t.Helper()
	inbox := "_INBOX." + role + "." + token
	return &Caller{c.Connect(creds, nats.CustomInboxPrefix(inbox)), creds, "weft.v1." + role + "." + token + ".", inbox}
}

// Admin connects as the user who made the cluster.
func (c *Cluster) Admin() *Caller {
	c.t.Helper()
	config, err := os.ReadFile(c.adminConfig())
	c.check(err)
	_, creds, _ := strings.Cut(strings.TrimSpace(string(config)), "creds: ")
	return c.caller("client", strings.TrimSuffix(filepath.Base(creds), ".creds"), filepath.Join(c.Dir, creds))
}

func (c *Cluster) adminConfig() string {
	if c.user != "" {
		return filepath.Join(c.Dir, "client.yaml")
	}
	return c.Config
}

// User connects as one of [Options.Users].
func (c *Cluster) User(name string) *Caller {
	c.t.Helper()
	return c.caller("client", ids.Token(name), filepath.Join(c.Dir, "credentials", "users", ids.Token(name)+".creds"))
}

// Node connects with a node's credentials.
func (c *Cluster) Node(name string) *Caller {
	c.t.Helper()
	return c.caller("node", ids.Token(name), filepath.Join(c.Dir, "credentials", "nodes", ids.Token(name)+".creds"))
}

// Reply is any reply of the API.
type Reply interface {
	proto.Message
	GetError() *weftv1.Error
}

// Call makes one request, such as allocate, and does not repeat it. A refusal is an [*apierr.Error].
func (c *Caller) Call(op string, request proto.Message, reply Reply) error {
	body, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	msg, err := c.Request(c.Prefix+op, body, Patience)
	if err != nil {
		return fmt.Errorf("%s: %w", op, err)
	}
	if err := proto.Unmarshal(msg.Data, reply); err != nil {
		return fmt.Errorf("%s: %w", op, err)
	}
	return apierr.FromProto(reply.GetError())
}

// answers counts a refusal as an answer.
func (c *Caller) answers(op string) bool {
	_, err := c.Request(c.Prefix+op, nil, time.Second)
	return err == nil
}

// Master is a connection as the master of an attempt. It has not registered.
type Master struct {
	*Caller
	App     ids.App
	Attempt ids.Attempt
	Env     []string // the variables that a master's process is given
}

// Unmanaged submits an unmanaged application as the admin, and connects as its master.
func (c *Cluster) Unmanaged() *Master {
	c.t.Helper()
	return c.UnmanagedAs(c.Admin())
}

// UnmanagedAs is [Cluster.Unmanaged] for any user.
func (c *Cluster) UnmanagedAs(user *Caller) *Master {
	c.t.Helper()
	var submitted weftv1.SubmitReply
	c.check(user.Call("submit", &weftv1.SubmitRequest{SubmissionId: uuid.NewString(), Name: "test", Unmanaged: true}, &submitted))
	app, err := ids.ParseApp(submitted.GetApplicationId())
	c.check(err)
	return c.MasterOf(user, ids.Attempt{App: app, Number: 1})
}

// MasterOf connects as an attempt's master. The holder is the user of an unmanaged application, or
// the node that has the master's container.
func (c *Cluster) MasterOf(holder *Caller, attempt ids.Attempt) *Master {
	c.t.Helper()
	key, err := nkeys.CreateUser()
	c.check(err)
	public, err := key.PublicKey()
	c.check(err)
	seed, err := key.Seed()
	c.check(err)
	var issued weftv1.CredentialsReply
	c.check(holder.Call("credentials", &weftv1.CredentialsRequest{AttemptId: attempt.String(), PublicKey: public}, &issued))
	text, err := jwt.FormatUserConfig(issued.GetJwt(), seed)
	c.check(err)
	creds := filepath.Join(c.t.TempDir(), "master.creds")
	c.check(os.WriteFile(creds, text, 0o600))
	caller := c.caller("am", attempt.String(), creds)
	return &Master{caller, attempt.App, attempt, []string{
		"WEFT_APP_ID=" + attempt.App.String(), "WEFT_ATTEMPT_ID=" + attempt.String(),
		"NATS_URL=" + c.URL, "NATS_CREDS=" + creds, "NATS_CA=", "NATS_INBOX_PREFIX=" + caller.Inbox,
	}}
}
