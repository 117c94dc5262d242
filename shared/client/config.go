package client

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// Config is the content of a client.yaml. In the file, paths are relative to its folder.
type Config struct {
	URL   string `yaml:"url"`          // the cluster's NATS servers, separated by commas
	Creds string `yaml:"creds"`        // the user's credentials file
	CA    string `yaml:"ca,omitempty"` // the certificate that signed the servers', if the system does not know it

	// The contents of those files, in place of their names.
	CredsData string `yaml:"creds_data,omitempty"`
	CAData    string `yaml:"ca_data,omitempty"`
}

// DefaultDir returns the folder in which `weft dev` keeps its cluster unless told otherwise.
func DefaultDir() (string, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("find the default cluster folder: %w", err)
	}
	return filepath.Join(home, ".weft", "dev"), nil
}

func readConfig(path string) (Config, error) {
	path = cmp.Or(path, os.Getenv("WEFT_CONFIG"))
	if path == "" {
		dir, err := DefaultDir()
		if err != nil {
			return Config{}, err
		}
		path = filepath.Join(dir, "client.yaml")
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Config{}, fmt.Errorf("no cluster found: %w; start one with `weft dev`, or name its client.yaml with --config or WEFT_CONFIG", err)
	} else if err != nil {
		return Config{}, fmt.Errorf("read the cluster's client.yaml: %w", err)
	}
	var config Config
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&config); err != nil && !errors.Is(err, io.EOF) {
		return Config{}, fmt.Errorf("%s is not a client.yaml, whose keys are url, creds or creds_data, and ca or ca_data: %w", path, err)
	}
	if config.URL == "" || config.Creds+config.CredsData == "" {
		return Config{}, fmt.Errorf("%s must give both url and creds", path)
	}
	if config.Creds != "" && config.CredsData != "" || config.CA != "" && config.CAData != "" {
		return Config{}, fmt.Errorf("%s gives creds or ca both as a file and as data; remove one", path)
	}
	// Absolute, since they are read again at each reconnect, and handed to unmanaged masters.
	for _, file := range []*string{&config.Creds, &config.CA} {
		if *file == "" || filepath.IsAbs(*file) {
			continue
		}
		if *file, err = filepath.Abs(filepath.Join(filepath.Dir(path), *file)); err != nil {
			return Config{}, err
		}
	}
	return config, nil
}
