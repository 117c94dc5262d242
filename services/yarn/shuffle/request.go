package shuffle

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // Hadoop's protocol fixes it, and as an HMAC it is sound
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/weftrm/weft/services/internal/system/lazyregexp"
	"github.com/weftrm/weft/shared/ids"
)

const (
	protocolName, protocolVersion = "mapreduce", "1.0.0"
	hashHeader                    = "UrlHash"

	// maxMaps bounds the maps in one request. Hadoop's reducers ask for 20.
	maxMaps = 1000
)

// mapID becomes the name of a folder.
var mapID = lazyregexp.New(`^attempt_[0-9a-z_]{1,100}$`)

// request is a reducer's, for its part of the output of some maps.
type request struct {
	app    ids.App
	reduce uint32
	maps   []string
}

func parseRequest(r *http.Request) (want request, err error) {
	if r.Header.Get("name") != protocolName || r.Header.Get("version") != protocolVersion {
		return request{}, fmt.Errorf("the headers name and version must be %s and %s", protocolName, protocolVersion)
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil || len(query["job"]) != 1 || len(query["reduce"]) != 1 || len(query["map"]) == 0 {
		return request{}, errors.New("the query must have one job, one reduce, and map")
	}
	number, isJob := strings.CutPrefix(query.Get("job"), "job_")
	if want.app, err = ids.ParseApp("application_" + number); err != nil || !isJob {
		return request{}, fmt.Errorf("%.80q is not the id of a job", query.Get("job"))
	}
	reduce, err := strconv.ParseUint(query.Get("reduce"), 10, 31)
	if err != nil {
		return request{}, fmt.Errorf("%.80q is not the number of a reduce", query.Get("reduce"))
	}
	want.reduce, want.maps = uint32(reduce), strings.SplitN(strings.Join(query["map"], ","), ",", maxMaps+1)
	if len(want.maps) > maxMaps {
		return request{}, fmt.Errorf("a request may name %d maps", maxMaps)
	}
	for _, id := range want.maps {
		if !mapID.MatchString(id) {
			return request{}, fmt.Errorf("%.80q is not the id of a map's attempt", id)
		}
	}
	return want, nil
}

// sign returns the hash by which each side shows that it has the job's key.
func sign(key []byte, text string) string {
	mac := hmac.New(sha1.New, key)
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
