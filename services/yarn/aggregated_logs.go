package yarn

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/yarn/internal/logs"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// logPath matches the folder in which `yarn logs` looks for an application, and the files in it. Its owner and bucket add nothing.
var logPath = regexp.MustCompile(`^logs/[^/]+/bucket-logs-tfile/\d+/(application_[^/]*)(?:/([^/]+))?$`)

// logFolder is an application's output as YARN would have aggregated it.
type logFolder struct {
	files map[string]*logs.Aggregate // by node
	at    time.Time                  // when they were measured
	ended int64                      // Unix milliseconds
}

// webHDFS is as much of a read-only HDFS as `yarn logs` needs for an application that has ended.
func (s *Service) webHDFS(_ context.Context, u user, w http.ResponseWriter, r *http.Request) (any, error) {
	op := strings.ToUpper(r.URL.Query().Get("op"))
	if op == "GETHOMEDIRECTORY" {
		return object{"Path": "/"}, nil
	}
	found := logPath.FindStringSubmatch(r.PathValue("path"))
	if found == nil {
		return nil, apierr.New(apierr.NotFound, "", "the gateway has only the logs of applications, and no /%.200s", r.PathValue("path"))
	}
	id, err := check.ID("application", found[1], ids.ParseApp)
	if err != nil {
		return nil, err
	}
	// A client lists the folder before it reads. Only then may the files change, since it reads each in several requests.
	stale := func(f logFolder) bool { return op == "LISTSTATUS" && time.Since(f.at) > time.Second }
	// How long this takes depends on how much output there is.
	folder, err := s.logFolders.Get(r.Context(), u.name, id, stale, func() (logFolder, error) { return s.gatherLogs(r.Context(), u, id) })
	if err != nil {
		return nil, err
	}
	name, file := found[2], folder.files[found[2]]
	switch {
	case len(folder.files) == 0 || name != "" && file == nil:
		return nil, apierr.New(apierr.NotFound, "", "no output of %s is kept in /%.200s: there was none, or it has expired", id, r.PathValue("path"))
	case op == "GETFILESTATUS":
		return object{"FileStatus": folder.status("", file)}, nil
	case op == "LISTSTATUS" && file == nil:
		var all []object
		for _, name := range slices.Sorted(maps.Keys(folder.files)) {
			all = append(all, folder.status(name, folder.files[name]))
		}
		return object{"FileStatuses": object{"FileStatus": all}}, nil
	case op == "OPEN" && file != nil:
		return nil, sendAggregate(u, w, r, file)
	}
	return nil, apierr.New(apierr.Invalid, "op", "the gateway's logs can be listed and read, and do not support %.40q here", op)
}

// status is that of a file or, for nil, of the folder.
func (f logFolder) status(name string, file *logs.Aggregate) object {
	status := object{
		"pathSuffix": name, "type": "DIRECTORY", "length": 0, "owner": "", "group": "", "permission": "500",
		"accessTime": 0, "modificationTime": f.ended, "blockSize": 0, "replication": 1,
	}
	if file != nil {
		status["type"], status["length"], status["permission"] = "FILE", file.Size(), "400"
	}
	return status
}

func sendAggregate(u user, w http.ResponseWriter, r *http.Request, file *logs.Aggregate) error {
	// A client first asks where the data is, and reads nothing of that reply.
	if !r.URL.Query().Has("data") {
		w.Header().Set("Location", "http://"+r.Host+r.URL.RequestURI()+"&data=true")
		w.WriteHeader(http.StatusTemporaryRedirect)
		return nil
	}
	offset, badOffset := integer(r, "offset", 0)
	length, badLength := integer(r, "length", math.MaxInt64)
	if err := cmp.Or(badOffset, badLength); err != nil {
		return err
	}
	if offset < 0 || offset > file.Size() || length < 0 {
		return apierr.New(apierr.Invalid, "offset", "the range is outside the file, which has %d bytes", file.Size())
	}
	length = min(length, file.Size()-offset)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	abortIf(file.CopyRange(r.Context(), u.readLog, offset, length, w))
	return nil
}

// gatherLogs reads all of an application's output once, to learn its lengths.
func (s *Service) gatherLogs(ctx context.Context, u user, id ids.App) (logFolder, error) {
	sizes, err := logs.Measure(ctx, u.readLog, id.String())
	if err != nil {
		return logFolder{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	view, err := s.nodes.View(ctx, u.Conn)
	if err != nil {
		return logFolder{}, err
	}
	ranOn := map[ids.Container]string{}
	for stream := range sizes {
		ranOn[stream.Container] = "unknown_0" // history may have dropped it
	}
	folder := logFolder{files: map[string]*logs.Aggregate{}}
	for page := (&weftv1.ShowHistoryReply{More: true}); page.GetMore(); {
		err := u.Call(ctx, "history-show", &weftv1.ShowHistoryRequest{Id: id.String(), Page: page.GetNextPage()}, page)
		if errors.Is(err, apierr.NotFound) {
			break
		} else if err != nil {
			return logFolder{}, err
		}
		folder.ended = max(folder.ended, *wire.Millis(page.GetSummary().GetApplication().GetFinish().GetFinishedAt()))
		for _, records := range page.GetContainers() {
			if container, err := ids.ParseContainer(records.GetStart().GetId()); err == nil && ranOn[container] != "" {
				ranOn[container] = strings.ReplaceAll(wire.Address(view.ID(records.GetStart().GetNode())), ":", "_")
			}
		}
	}
	byNode := map[string][]ids.Container{}
	for _, container := range slices.SortedFunc(maps.Keys(ranOn), func(a, b ids.Container) int { return cmp.Compare(a.Number, b.Number) }) {
		byNode[ranOn[container]] = append(byNode[ranOn[container]], container)
	}
	for node, containers := range byNode {
		folder.files[node] = logs.NewAggregate(containers, sizes)
	}
	folder.at = time.Now()
	return folder, nil
}
