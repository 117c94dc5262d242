// Package hadoopconf owns what Weft reads of a Hadoop cluster's own settings: where its HDFS is.
package hadoopconf

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// DefaultFS is the key of the default file system's URL.
const DefaultFS = "fs.defaultFS"

const (
	defaultPort  = "8020"
	maxIncludes  = 10 // deep
	maxVariables = 20 // deep, as in Hadoop
)

// Settings are Hadoop's properties, by name.
type Settings map[string]string

// IsURL tells the two forms of yarn.hdfs apart: a NameNode's URL, and a folder of settings.
func IsURL(place string) bool { return strings.Contains(place, "://") }

// Load reads the site files in a folder. A URL stands for settings that have only that default file system.
func Load(place string) (Settings, error) {
	if IsURL(place) {
		return Settings{DefaultFS: place}, nil
	}
	s := Settings{}
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "mapred-site.xml"} {
		path := filepath.Join(place, name)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := s.read(path, 0); err != nil {
			return nil, err
		}
	}
	s[DefaultFS] = cmp.Or(s[DefaultFS], s["fs.default.name"])
	for name := range s {
		s.expand(name)
	}
	return s, nil
}

type element struct {
	XMLName  xml.Name
	Href     string    `xml:"href,attr"`
	Name     string    `xml:"name"`
	Value    string    `xml:"value"`
	Children []element `xml:",any"`
}

func (s Settings) read(path string, depth int) error {
	if depth > maxIncludes {
		return fmt.Errorf("%s: files include each other more than %d deep", path, maxIncludes)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var top element
	if err := xml.Unmarshal(text, &top); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return s.add(top, filepath.Dir(path), depth)
}

func (s Settings) add(e element, dir string, depth int) error {
	switch e.XMLName.Local {
	case "property":
		if value := strings.TrimSpace(e.Value); value != "" {
			s[strings.TrimSpace(e.Name)] = value
		}
	case "include":
		path := strings.TrimPrefix(e.Href, "file://")
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		// Its only child can be a fallback.
		if err := s.read(path, depth+1); len(e.Children) == 0 || !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, child := range e.Children {
		if err := s.add(child, dir, depth); err != nil {
			return err
		}
	}
	return nil
}

var variable = regexp.MustCompile(`\$\{[^}$ ]+\}`)

// expand replaces the variables that name other properties. The rest, such as ${user.name}, are a JVM's to replace.
func (s Settings) expand(name string) {
	left := maxVariables
	for before := ""; before != s[name]; {
		before = s[name]
		s[name] = variable.ReplaceAllStringFunc(before, func(mention string) string {
			other := mention[2 : len(mention)-1]
			if s[other] == "" || other == name || left == 0 {
				return mention
			}
			left--
			return s[other]
		})
	}
}

// Check refuses settings whose default file system Weft cannot stage on.
func (s Settings) Check() error {
	if auth := s["hadoop.security.authentication"]; auth != "" && !strings.EqualFold(auth, "simple") {
		return fmt.Errorf("hadoop.security.authentication is %.80q, and Weft does not support Kerberos", auth)
	}
	_, err := s.NameNodes("")
	return err
}

// NameNodes returns the addresses for the HOST or HOST:PORT of an hdfs:// URL, which may be a name service, or ""
// for the default file system.
func (s Settings) NameNodes(authority string) (addresses []string, err error) {
	u := &url.URL{Host: authority}
	if authority == "" {
		if u, err = url.Parse(s[DefaultFS]); err != nil || u.Scheme != "hdfs" || u.Hostname() == "" {
			return nil, fmt.Errorf("the default file system (%s in core-site.xml) is %.200q, and not like hdfs://namenode:8020", DefaultFS, s[DefaultFS])
		}
	}
	if cmp.Or(u.Port(), defaultPort) != defaultPort {
		return []string{u.Host}, nil
	}
	key := "dfs.namenode.rpc-address." + u.Hostname()
	for id := range strings.SplitSeq(s["dfs.ha.namenodes."+u.Hostname()], ",") {
		if id = strings.TrimSpace(id); id == "" {
			continue
		}
		if s[key+"."+id] == "" {
			return nil, fmt.Errorf("hdfs-site.xml lacks %s.%s", key, id)
		}
		addresses = append(addresses, withPort(s[key+"."+id]))
	}
	if len(addresses) == 0 {
		addresses = []string{withPort(cmp.Or(s[key], u.Host))}
	}
	return addresses, nil
}

func withPort(address string) string {
	u := url.URL{Host: address}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort))
}

// Names reports whether an address is that of a NameNode in the settings, and not one that only a URL gives.
func (s Settings) Names(address string) bool {
	for key, value := range s {
		if strings.HasPrefix(key, "dfs.namenode.rpc-address") && withPort(value) == address {
			return true
		}
	}
	own, _ := s.NameNodes("") // there are none if the default file system is not HDFS
	return slices.Contains(own, address)
}
