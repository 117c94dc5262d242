package cli

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/client"
)

// FolderUsage is the help of --dir.
const FolderUsage = "the cluster's folder, `DIR` (default: that of --config, $WEFT_CONFIG or weft dev)"

// FindFolder takes the values of --dir and --config.
func FindFolder(dir, config string) (string, error) {
	if dir != "" {
		return dir, nil
	}
	config = cmp.Or(config, os.Getenv("WEFT_CONFIG"))
	if config != "" {
		return string(clusterdir.Of(config)), nil
	}
	return client.DefaultDir()
}

// DistinctNames checks the names of users or nodes, and returns them sorted, each once. An error starts with what.
func DistinctNames[Name ~string](what string, typed []string) ([]Name, error) {
	names := make([]Name, len(typed))
	for i, name := range typed {
		name = strings.TrimSpace(name)
		if err := clusterdir.CheckName(name); err != nil {
			return nil, Usagef("%s: %w", what, err)
		}
		names[i] = Name(name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
