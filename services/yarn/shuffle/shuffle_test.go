package shuffle

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/zap"
)

const (
	first, second = "attempt_1_0001_m_000000_0", "attempt_1_0001_m_000001_0"
	query         = "/mapOutput?job=job_1_0001&reduce=1&map=" + first + "," + second
	secret        = "of another user"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node has the output of two maps, each for two reduces.
type node struct {
	testing.TB
	handler *Handler
	app     string
}

func newNode(t testing.TB) node {
	apps := t.TempDir()
	n := node{t, NewHandler(apps, 13562, zap.NewNop()), filepath.Join(apps, "application_1_0001")}
	n.writeMap(first, "zero", strings.Repeat("a", 300))
	n.writeMap(second, "", "one")
	must(t, os.WriteFile(filepath.Join(n.app, KeyFile), []byte("key"), 0o600))
	return n
}

func (n node) path(mapID, name string) string { return filepath.Join(n.app, outputFolder, mapID, name) }

func indexOf(numbers ...uint64) (index []byte) {
	for _, number := range numbers {
		index = binary.BigEndian.AppendUint64(index, number)
	}
	return binary.BigEndian.AppendUint64(index, uint64(crc32.ChecksumIEEE(index)))
}

// writeMap says that each part is 128 bytes before compression.
func (n node) writeMap(mapID string, parts ...string) {
	var records []uint64
	offset := 0
	for _, part := range parts {
		records, offset = append(records, uint64(offset), 128, uint64(len(part))), offset+len(part)
	}
	must(n, os.MkdirAll(n.path(mapID, ""), 0o700))
	must(n, os.WriteFile(n.path(mapID, dataFile), []byte(strings.Join(parts, "")), 0o600))
	must(n, os.WriteFile(n.path(mapID, indexFile), indexOf(records...), 0o600))
}

func signed(target, key string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	r.Header.Set("name", protocolName)
	r.Header.Set("version", protocolVersion)
	r.Header.Set(hashHeader, sign([]byte(key), "13562"+target))
	return r
}

func (n node) serve(r *http.Request) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	n.handler.ServeHTTP(reply, r)
	return reply
}

// These values are from Hadoop's own classes.
func TestHashesAndIndexesAreHadoops(t *testing.T) {
	hash := sign([]byte("key"), "13562/mapOutput?job=job_1_0001&reduce=0&map=a,b")
	if reply := sign([]byte("key"), hash); hash != "jy3EpfYlTafYljTL/EKTSsIS41A=" || reply != "ilc+v2cYz+7wYxpLJVkEnq9sv2k=" {
		t.Errorf("got %s, and then %s", hash, reply)
	}
	index, _ := hex.DecodeString("000000000000000100000000000000020000000000000003000000009398785f")
	if offset, raw, stored, err := readRecord(bytes.NewReader(index), int64(len(index)), 0); offset != 1 || raw != 2 || stored != 3 || err != nil {
		t.Errorf("got %d, %d, %d, %v", offset, raw, stored, err)
	}
}

func TestAReducerGetsItsPartOfEachMap(t *testing.T) {
	r := signed(query, "key")
	reply := newNode(t).serve(r)
	want := "\x19" + first + "\x8e\x01\x2c\x8f\x80\x01" + strings.Repeat("a", 300) + "\x19" + second + "\x03\x8f\x80\x01one"
	if reply.Code != http.StatusOK || reply.Body.String() != want || reply.Result().ContentLength != int64(len(want)) {
		t.Errorf("got %d, %v and %q", reply.Code, reply.Header(), reply.Body)
	}
	if got := reply.Header().Get("ReplyHash"); got != sign([]byte("key"), r.Header.Get(hashHeader)) {
		t.Errorf("the reply's hash is %q", got)
	}
}

func TestBadRequestsGetNoOutput(t *testing.T) {
	n := newNode(t)
	replayed, unversioned, posted := signed(query, "key"), signed(query, "key"), signed(query, "key")
	replayed.Header.Set(hashHeader, signed(strings.Replace(query, "reduce=1", "reduce=0", 1), "key").Header.Get(hashHeader))
	unversioned.Header.Set("version", "2.0.0")
	posted.Method = http.MethodPost
	changed := func(old, text string) *http.Request { return signed(strings.Replace(query, old, text, 1), "key") }
	for name, c := range map[string]struct {
		request *http.Request
		status  int
	}{
		"another key":          {signed(query, "guess"), http.StatusUnauthorized},
		"another query":        {replayed, http.StatusUnauthorized},
		"another job":          {changed("job_1_0001", "job_1_0002"), http.StatusUnauthorized},
		"another version":      {unversioned, http.StatusBadRequest},
		"a post":               {posted, http.StatusMethodNotAllowed},
		"no job":               {changed("job=", "other="), http.StatusBadRequest},
		"an application":       {changed("job_1", "application_1"), http.StatusBadRequest},
		"a negative reduce":    {changed("reduce=1", "reduce=-1"), http.StatusBadRequest},
		"a path for a map":     {changed(second, "attempt_/../"+first), http.StatusBadRequest},
		"too many maps":        {changed(second, strings.Repeat(first+",", maxMaps-1)+second), http.StatusBadRequest},
		"a reduce too many":    {changed("reduce=1", "reduce=2"), http.StatusInternalServerError},
		"a map that never ran": {changed(second, second+"1"), http.StatusInternalServerError},
	} {
		if reply := n.serve(c.request); reply.Code != c.status || strings.Contains(reply.Body.String(), "aaa") {
			t.Errorf("%s: got %d, %.80q, want %d", name, reply.Code, reply.Body, c.status)
		}
	}
}

func TestOnlyTheUsersOwnWholeFilesAreRead(t *testing.T) {
	replace := func(path string, with func(string) error) error {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
		return with(path)
	}
	linkTo := func(target string) func(string) error {
		return func(path string) error { return os.Symlink(target, path) }
	}
	for name, damage := range map[string]func(n, other node) error{
		"a link for the data": func(n, other node) error {
			return replace(n.path(second, dataFile), linkTo(other.path(second, dataFile)))
		},
		"a link for the index": func(n, other node) error {
			return replace(n.path(second, indexFile), linkTo(other.path(second, indexFile)))
		},
		"a link for the map":    func(n, other node) error { return replace(n.path(second, ""), linkTo(other.path(second, ""))) },
		"a link for all output": func(n, other node) error { return replace(n.path("", ""), linkTo(other.path("", ""))) },
		"a link for the key": func(n, other node) error {
			return replace(filepath.Join(n.app, KeyFile), linkTo(filepath.Join(other.app, KeyFile)))
		},
		"a pipe": func(n, _ node) error {
			return replace(n.path(second, indexFile), func(path string) error { return syscall.Mkfifo(path, 0o600) })
		},
		"data that is cut short": func(n, _ node) error { return os.Truncate(n.path(second, dataFile), 2) },
		"a huge index": func(n, _ node) error {
			return os.Truncate(n.path(second, indexFile), (maxReduces+1)*recordBytes+checksumBytes)
		},
		"a length that wraps": func(n, _ node) error {
			return os.WriteFile(n.path(second, indexFile), indexOf(0, 0, 0, 1, 1, 1<<64-1), 0o600)
		},
		"a wrong checksum": func(n, _ node) error {
			return os.WriteFile(n.path(second, indexFile), append(indexOf(0, 0, 0, 0, 3, 3)[:2*recordBytes], make([]byte, checksumBytes)...), 0o600)
		},
		"another's file": func(n, _ node) error {
			if os.Geteuid() != 0 {
				n.Skip("only root can make one")
			}
			return os.Chown(n.path(second, dataFile), 12345, 12345)
		},
	} {
		t.Run(name, func(t *testing.T) {
			n, other := newNode(t), newNode(t)
			other.writeMap(second, "", secret)
			must(t, damage(n, other))
			if reply := n.serve(signed(query, "key")); reply.Code < 400 || strings.Contains(reply.Body.String(), secret) {
				t.Errorf("got %d, %q", reply.Code, reply.Body)
			}
		})
	}
}

func TestOneRequestCannotHaveALargeIndexReadAThousandTimes(t *testing.T) {
	n := newNode(t)
	n.writeMap(first, make([]string, 100_000)...)
	ask := func(times int) *httptest.ResponseRecorder {
		return n.serve(signed("/mapOutput?job=job_1_0001&reduce=1&map="+first+strings.Repeat(","+first, times-1), "key"))
	}
	if reply := ask(20); reply.Code != http.StatusOK {
		t.Errorf("20 maps got %d, %q", reply.Code, reply.Body)
	}
	if reply := ask(maxMaps); reply.Code < 400 {
		t.Errorf("%d maps got %d", maxMaps, reply.Code)
	}
}

// occupy begins as many transfers as an account may have.
func (n node) occupy(uid uint32) (taken int) {
	for n.handler.transfers.begin(uid) {
		taken++
	}
	return taken
}

func TestOtherUsersReducersLeaveRoom(t *testing.T) {
	n := newNode(t)
	for other := range uint32(5) {
		n.occupy(uint32(os.Geteuid()) + 1 + other)
	}
	if reply := n.serve(signed(query, "key")); reply.Code != http.StatusOK {
		t.Errorf("got %d", reply.Code)
	}
}

func TestABusyNodeTellsReducersToComeBack(t *testing.T) {
	n, own := newNode(t), uint32(os.Geteuid())
	if taken := n.occupy(own); taken != maxTransfers/2 {
		t.Errorf("one account has %d transfers", taken)
	}
	if reply := n.serve(signed(query, "key")); reply.Code != http.StatusTooManyRequests || reply.Header().Get("Retry-After") != "1000" {
		t.Errorf("got %d, %v", reply.Code, reply.Header())
	}
	n.handler.transfers.end(own)
	if reply := n.serve(signed(query, "key")); reply.Code != http.StatusOK {
		t.Errorf("with room for one: %d", reply.Code)
	}
}

// FuzzRequest signs whatever it is given, as the job's own user could.
func FuzzRequest(f *testing.F) {
	f.Add(query, indexOf(0, 0, 0, 0, 3, 3))
	f.Add("/mapOutput?job=job_1_0001&reduce=0&map="+second+"&map="+first+"&keepAlive=true", indexOf(1, 1<<63, 2))
	f.Add("/mapOutput?job=job_1_0001/..&reduce=0&map=attempt_%2e%2e%2f,;", []byte{})
	n := newNode(f)
	f.Fuzz(func(t *testing.T, target string, index []byte) {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\nHost: node\r\nname: mapreduce\r\nversion: 1.0.0\r\n\r\n")))
		if err != nil {
			t.Skip()
		}
		r.Header.Set(hashHeader, sign([]byte("key"), "13562"+r.RequestURI))
		must(t, os.WriteFile(n.path(second, indexFile), index, 0o600))
		reply := n.serve(r).Result()
		body, _ := io.ReadAll(reply.Body)
		if reply.StatusCode == http.StatusOK && (int64(len(body)) != reply.ContentLength || !bytes.HasPrefix(body, []byte("\x19attempt_1_0001_m_00000"))) {
			t.Errorf("%q gives %q, with a length of %d", target, body, reply.ContentLength)
		}
	})
}
