package clusterdir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/internal/durable"
	"github.com/weftrm/weft/shared/ids"
)

// writers is how many files are written at once. Each waits for the disk twice.
const writers = 16

// save writes the roster first, so that no credentials exist that cannot be revoked. If it is cut
// short after that, the next save writes the rest.
func (d Dir) save(r *Roster, at endpoint) error {
	r.Roles.SetCount(len(r.names(User)))
	roster, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := update(d.roster(), append(roster, '\n')); err != nil {
		return err
	}
	files := map[string][]byte{}
	if files[d.Credentials().Roles()], err = json.Marshal(r.Roles); err != nil {
		return err
	}
	for i := range r.Servers {
		// A server's folder that has been moved to its machine is not made again.
		if home := d.server(i, r.Servers); Exists(home) {
			files[filepath.Join(home, "accounts.conf")] = accountsConf(r.Trust)
		}
	}
	for _, m := range r.Members {
		files[d.creds(m)] = []byte(m.Text)
		switch m.Kind {
		case User:
			files[d.Handout(m)] = fmt.Appendf(nil, userYAML, m.Name, r.forUsers(at).inline(), block(m.Text, "  "))
		case Node:
			files[d.Handout(m)] = fmt.Appendf(nil, machineYAML, at.inline()+at.Yarn, m.Name, block(m.Text, "    "))
		case Auditor: // the stock tools take only a .creds file
		}
	}
	var group errgroup.Group
	group.SetLimit(writers)
	for path, data := range files {
		group.Go(func() error { return update(path, data) })
	}
	err = group.Wait()
	for _, m := range r.Revoked {
		for _, path := range []string{d.creds(m), d.Handout(m)} {
			if _, again := files[path]; !again {
				err = errors.Join(err, remove(path))
			}
		}
	}
	return err
}

func (d Dir) creds(m Member) string {
	switch m.Kind {
	case User:
		return d.Credentials().User(ids.User(m.Name))
	case Node:
		return d.Credentials().Node(ids.Node(m.Name))
	default:
		return d.Credentials().Auditor(m.Name)
	}
}

// Handout returns the file to give a member.
func (d Dir) Handout(m Member) string {
	switch m.Kind {
	case User:
		return d.userClient(ids.User(m.Name))
	case Node:
		return d.Machine(ids.Node(m.Name))
	default:
		return d.creds(m)
	}
}

const userYAML = `# All that %q needs: weft --config THIS-FILE run -- echo hello
# It holds a key, so keep it private.
%screds_data: %s`

const machineYAML = `# All that this node needs: weft serve nodemanager --config THIS-FILE
# It holds a key, so keep it private. Edit a copy: weft creds rewrites the one in the cluster's folder.
%snode:
  name: %q
  creds_data: %s`

func (r *Roster) forUsers(at endpoint) endpoint {
	return endpoint{URL: cmp.Or(r.PublicURL, at.URL), CA: at.CA}
}

func (e endpoint) inline() string {
	text := fmt.Sprintf("url: %q\n", e.URL)
	if e.CA != nil {
		text += "ca_data: " + block(string(e.CA), "  ")
	}
	return text
}

// block writes text as a literal of YAML.
func block(text, indent string) string {
	var out strings.Builder
	out.WriteString("|\n")
	for line := range strings.Lines(strings.TrimSpace(text)) {
		out.WriteString(strings.TrimRight(indent+strings.TrimSpace(line), " ") + "\n")
	}
	return out.String()
}

// update leaves alone a file that is right, which saves the wait for the disk, and works on one that is read-only.
func update(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return durable.WriteFile(path, data)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
