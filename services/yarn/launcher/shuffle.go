package launcher

import (
	"encoding/base64"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/writable"
	"github.com/weftrm/weft/services/yarn/shuffle"
)

const shuffleKeyVariable = "WEFT_YARN_SHUFFLE_KEY"

// reduceCommand matches a task that is given the shuffle's key like any other, and leaves nothing to serve.
var reduceCommand = regexp.MustCompile(`\.YarnChild .* attempt_\d+_\d+_r_`)

// addServices gives a container that may write map output its application's folder, and the key for that.
func addServices(l *weftv1.Launch, c *hadooppb.LaunchContext, command string) error {
	for _, service := range slices.Sorted(maps.Keys(c.GetServiceData())) {
		if service != shuffle.Service {
			return ipc.Throw(ipc.BadAuxService, "Weft's only auxiliary service is %s, and the container needs %.200q; "+
				"for Spark, set spark.shuffle.service.enabled to false and spark.dynamicAllocation.shuffleTracking.enabled to true", shuffle.Service, service)
		}
	}
	data, wanted := c.GetServiceData()[shuffle.Service]
	if !wanted || reduceCommand.MatchString(command) {
		return nil
	}
	reader := writable.NewReader(data)
	key := reader.Token().GetPassword()
	if reader.Err() != nil || len(key) == 0 {
		return ipc.Throw(ipc.BadAuxService, "the data for %s is not a token with the job's key", shuffle.Service)
	}
	l.AppFolder, l.Env[shuffleKeyVariable] = new(true), base64.StdEncoding.EncodeToString(key)
	return nil
}

// makeLocalDir makes what LOCAL_DIRS names. For a map that is a link to its application's folder, from which the node serves its output.
func makeLocalDir(path string) error {
	encoded := os.Getenv(shuffleKeyVariable)
	if encoded == "" {
		return os.Mkdir(path, 0o700)
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return err
	}
	// Other maps write the key too, while reducers' requests are checked against it.
	appDir := os.Getenv("WEFT_APP_DIR")
	draft := filepath.Join(appDir, shuffle.KeyFile+"."+os.Getenv("WEFT_CONTAINER_ID"))
	return errors.Join(os.WriteFile(draft, key, 0o600), os.Rename(draft, filepath.Join(appDir, shuffle.KeyFile)), os.Symlink(appDir, path))
}
