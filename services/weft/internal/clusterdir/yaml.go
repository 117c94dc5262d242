package clusterdir

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/shared/ids"
)

const clusterYAML = `# What the services of this cluster read. Paths are relative to this file.
%s
# The rest are the defaults.
# credentials: credentials
# timeouts: {node_expiry: 30s, master_expiry: 60s, launch_expiry: 10m, lease: 3s}
# node: {rack: /default-rack, kill_grace: 5s}
`

// replicas is that of any cluster of several servers.
const replicas = 3

// URL returns the address of NATS on this machine.
func URL(port int) string { return "nats://" + Address{localhost, port}.String() }

func (d Dir) writeConfig(plan Plan) error {
	settings := "url: " + plan.url(plan.Addresses()) + "\n"
	if plan.secure() {
		settings += "ca: " + caFile + "\n"
	}
	if len(plan.WebHosts) > 0 {
		home := Dir("").web()
		settings += fmt.Sprintf("web:\n  host: %q\n  cert: %s\n  key: %s\n", plan.WebHosts[0], filepath.Join(home, certFile), filepath.Join(home, keyFile))
	}
	if len(plan.Servers) > 1 {
		settings += fmt.Sprintf("replicas: %d\n", replicas)
	}
	if plan.Yarn.Host != "" {
		section, err := plan.yarnSection()
		if err != nil {
			return err
		}
		text, err := yarnText(section)
		if err != nil {
			return err
		}
		settings += "# Anybody on this machine or in these networks can act as any of these users. hadoop-conf names the same ports.\n" + text
	}
	return durable.WriteFile(d.Config(), fmt.Appendf(nil, clusterYAML, settings))
}

// endpoint is how NATS is reached and, by nodes, the Hadoop gateway.
type endpoint struct {
	URL  string
	CA   []byte // nil without TLS, or if the system knows the authority
	Yarn string // a section of YAML, or ""
}

// endpoint reads the services' file, so that new files follow an operator who has changed it.
func (d Dir) endpoint() (at endpoint, err error) {
	document, err := d.readConfig()
	if err != nil {
		return at, err
	}
	at.URL = setting(document, "url").Value
	if at.URL == "" {
		return at, fmt.Errorf("%s gives no url", d.Config())
	}
	if at.Yarn, err = yarnForNodes(setting(document, "yarn")); err != nil {
		return at, fmt.Errorf("%s: %w", d.Config(), err)
	}
	path := setting(document, "ca").Value
	if path == "" {
		at.CA = certs.Only([]byte(setting(document, "ca_data").Value))
		return at, nil
	}
	if !filepath.IsAbs(path) {
		path = d.join(path)
	}
	text, err := os.ReadFile(path)
	at.CA = certs.Only(text)
	if err == nil && at.CA == nil {
		err = fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return at, err
}

func (d Dir) readConfig() (*yaml.Node, error) {
	path := d.Config()
	if !Exists(path) && Exists(d.PendingConfig()) {
		path = d.PendingConfig()
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", d.Config(), err)
	}
	return &document, nil
}

// setting returns an empty node for a key that is absent.
func setting(document *yaml.Node, key string) *yaml.Node {
	for _, root := range document.Content {
		for i := 0; i+1 < len(root.Content); i += 2 {
			if yamlfile.SameKey(root.Content[i].Value, key) {
				return cmp.Or(root.Content[i+1].Alias, root.Content[i+1])
			}
		}
	}
	return &yaml.Node{}
}

// SetPort changes the url in the services' file, which must be valid, and keeps its other keys and
// comments. The files of users and nodes follow.
func (d Dir) SetPort(port int) error {
	document, err := d.readConfig()
	if err != nil {
		return err
	}
	setting(document, "url").SetString(URL(port))
	data, err := yaml.Marshal(document)
	if err != nil {
		return err
	}
	if err := durable.WriteFile(d.Config(), data); err != nil {
		return err
	}
	return d.Change(noop, noop)
}

// WriteClient writes the file at [Dir.Client], all at once, for a server on loopback.
func (d Dir) WriteClient(name ids.User, port int) error {
	return d.writeClient(name, endpoint{URL: URL(port)})
}

func (d Dir) writeClient(name ids.User, at endpoint) error {
	text := "url: " + at.URL + "\n"
	if at.CA != nil {
		text += "ca: " + caFile + "\n"
	}
	// The path is safe without quotes: the name in it is a token.
	return durable.WriteFile(d.Client(), []byte(text+"creds: "+Dir("").Credentials().User(name)+"\n"))
}
