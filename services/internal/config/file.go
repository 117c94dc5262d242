package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/shared/resource"
)

const (
	maxReplicas = 5                      // JetStream's own limit
	maxStorage  = 1024 * resource.TiB    // so that sums of bytes cannot overflow
	minTimeout  = 100 * time.Millisecond // the shortest life that JetStream gives a key
)

// config takes the path of the file, or "" if there was none.
func (f *configFile) config(path string, node Node) (Config, error) {
	f.URL.Source = cmp.Or(f.URL.Source, path, "--config or --url")
	if err := cmp.Or(f.checkCluster(), f.checkBlobs(), f.checkNode(), f.monitor().check(), f.checkWeb()); err != nil {
		return Config{}, err
	}
	node, err := f.node(path, node)
	if err != nil {
		return Config{}, err
	}
	yarn, err := f.yarn(path)
	if err != nil {
		return Config{}, err
	}
	t := f.Timeouts
	cfg := Config{
		URL:         f.URL.Value,
		CA:          resolve(path, f.CA),
		CAData:      f.CAData.Value,
		Credentials: cmp.Or(resolve(path, f.Credentials), filepath.Join(filepath.Dir(path), "credentials")),
		Index:       cmp.Or(resolve(path, f.Index), filepath.Join(filepath.Dir(path), "index")),
		Replicas:    f.Replicas.Value,
		Timeouts:    Timeouts{t.NodeExpiry.Value, t.MasterExpiry.Value, t.LaunchExpiry.Value, t.Lease.Value},
		Storage:     f.storage(),
		Monitor:     f.monitor().listener(path),
		Web:         Web{f.web().listener(path), strings.TrimSuffix(f.Web.URL.Value, "/")},
		Yarn:        yarn,
		Node:        node,
	}
	// Containers are given these, and run in other folders.
	for _, file := range []*string{&cfg.CA, &cfg.Credentials} {
		if *file != "" && err == nil {
			*file, err = filepath.Abs(*file)
		}
	}
	return cfg, err
}

// resolve reads a path in the file as relative to the file, and leaves one from a flag or a variable as it is.
func resolve(file string, path text) string {
	if path.Source != file || path.Value == "" || filepath.IsAbs(path.Value) {
		return path.Value
	}
	return filepath.Join(filepath.Dir(file), path.Value)
}

func (f *configFile) checkCluster() error {
	if err := checkURLs(f.URL.Value, f.CA.Value+f.CAData.Value != ""); err != nil {
		return f.URL.Errorf("url: %w", err)
	}
	if data := f.CAData; data.Value != "" && f.CA.Value != "" {
		return data.Errorf("give ca or ca_data, not both")
	} else if data.Value != "" && certs.Only([]byte(data.Value)) == nil {
		return data.Errorf("ca_data holds no certificate in PEM form")
	}
	if r := f.Replicas; r.Value < 1 || r.Value > maxReplicas {
		return r.Errorf("replicas must be from 1 to %d, not %d", maxReplicas, r.Value)
	}
	t, s := f.Timeouts, f.Storage
	for _, timeout := range []duration{t.NodeExpiry, t.MasterExpiry, t.LaunchExpiry, t.Lease, f.Node.HealthInterval, f.Node.HealthTimeout, f.Node.RoomWait} {
		if timeout.Value < minTimeout {
			return timeout.Errorf("a timeout must be %v or more, not %v", minTimeout, timeout.Value)
		}
	}
	for _, limit := range []size{s.Journal, s.History, s.Logs, s.Files, f.Node.FileCache, f.Node.LogLimit} {
		if limit.Value < resource.MiB || limit.Value > maxStorage {
			return limit.Errorf("a size must be from 1 MiB to %v, not %v", maxStorage, limit.Value)
		}
	}
	if s.Journal.Value < MinJournal {
		return s.Journal.Errorf("the journal needs %v or more, not %v", MinJournal, s.Journal.Value)
	}
	for _, age := range []duration{s.HistoryAge, s.LogsAge, s.FilesAge, f.Node.KeepAge} {
		if age.Value < time.Second {
			return age.Errorf("an age must be 1s or more, not %v", age.Value)
		}
	}
	return nil
}

// checkURLs refuses a connection that could be read or changed on its way: it carries commands to run.
func checkURLs(list string, hasCA bool) error {
	if list == "" {
		return errors.New("it is missing; give that of NATS, such as nats://127.0.0.1:4222")
	}
	for entry := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(strings.TrimSpace(entry))
		if err != nil || u.Scheme != "nats" && u.Scheme != "tls" || u.Hostname() == "" || !validPort(u.Port()) {
			return fmt.Errorf("%.80q is not a NATS URL, such as nats://127.0.0.1:4222", entry)
		}
		if u.Scheme != "tls" && !hasCA && !certs.Loopback(u.Hostname()) {
			return fmt.Errorf("%.80q is not a loopback address, so it needs TLS; write tls://, and set ca if the certificate is your own", u.Hostname())
		}
	}
	return nil
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil
}
