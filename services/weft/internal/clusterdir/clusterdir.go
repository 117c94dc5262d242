// Package clusterdir owns the folder that `weft init` and `weft dev` make: what is where in it, and
// what its files say.
package clusterdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/shared/ids"
)

// maxToken leaves room for an extension in the 255 bytes of a file's name.
const maxToken = 240

// Dir is the path of a cluster's folder.
type Dir string

func (d Dir) join(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

// Of returns the folder that a client file is in: the admin's, or one that is still where `weft creds add` wrote it.
func Of(clientFile string) Dir {
	dir := filepath.Dir(clientFile)
	if above := Dir(filepath.Dir(dir)); filepath.Base(dir) == "clients" && Exists(above.roster()) {
		return above
	}
	return Dir(dir)
}

// Config returns the file that services read. It is written last, so a folder that has it is whole.
func (d Dir) Config() string { return d.join("cluster.yaml") }

// Client returns the client file of the user who made the cluster.
func (d Dir) Client() string { return d.join("client.yaml") }

// userClient returns the one file that a user needs, on any machine.
func (d Dir) userClient(name ids.User) string { return d.join("clients", ids.Token(name)+".yaml") }

// Machine returns the one file that a node manager needs, on any machine.
func (d Dir) Machine(node ids.Node) string { return d.join("machines", ids.Token(node)+".yaml") }

// NATSConfig returns the file that NATS is started with, if there is one server.
func (d Dir) NATSConfig() string { return d.ServerConfig(0, 1) }

// ServerConfig returns the file that server i of so many is started with. Its folder is all that the server needs.
func (d Dir) ServerConfig(i, servers int) string {
	return filepath.Join(d.server(i, servers), "nats.conf")
}

func (d Dir) server(i, servers int) string {
	if servers == 1 {
		return d.join("nats")
	}
	return d.join("nats", strconv.Itoa(i))
}

// Credentials returns the folder of everyone's credentials.
func (d Dir) Credentials() auth.Folder { return auth.Folder(d.join("credentials")) }

// NodeDir returns the folder in which a node works.
func (d Dir) NodeDir(node ids.Node) string { return d.join("nodes", ids.Token(node)) }

func (d Dir) keys() string { return d.join("keys.json") }

func (d Dir) roster() string { return d.join("roster.json") }

// CA returns the file of certificates that the servers are checked against, which exists only with TLS.
func (d Dir) CA() string { return d.join(caFile) }

func (d Dir) caKey() string { return d.join("ca-key.pem") }

// Exists is true unless path is surely absent, so that a file that cannot be read is never replaced.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// CheckName refuses what cannot be the name of a user, a group or a node.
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
