package config

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
)

// longestLease bounds the default under [Sources.OneProcess].
const longestLease = 15 * time.Second

// Setting is a key of the file, with its variable and its flag. Those of timeouts.node_expiry are
// WEFT_TIMEOUTS_NODE_EXPIRY and --timeouts-node-expiry. Only a node manager has the flags of the
// section node, so they go without that word.
type Setting struct {
	Key      string // such as timeouts.node_expiry
	Section  string // the first part of its key
	Variable string
	Flag     string // "" for a table, whose entries have flags of their own, and for the text of a file
	Meaning  string
	Default  string // as it would be written, or "" if that is no fixed value
	Unset    string // a description of such a default, or "" if there is none
	Help     string // for its flag: the meaning and the default

	key yamlfile.Key
}

// Settings returns every key of the file.
func Settings() []Setting { return slices.Clone(allSettings()) }

// allSettings is kept, since every start of the binary asks for it once for each service's command.
var allSettings = sync.OnceValue(func() []Setting {
	var all []Setting
	for _, key := range yamlfile.Keys(reflect.TypeFor[configFile]()) {
		name := strings.Join(key.Path, "_")
		s := Setting{Key: strings.Join(key.Path, "."), Section: key.Path[0], Variable: "WEFT_" + strings.ToUpper(name), key: key}
		help := key.Tag.Get("help")
		s.Meaning, s.Default, s.Unset = strings.ReplaceAll(help, "*", ""), key.Tag.Get("default"), key.Tag.Get("unset")
		// A tag cannot hold the backquotes with which a flag's help names its value.
		s.Help = strings.ReplaceAll(help, "*", "`")
		if value := s.Default + s.Unset; value != "" {
			s.Help += " (default: " + value + ")"
		}
		if key.Tag.Get("flag") != "-" {
			s.Flag = strings.ReplaceAll(strings.TrimPrefix(name, "node_"), "_", "-")
		}
		all = append(all, s)
	}
	return all
})

// Override is a value for a setting that takes the place of the file's.
type Override struct {
	Setting Setting
	Source  string // the flag or the variable, for errors
	Text    string
}

// Sources are what a [Config] is made from. Each takes the place of those before it.
type Sources struct {
	File      string // "" if there is none
	Overrides []Override
	Node      Node // the fields that are set

	// OneProcess is for a cluster with no standbys. Its leases only tell it that it has been suspended, so by default
	// they are as long as that allows: half the shorter expiry. Each renewal is a sync.
	OneProcess bool
}

// Load reads a cluster's file. The fields of node that are set take the place of the file's.
func Load(path string, node Node) (Config, error) {
	return Sources{File: path, Node: node}.Load()
}

// Load reads and checks the sources. A fault in one of them is a *[yamlfile.Error].
func (s Sources) Load() (Config, error) {
	f, err := s.read()
	if err != nil {
		return Config{}, err
	}
	cfg, err := f.config(s.File, s.Node)
	if cfg.CAData != "" || cfg.Node.CredsData != "" {
		cfg.sources = &s
	}
	return cfg, err
}

// LoadMonitor is [Sources.Load] for a process that needs nothing else.
func (s Sources) LoadMonitor() (Listener, error) {
	f, err := s.read()
	if err != nil {
		return Listener{}, err
	}
	return f.monitor().listener(s.File), f.monitor().check()
}

func (s Sources) read() (*configFile, error) {
	f := defaults()
	const unset = math.MinInt64
	usualLease := f.Timeouts.Lease.Value
	if s.OneProcess {
		f.Timeouts.Lease.Value = unset
	}
	if s.File != "" {
		if err := yamlfile.Load(s.File, f); err != nil {
			return nil, err
		}
	}
	for _, o := range s.Overrides {
		if err := o.Setting.key.Set(f, o.Source, o.Text); err != nil {
			return nil, err
		}
	}
	if t := &f.Timeouts; t.Lease.Value == unset {
		t.Lease.Value = max(usualLease, min(t.NodeExpiry.Value/2, t.MasterExpiry.Value/2, longestLease))
	}
	return f, nil
}
