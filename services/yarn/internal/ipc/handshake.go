package ipc

import (
	"crypto/rand"
	"io"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

const (
	version  = 9
	authNone = 0
	authSASL = 0xDF
)

// Ids of frames that are not calls.
const (
	callFatal   = -1
	callContext = -3
	callPing    = -4
	callSASL    = -33
)

var errNoToken = Throw(AccessDenied, "this port is for masters, and takes only tokens; clients use yarn.resourcemanager.address")

// handshake reads all that comes before the first call.
func (c *connection) handshake() (caller Caller, err error) {
	var hello [7]byte
	if _, err := io.ReadFull(c.reader, hello[:]); err != nil {
		return caller, err
	}
	switch magic, auth := string(hello[:4]), hello[6]; {
	case magic != "hrpc" || hello[4] != version || auth != authNone && auth != authSASL:
		err = Throw(badFrame, "this port speaks version %d of Hadoop's RPC, and the connection began with %q", version, hello)
	case auth == authSASL && c.server.Password != nil:
		caller.Token, err = c.authenticate()
	case auth == authSASL: // as every client does that holds a token, whatever it is for
		err = c.declineSASL()
	case c.server.Password != nil:
		err = errNoToken
	}
	if err != nil {
		return caller, err
	}
	var context hadooppb.ConnectionContext
	err = c.expect(callContext, &context)
	caller.User = context.GetUser().GetEffective()
	return caller, err
}

func (c *connection) declineSASL() error {
	if err := c.expect(callSASL, &hadooppb.Sasl{}); err != nil {
		return err
	}
	return c.succeed(callSASL, nil, &hadooppb.Sasl{State: hadooppb.Sasl_SUCCESS.Enum()})
}

func (c *connection) authenticate() (identifier []byte, err error) {
	var step hadooppb.Sasl
	if err := c.expect(callSASL, &step); err != nil {
		return nil, err
	}
	nonce := rand.Text()
	err = c.succeed(callSASL, nil, &hadooppb.Sasl{State: hadooppb.Sasl_NEGOTIATE.Enum(), Auths: []*hadooppb.Sasl_Auth{{
		Method: new("TOKEN"), Mechanism: new("DIGEST-MD5"), Protocol: new(""), ServerId: new(realm), Challenge: challenge(nonce),
	}}})
	if err != nil {
		return nil, err
	}
	if err := c.expect(callSASL, &step); err != nil {
		return nil, err
	}
	identifier, proof, err := verify(step.GetToken(), nonce, c.server.Password)
	if err != nil {
		return nil, err
	}
	return identifier, c.succeed(callSASL, nil, &hadooppb.Sasl{State: hadooppb.Sasl_SUCCESS.Enum(), Token: proof})
}

func (c *connection) expect(id int32, into proto.Message) error {
	header, rest, err := c.read(maxGreeting)
	if err != nil {
		return err
	}
	if header.GetCallId() != id {
		return Throw(badFrame, "a frame with call id %d came where %d was due", header.GetCallId(), id)
	}
	return rest.next(into)
}
