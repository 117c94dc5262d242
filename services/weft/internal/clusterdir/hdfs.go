package clusterdir

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/weftrm/weft/services/internal/config/hadoopconf"
)

// What clients need of an existing cluster's settings. The rest may hold secrets, or lead to YARN's own services.
var (
	coreKeys   = regexp.MustCompile(`^fs\.(defaultFS$|trash\.|permissions\.)`)
	hdfsKeys   = regexp.MustCompile(`^dfs\.`)
	mapredKeys = regexp.MustCompile(`^yarn\.app\.mapreduce\.am\.staging-dir$`)
	secretKeys = regexp.MustCompile(`(?i)password|secret|credential|oauth|keytab`)
)

// storage has the properties that say where jobs keep their files, for each site file.
type storage struct{ core, hdfs, mapred []property }

// CheckHDFS refuses a yarn.hdfs from which no settings for clients can be made.
func CheckHDFS(place string) error {
	_, err := storageSettings(place)
	return err
}

func storageSettings(place string) (storage, error) {
	if place == "" {
		return storage{
			core: []property{{hadoopconf.DefaultFS, "file:///"}},
			// Hadoop's own is in /tmp, of which each container has its own. Spark and Flink stage in the home folder too.
			mapred: []property{{"yarn.app.mapreduce.am.staging-dir", "${user.home}/.hadoop-yarn/staging"}},
		}, nil
	}
	settings, err := hadoopconf.Load(place)
	if err == nil {
		err = settings.Check()
	}
	if err != nil {
		return storage{}, fmt.Errorf("yarn.hdfs, which is %s: %w", place, err)
	}
	matching := func(keys *regexp.Regexp) (found []property) {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			if keys.MatchString(name) && !secretKeys.MatchString(name) {
				found = append(found, property{name, settings[name]})
			}
		}
		return found
	}
	return storage{matching(coreKeys), matching(hdfsKeys), matching(mapredKeys)}, nil
}
