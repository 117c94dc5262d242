package clusterdir

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weftrm/weft/services/internal/durable"
	"github.com/weftrm/weft/shared/ids"
)

const clusterYAML = `# What the services of this cluster read. Paths are relative to this file.
url: %s
admins: [%q]

# The rest are the defaults.
# credentials: credentials
# replicas: 1
# timeouts: {node_expiry: 30s, master_expiry: 60s, launch_expiry: 10m, lease: 3s}
# node: {rack: /default-rack, kill_grace: 5s}
`

// URL returns the address of NATS on this machine.
func URL(port int) string { return fmt.Sprintf("nats://127.0.0.1:%d", port) }

func (d Dir) writeConfig(plan Plan) error {
	return durable.WriteFile(d.Config(), fmt.Appendf(nil, clusterYAML, URL(plan.Port), plan.Admin))
}

// SetPort changes the url in the services' file, which must be valid, and keeps its other keys and comments.
func (d Dir) SetPort(port int) error {
	data, err := os.ReadFile(d.Config())
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return fmt.Errorf("%s: %w", d.Config(), err)
	}
	for _, root := range document.Content {
		for i := 0; i+1 < len(root.Content); i += 2 {
			if strings.EqualFold(root.Content[i].Value, "url") {
				root.Content[i+1].SetString(URL(port))
			}
		}
	}
	if data, err = yaml.Marshal(&document); err != nil {
		return err
	}
	return durable.WriteFile(d.Config(), data)
}

// WriteClient writes the file at [Dir.Client], all at once.
func (d Dir) WriteClient(name ids.User, port int) error { return d.writeClient(d.Client(), name, port) }

func (d Dir) writeClient(path string, name ids.User, port int) error {
	creds, err := filepath.Rel(filepath.Dir(path), d.Credentials().User(name))
	if err != nil {
		return err
	}
	// The path is safe without quotes: the name in it is a token.
	return durable.WriteFile(path, fmt.Appendf(nil, "url: %s\ncreds: %s\n", URL(port), creds))
}
