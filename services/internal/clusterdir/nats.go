package clusterdir

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/internal/auth"
	"github.com/weftrm/weft/services/internal/durable"
)

// A package can embed only what is beneath it, and a package in deploy/ would be public.
//
//go:generate cp ../../../deploy/nats.conf nats.conf
//go:embed nats.conf
var natsConf []byte

const siteConf = `# Where this server is. If the folder moves, change both paths. weft dev rewrites this file at each start.
listen: "127.0.0.1:%d"
store_dir: %s
resolver { type: full, dir: %s }
include ./accounts.conf
`

// anyPort is how NATS is told to pick one.
const anyPort = -1

// WriteSite tells NATS its port, or with 0 to pick one, and where the folder is now. NATS would read a
// relative path from wherever it was started.
func (d Dir) WriteSite(port int) error {
	home, err := filepath.Abs(d.join("nats"))
	if err != nil {
		return err
	}
	site := fmt.Appendf(nil, siteConf, cmp.Or(port, anyPort), quote(home), quote(filepath.Join(home, "accounts")))
	return durable.WriteFile(d.join("nats", "site.conf"), site)
}

// quote writes a string as NATS reads it, which is with fewer escapes than Go's.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

func (d Dir) writeNATS(keys *auth.Keys) error {
	trust, err := keys.Trust()
	if err != nil {
		return err
	}
	accounts := fmt.Appendf(nil, "# Whom this server trusts. There is no secret here.\noperator: %q\nsystem_account: %q\nresolver_preload {\n",
		trust.Operator, trust.System)
	for _, account := range slices.Sorted(maps.Keys(trust.Accounts)) {
		accounts = fmt.Appendf(accounts, "  %s: %q\n", account, trust.Accounts[account])
	}
	return errors.Join(
		durable.WriteFile(d.join("nats", "accounts.conf"), append(accounts, "}\n"...)),
		durable.WriteFile(d.NATSConfig(), natsConf),
	)
}
