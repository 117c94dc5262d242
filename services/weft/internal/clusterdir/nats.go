package clusterdir

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/services/internal/transport/auth"
)

// A package can embed only what is beneath it, and a package in deploy/ would be public.
//
//go:generate cp ../../../../deploy/nats.conf nats.conf
//go:embed nats.conf
var natsConf []byte

const siteConf = `# Where this server listens. You may edit this file, unless weft dev made it, which rewrites it at each start.
include ./paths.conf
include ./accounts.conf
listen: %q
`

const routesConf = `server_name: "nats%d"
cluster {
  name: "weft"
  listen: %q
%s
  # Clients keep to the addresses that they were given. Those that a server knows may not reach it.
  no_advertise: true

  # Until a silent server's routes are given up, requests and consumers are still sent its way.
  ping_interval: "1s"
  ping_max: 3

  # A route can read and write every account.
  authorization { user: "route", password: %q }
  routes: [
%s  ]
%s}
`

// The timeout leaves room for the handshakes of all nodes at once, as after a restart.
const tlsConf = `tls {
  include ./certs.conf
  timeout: 10
}
`

const pathsHeader = "# weft serve nats rewrites this file if the folder has moved. For a stock nats-server, change it yourself.\n"

// The interval is how soon a server that was away learns from the others what has been revoked.
const pathsConf = pathsHeader + `store_dir: %s
resolver { type: full, dir: %s, interval: "2s" }
`

const certsConf = pathsHeader + `cert_file: %s
key_file: %s
ca_file: %s
`

// anyPort is how NATS is told to pick one.
const anyPort = -1

// WriteSite puts a cluster's one server on a port of loopback, or with 0 has it pick one.
func (d Dir) WriteSite(port int) error {
	return durable.WriteFile(d.join("nats", "site.conf"), Plan{Port: port}.site(0, ""))
}

func (p Plan) site(i int, password string) []byte {
	servers := p.Addresses()
	listen := Address{cmp.Or(p.Listen, servers[i].Host), cmp.Or(servers[i].Port, anyPort)}
	var tls, routeTLS string
	if p.secure() {
		tls, routeTLS = tlsConf, "  "+strings.ReplaceAll(strings.TrimSpace(tlsConf), "\n", "\n  ")+"\n"
	}
	text := append(fmt.Appendf(nil, siteConf, listen), tls...)
	if len(servers) == 1 {
		return text
	}
	var advertise string
	if p.Listen != "" {
		advertise = fmt.Sprintf("  advertise: %q\n", servers[i].route())
	}
	var routes strings.Builder
	for _, server := range servers { // itself too: a new cluster takes their number for its size
		fmt.Fprintf(&routes, "    \"nats://route:%s@%s\"\n", password, server.route())
	}
	return fmt.Appendf(text, routesConf, i, listen.route(), advertise, password, &routes, routeTLS)
}

func (d Dir) writeServers(plan Plan) error {
	servers, password := len(plan.Addresses()), rand.Text()
	if plan.secure() {
		if err := d.writeCertificates(plan); err != nil {
			return err
		}
	}
	for i := range servers {
		home := d.server(i, servers)
		err := errors.Join(
			durable.WriteFile(d.ServerConfig(i, servers), natsConf),
			durable.WriteFile(filepath.Join(home, "site.conf"), plan.site(i, password)),
			writePaths(home, plan.secure()),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

// UpdatePaths tells the files in a server's folder where it is now. It leaves alone a folder that Weft did not make.
func UpdatePaths(home string) error {
	if !Exists(filepath.Join(home, "paths.conf")) {
		return nil
	}
	return writePaths(home, Exists(filepath.Join(home, "certs.conf")))
}

// writePaths writes absolute ones. NATS would read others from wherever it was started, and make an empty store there.
func writePaths(home string, secure bool) error {
	home, err := filepath.Abs(home)
	if err != nil {
		return err
	}
	in := func(name string) string { return quote(filepath.Join(home, name)) }
	if secure {
		err = update(filepath.Join(home, "certs.conf"), fmt.Appendf(nil, certsConf, in(certFile), in(keyFile), in(caFile)))
	}
	return errors.Join(err, update(filepath.Join(home, "paths.conf"), fmt.Appendf(nil, pathsConf, in("."), in("accounts"))))
}

// quote writes a string as NATS reads it, which is with fewer escapes than Go's.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

func accountsConf(trust auth.Trust) []byte {
	text := fmt.Appendf(nil, "# Whom this server trusts. weft creds rewrites this file. There is no secret here.\n"+
		"operator: %q\nsystem_account: %q\nresolver_preload {\n", trust.Operator, trust.Accounts[auth.System].Key)
	for _, name := range slices.Sorted(maps.Keys(trust.Accounts)) {
		text = fmt.Appendf(text, "  %s: %q\n", trust.Accounts[name].Key, trust.Accounts[name].JWT)
	}
	return append(text, "}\n"...)
}
