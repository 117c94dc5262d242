// Package shuffle serves MapReduce's map output to reducers, from the folders of applications on one node.
//
// It keeps nothing in memory. A map's launcher puts the job's key in the folder beside the output, so both
// outlast a restart of the node manager and a change of attempt, and go when the application ends.
package shuffle

import (
	"crypto/hmac"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

const (
	// Service is the name by which Hadoop's masters ask for this.
	Service = "mapreduce_shuffle"
	// Path is that of every request.
	Path = "/mapOutput"
	// KeyFile is in an application's folder, and holds its job's key.
	KeyFile = "shuffle.key"
)

const (
	// A reducer for which there is no room is told to come back, which it does not count as a failure.
	retryAfterMs = 1000

	// A reducer must take each piece in this time, which is also how long it waits for one by default.
	pieceBytes = 4 << 20
	pieceTime  = 3 * time.Minute

	logInterval = 10 * time.Second
)

// Handler serves [Path].
type Handler struct {
	appsDir   string
	port      int
	log       *zap.Logger
	complain  rate.Sometimes
	transfers transfers
}

// NewHandler takes the folder that holds those of applications, and the port that reducers dial, which they sign.
func NewHandler(appsDir string, port int, log *zap.Logger) *Handler {
	return &Handler{appsDir: appsDir, port: port, log: log, complain: rate.Sometimes{Interval: logInterval}}
}

// ServeHTTP checks all that a request names before it sends anything. After that, it can report a failure only by hanging up.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("name", protocolName)
	w.Header().Set("version", protocolVersion)
	if r.Method != http.MethodGet {
		http.Error(w, "map output can only be read", http.StatusMethodNotAllowed)
		return
	}
	want, err := parseRequest(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	folder, key, err := h.authorize(want, r)
	if err != nil {
		h.warn(want, err)
		http.Error(w, "this node has no output of that job, or the request is not signed with its key", http.StatusUnauthorized)
		return
	}
	defer folder.close()
	if !h.transfers.begin(folder.owner) {
		w.Header().Set("Retry-After", strconv.Itoa(retryAfterMs)) // Hadoop reads it as milliseconds
		http.Error(w, "this node is sending as much map output as it can", http.StatusTooManyRequests)
		return
	}
	defer h.transfers.end(folder.owner)
	segments, length, err := folder.segments(want)
	if err != nil {
		h.warn(want, err)
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("ReplyHash", sign(key, r.Header.Get(hashHeader)))
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	for _, s := range segments {
		if err := send(w, folder, s); err != nil {
			h.warn(want, err)
			panic(http.ErrAbortHandler)
		}
	}
}

// authorize opens the folder of a request's job, if the request is signed with the key that is there.
func (h *Handler) authorize(want request, r *http.Request) (folder *appFolder, key []byte, err error) {
	if folder, err = openAppFolder(h.appsDir, want.app); err != nil {
		return nil, nil, err
	}
	key, err = folder.key()
	if err == nil && !hmac.Equal([]byte(r.Header.Get(hashHeader)), []byte(sign(key, strconv.Itoa(h.port)+r.RequestURI))) {
		err = errors.New("its signature is wrong")
	}
	if err != nil {
		folder.close()
		return nil, nil, err
	}
	return folder, key, nil
}

func send(w http.ResponseWriter, folder *appFolder, s segment) error {
	data, _, err := folder.open(outputFolder, s.mapID, dataFile)
	if err != nil {
		return err
	}
	defer data.Close()
	if _, err := data.Seek(s.offset, io.SeekStart); err != nil {
		return err
	}
	control := http.NewResponseController(w)
	extendDeadline := func() { _ = control.SetWriteDeadline(time.Now().Add(pieceTime)) } // if it fails, so does the write
	extendDeadline()
	if _, err := w.Write(s.header); err != nil {
		return err
	}
	for left := s.length; left > 0; left -= pieceBytes {
		extendDeadline()
		if _, err := io.CopyN(w, data, min(left, pieceBytes)); err != nil {
			return fmt.Errorf("send the output of %s: %w", s.mapID, err)
		}
	}
	return nil
}

func (h *Handler) warn(want request, err error) {
	h.complain.Do(func() {
		h.log.Warn("could not serve map output", zap.Stringer("application", want.app), zap.Uint32("reduce", want.reduce), zap.Error(err))
	})
}
