// Package launcher owns how a YARN launch context runs on Weft. The gateway turns it into a [weftv1.Launch] of
// the node's own binary, and that process sets up what YARN's NodeManager would, and runs the command.
//
// What passes from one to the other is stored with a master's launch, so it changes only compatibly.
package launcher

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/tokens"
	"github.com/weftrm/weft/services/yarn/internal/wire"
)

// Command is the subcommand of weft that calls [Run].
const Command = "yarn-launch"

const (
	// ownPrefix marks the application's variables, which only the shell may expand.
	ownPrefix      = "WEFT_YARN_ENV_"
	tokensVariable = "WEFT_YARN_TOKENS" //nolint:gosec // a name
	nodeVariable   = "WEFT_YARN_NODE"   // host:port; a master learns it from the gateway
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Launch translates a context, or says what in it Weft does not support. The node is nil for a master.
func Launch(c *hadooppb.LaunchContext, inherited map[string]string, node *hadooppb.NodeID) (*weftv1.Launch, error) {
	if len(c.GetCommand()) == 0 {
		return nil, ipc.Throw(ipc.Failed, "the container's launch context has no command")
	}
	creds, err := tokens.ReadFile(c.GetTokenFile())
	if err != nil {
		return nil, err
	}
	command := strings.Join(c.GetCommand(), " ")
	l := &weftv1.Launch{
		NodeBinary: new(true), Command: []string{Command, command},
		Env: map[string]string{tokensVariable: base64.StdEncoding.EncodeToString(tokens.File(creds))},
	}
	maps.Copy(l.Env, inherited)
	if err := addServices(l, c, command); err != nil {
		return nil, err
	}
	if node != nil {
		l.Env[nodeVariable] = wire.Address(node)
	}
	for name, value := range c.GetEnvironment() {
		if !variableName.MatchString(name) {
			return nil, ipc.Throw(ipc.Failed, "%.80q is not a name that a shell can export", name)
		}
		l.Env[ownPrefix+name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(c.GetFiles())) {
		f, err := file(name, c.GetFiles()[name])
		if err != nil {
			return nil, err
		}
		l.Files = append(l.Files, f)
	}
	return l, nil
}
