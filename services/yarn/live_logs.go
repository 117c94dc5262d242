package yarn

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/yarn/internal/logs"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// logsURL returns what a report gives as a node's HTTP address, with a path after it. Clients keep its query, so they
// read logs as the user that they are on the client port, and not by the name of their account.
func (s *Service) logsURL(u user, path string) string {
	return "http://" + s.httpAddress() + path + "?" + url.Values{userParameter: {string(u.name)}}.Encode()
}

func measureLogs(ctx context.Context, u user, r *http.Request) (ids.Container, map[logs.Stream]int64, error) {
	id, err := check.ID("container", r.PathValue("container"), ids.ParseContainer)
	if err != nil {
		return id, nil, err
	}
	sizes, err := logs.Measure(ctx, u.readLog, id.String())
	return id, sizes, err
}

// listLogs answers as a NodeManager does.
func listLogs(ctx context.Context, u user, _ http.ResponseWriter, r *http.Request) (any, error) {
	id, sizes, err := measureLogs(ctx, u, r)
	var files []object
	for _, stream := range logs.Streams(id) {
		files = append(files, object{"fileName": stream.Name(), "fileSize": strconv.FormatInt(sizes[stream], 10)})
	}
	return object{"containerLogsInfo": []object{{"containerId": id.String(), "logAggregationType": "LOCAL", "containerLogInfo": files}}}, err
}

// showLog sends a stream under a NodeManager's heading. The parameter size asks for only its first bytes or, if negative, its last.
func (s *Service) showLog(ctx context.Context, u user, w http.ResponseWriter, r *http.Request) (any, error) {
	id, sizes, err := measureLogs(ctx, u, r)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(logs.Streams(id), func(stream logs.Stream) bool { return stream.Name() == r.PathValue("file") })
	if i < 0 {
		return nil, apierr.New(apierr.NotFound, "", "a container has only stdout and stderr, in which its other logs are, and no %.80q", r.PathValue("file"))
	}
	wanted, err := integer(r, "size", math.MaxInt64)
	if err != nil {
		return nil, err
	}
	stream := logs.Streams(id)[i]
	offset, length := int64(0), min(wanted, sizes[stream])
	if wanted < 0 {
		offset = max(sizes[stream]+wanted, 0)
		length = sizes[stream] - offset
	}
	node := unknown
	if reply, err := s.containers(ctx, u, id.String(), true); err == nil && len(reply.GetReports()) > 0 {
		node = wire.Address(reply.GetReports()[0].GetNode())
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	//nolint:gosec // it is plain text
	fmt.Fprintf(w, "Container: %s on %s\nLogAggregationType: LOCAL\nLogType:%s\nLogLength:%d\nLogContents:\n", id, node, stream.Name(), sizes[stream])
	abortIf(logs.Copy(r.Context(), u.readLog, stream, offset, length, w))
	fmt.Fprintf(w, "End of LogType:%s\n", stream.Name()) //nolint:gosec // it is plain text
	return nil, nil
}

// abortIf breaks off a reply that has begun, so that its client does not take it for whole.
func abortIf(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}

func integer(r *http.Request, name string, otherwise int64) (int64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, apierr.New(apierr.Invalid, name, "must be a whole number, not %.80q", text)
	}
	return n, nil
}
