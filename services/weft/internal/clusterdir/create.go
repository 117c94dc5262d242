package clusterdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/services/internal/system/flock"
	"github.com/weftrm/weft/services/internal/transport/auth"
)

// ErrExists is the error of [Dir.Create] for a folder that holds a whole cluster.
var ErrExists = errors.New("holds a cluster")

// firstAuditor is the name of the auditor that a cluster starts with.
const firstAuditor = "auditor"

// Create makes a cluster, and the admin's client file if the port is known. It replaces no file, but for
// those of a Create that was cut short, and if it fails it leaves none. Empty folders, such as the
// mount points of a container, may be there already.
func (d Dir) Create(plan Plan) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	lock, err := flock.AwaitFolder(string(d))
	if err != nil {
		return err
	}
	defer lock.Close()
	if Exists(d.Config()) && Exists(d.keys()) {
		return fmt.Errorf("%s %w, and a new one would replace it; choose another folder", d, ErrExists)
	}
	// It is there from before the first file until just before the last, so it never marks a cluster that has run.
	unfinished := d.join(".unfinished")
	if Exists(unfinished) {
		err = d.eachFile(os.Remove)
	} else {
		err = d.eachFile(func(path string) error {
			return fmt.Errorf("%s exists, and a new cluster would replace it; choose another folder", path)
		})
	}
	if err != nil {
		return err
	}
	if err := durable.WriteFile(unfinished, nil); err != nil {
		return err
	}
	if err := errors.Join(d.create(plan), os.Remove(unfinished)); err != nil {
		for _, part := range d.parts() {
			_ = os.RemoveAll(part) // it empties a mount point, and then fails on it
		}
		return err
	}
	return d.writeConfig(plan)
}

func (d Dir) parts() []string {
	return []string{
		d.Config(), d.Client(), d.keys(), d.roster(), d.CA(), d.caKey(),
		string(d.Credentials()), d.join("clients"), d.join("machines"), d.join("nats"), d.HadoopConf(),
	}
}

func (d Dir) eachFile(visit func(path string) error) error {
	for _, part := range d.parts() {
		if !Exists(part) {
			continue
		}
		err := filepath.WalkDir(part, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			return visit(path)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (d Dir) create(plan Plan) error {
	keys := auth.NewKeys()
	trust, err := keys.Trust()
	if err != nil {
		return err
	}
	files, err := keys.ServiceFiles(d.Credentials())
	if err != nil {
		return err
	}
	files[d.keys()] = keys.Text()
	if err := errors.Join(writeAll(files), d.writeServers(plan)); err != nil {
		return err
	}
	r := &Roster{Servers: len(plan.Addresses()), PublicURL: plan.url(plan.Public), Trust: trust, keys: keys}
	err = errors.Join(r.Add(Auditor, []string{firstAuditor}, roles.Role{}), r.admit(plan.Admin, plan.Users, plan.Nodes))
	if err != nil {
		return err
	}
	at := endpoint{URL: plan.url(plan.Addresses())}
	if plan.secure() {
		if at.CA, err = os.ReadFile(d.CA()); err != nil {
			return err
		}
	}
	if plan.Yarn.Host != "" {
		section, err := plan.yarnSection()
		if err == nil {
			at.Yarn, err = yarnForNodes(section)
		}
		if err := errors.Join(err, d.WriteHadoopConf(plan.Yarn)); err != nil {
			return err
		}
	}
	if err := d.save(r, at); err != nil || plan.Addresses()[0].Port == 0 {
		return err
	}
	return d.writeClient(plan.Admin, r.forUsers(at))
}
