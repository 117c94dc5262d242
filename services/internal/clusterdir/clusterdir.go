// Package clusterdir owns the folder that `weft init` and `weft dev` make: what is where in it, and
// what its files say.
package clusterdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weftrm/weft/services/internal/auth"
	"github.com/weftrm/weft/shared/ids"
)

// maxToken leaves room for an extension in the 255 bytes of a file's name.
const maxToken = 240

// Dir is the path of a cluster's folder.
type Dir string

func (d Dir) join(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

// Config returns the file that services read. It is written last, so a folder that has it is whole.
func (d Dir) Config() string { return d.join("cluster.yaml") }

// Client returns the client file of the user who made the cluster.
func (d Dir) Client() string { return d.join("client.yaml") }

// UserClient returns the client file of any other user.
func (d Dir) UserClient(name ids.User) string { return d.join("clients", ids.Token(name)+".yaml") }

// NATSConfig returns the file that NATS is started with.
func (d Dir) NATSConfig() string { return d.join("nats", "nats.conf") }

// Credentials returns the folder of everyone's credentials.
func (d Dir) Credentials() auth.Folder { return auth.Folder(d.join("credentials")) }

// NodeDir returns the folder in which a node works.
func (d Dir) NodeDir(node ids.Node) string { return d.join("nodes", ids.Token(node)) }

func (d Dir) keys() string { return d.join("keys.json") }

// Plan says what a new cluster has.
type Plan struct {
	Port  int // of NATS, on loopback; 0 if it is not known yet
	Admin ids.User
	Users []ids.User // besides the admin
	Nodes []ids.Node
}

// Create makes a cluster, all but the admin's client file. It replaces nothing, and if it fails it
// leaves nothing.
func (d Dir) Create(plan Plan) error {
	parts := []string{d.Config(), d.Client(), d.keys(), string(d.Credentials()), d.join("clients"), d.join("nats")}
	for _, part := range parts {
		if _, err := os.Lstat(part); err == nil {
			return fmt.Errorf("%s exists, and a new cluster would replace it; choose another folder", part)
		}
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	// Of two that start at once, only one can make this.
	if err := os.Mkdir(d.join("nats"), 0o700); err != nil {
		return err
	}
	if err := d.create(plan); err != nil {
		for _, part := range parts {
			err = errors.Join(err, os.RemoveAll(part))
		}
		return err
	}
	return nil
}

func (d Dir) create(plan Plan) error {
	keys := auth.NewKeys()
	err := errors.Join(
		keys.Save(d.keys()),
		keys.WriteServices(d.Credentials()),
		keys.WriteAuditor(d.Credentials()),
		d.writeNATS(keys),
		d.WriteSite(plan.Port),
	)
	if err != nil {
		return err
	}
	if err := d.Admit(append([]ids.User{plan.Admin}, plan.Users...), plan.Nodes); err != nil {
		return err
	}
	for _, name := range plan.Users {
		if err := d.writeClient(d.UserClient(name), name, plan.Port); err != nil {
			return err
		}
	}
	return d.writeConfig(plan)
}

// Admit makes credentials for those of the users and nodes that have none.
func (d Dir) Admit(users []ids.User, nodes []ids.Node) error {
	folder := d.Credentials()
	users = slices.DeleteFunc(slices.Clone(users), func(name ids.User) bool { return Exists(folder.User(name)) })
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(name ids.Node) bool { return Exists(folder.Node(name)) })
	if len(users)+len(nodes) == 0 {
		return nil
	}
	keys, err := auth.LoadKeys(d.keys())
	if err != nil {
		return err
	}
	for _, name := range users {
		if err := keys.WriteUser(folder, name); err != nil {
			return err
		}
	}
	for _, name := range nodes {
		if err := keys.WriteNode(folder, name); err != nil {
			return err
		}
	}
	return nil
}

// Exists is true unless path is surely absent, so that a file that cannot be read is never replaced.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// CheckName refuses what cannot be the name of a user or a node.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("a name is empty")
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the name %.80q has a character that cannot be printed", name)
	case len(ids.Token(name)) > maxToken:
		return fmt.Errorf("the name %.80q is too long: the limit is %d bytes, and each but A-Z, a-z, 0-9, _ and - counts as three", name, maxToken)
	}
	return nil
}

// Caller returns the user who runs this process. One that has no name, as in some containers, goes by its number.
func Caller() ids.User {
	if current, err := user.Current(); err == nil {
		return ids.User(current.Username)
	}
	return ids.User("uid" + strconv.Itoa(os.Getuid()))
}
