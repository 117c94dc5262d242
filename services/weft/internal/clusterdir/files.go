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

	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/shared/ids"
)

// writers is how many files are written at once. Each waits for the disk twice.
const writers = 16

// save writes the roster first, so that no credentials exist that cannot be revoked. If it is cut
// short after that, the next save writes the rest.
func (d Dir) save(r *Roster, at endpoint) error {
	if err := d.saveRoster(r); err != nil {
		return err
	}
	return d.saveDerived(r, at)
}

func (d Dir) saveRoster(r *Roster) error {
	r.summarize()
	r.Roles.Unfinished.Set(r.rotations())
	roster, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return update(d.roster(), append(roster, '\n'))
}

// stage has files written once the roster is saved with them, so that new keys take effect all together or not at all.
// Nil is for a file that is removed.
func (d Dir) stage(r *Roster, files map[string][]byte) error {
	if r.Unwritten == nil {
		r.Unwritten = map[string][]byte{}
	}
	for path, data := range files {
		name, err := filepath.Rel(string(d), path) // the folder may move
		if err != nil {
			return err
		}
		r.Unwritten[name] = data
	}
	return nil
}

// writeStaged does nothing unless the roster has files that may be unwritten.
func (d Dir) writeStaged(r *Roster) error {
	if len(r.Unwritten) == 0 {
		return nil
	}
	files := map[string][]byte{}
	for name, data := range r.Unwritten {
		files[d.join(name)] = data
	}
	if err := writeAll(files); err != nil {
		return err
	}
	r.Unwritten = nil
	return d.saveRoster(r)
}

// writeAll removes the files that are nil.
func writeAll(files map[string][]byte) error {
	var group errgroup.Group
	group.SetLimit(writers)
	for path, data := range files {
		group.Go(func() error {
			if data == nil {
				return remove(path)
			}
			return update(path, data)
		})
	}
	return group.Wait()
}

// saveDerived writes the files that are made from the roster.
func (d Dir) saveDerived(r *Roster, at endpoint) (err error) {
	files := map[string][]byte{}
	for _, m := range r.Revoked { // unless the name has been added again
		files[d.creds(m)], files[d.FileFor(m)] = nil, nil
	}
	files[d.Credentials().Roles()], err = json.Marshal(r.Roles)
	if err != nil {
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
			files[d.FileFor(m)] = fmt.Appendf(nil, userYAML, m.Name, r.forUsers(at).inline(), block(m.Text, "  "))
		case Node:
			files[d.FileFor(m)] = fmt.Appendf(nil, machineYAML, at.inline()+at.Yarn, m.Name, block(m.Text, "    "))
		case Auditor: // the stock tools take only a .creds file
		}
	}
	return writeAll(files)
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

// FileFor returns the file to give a member.
func (d Dir) FileFor(m Member) string {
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
