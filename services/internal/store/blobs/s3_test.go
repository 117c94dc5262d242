package blobs_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/services/internal/store/blobs"
)

const s3Secret = "very-secret"

func openS3(t *testing.T, location string) *blobs.S3 {
	t.Helper()
	store, err := blobs.OpenS3(location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

// setAWS hides the settings of whoever runs the tests, and gives keys, an endpoint, and then each NAME=VALUE.
func setAWS(t *testing.T, endpoint string, more ...string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for _, entry := range append([]string{
		"HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=" + endpoint, "AWS_REGION=here",
		"AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=" + s3Secret,
	}, more...) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

func wantS3Error(t *testing.T, what string, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), s3Secret) {
		t.Errorf("%s: got %v, want %q", what, err, phrase)
	}
}

func listS3(ctx context.Context, store *blobs.S3) (map[blobs.Key]int64, error) {
	sizes := map[blobs.Key]int64{}
	for key, err := range store.List(ctx) {
		if err != nil {
			return nil, err
		}
		if sizes[key], err = store.Size(ctx, key); err != nil {
			return nil, err
		}
	}
	return sizes, nil
}

//nolint:gosec // the URL is of the test's own store
func requestURL(t *testing.T, method, url, span string, body io.Reader) (status int, answer []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, body)
	if err != nil {
		t.Fatal(err)
	}
	if request.Close = true; span != "" {
		request.Header.Set("Range", span)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if answer, err = io.ReadAll(response.Body); err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, answer
}

func TestS3InARealStore(t *testing.T) {
	location := os.Getenv("WEFT_TEST_S3")
	if location == "" {
		t.Skip("tests/internal/seaweed runs this, with a store")
	}
	ctx, store, data := t.Context(), openS3(t, location), make([]byte, 1<<20)
	_, _ = rand.Read(data) // it never fails
	neighbour := openS3(t, location+"-too")
	if err := errors.Join(store.Put(ctx, "a/B-1", data), store.Put(ctx, "empty", nil), neighbour.Put(ctx, "x", data[:1])); err != nil {
		t.Fatal(err)
	}
	t.Run("reads", func(t *testing.T) { checkS3Reads(t, store, "a/B-1", data) })
	t.Run("signed URLs", func(t *testing.T) { checkSignedURLs(t, store, "signed") })

	want := map[blobs.Key]int64{"a/B-1": 1 << 20, "empty": 0, "signed": 5, "there/before": 5}
	if got, err := listS3(ctx, store); err != nil || !maps.Equal(got, want) {
		t.Errorf("the list is %v, %v; want %v", got, err, want)
	}
	if err := errors.Join(store.Delete(ctx, nil), store.Delete(ctx, append(slices.Collect(maps.Keys(want)), "missing"))); err != nil {
		t.Error(err)
	}
	if got, err := listS3(ctx, store); err != nil || len(got) > 0 {
		t.Errorf("after a delete the list is %v, %v", got, err)
	}

	_, err := openS3(t, "s3://no-such-bucket").Size(ctx, "a")
	wantS3Error(t, "a missing bucket", err, "there is no bucket no-such-bucket")
	t.Setenv("AWS_SECRET_ACCESS_KEY", s3Secret)
	wantS3Error(t, "a wrong key", openS3(t, location).Put(ctx, "a", data[:1]), "refused the cluster's AWS keys")
}

func checkS3Reads(t *testing.T, store *blobs.S3, key blobs.Key, data []byte) {
	ctx, size := t.Context(), int64(len(data))
	for _, span := range [][2]int64{{0, size}, {0, 1}, {1000, 5000}, {size - 1, 1}, {7, 0}} {
		if got, err := store.Read(ctx, key, span[0], span[1]); err != nil || !bytes.Equal(got, data[span[0]:][:span[1]]) {
			t.Errorf("%v gave %d bytes, %v", span, len(got), err)
		}
	}
	for _, span := range [][2]int64{{0, size + 1}, {size - 1, 2}, {size, 1}, {1, size}, {-1, 1}, {0, -1}} {
		if got, err := store.Read(ctx, key, span[0], span[1]); err == nil || errors.Is(err, blobs.ErrNotFound) != (min(span[0], span[1]) >= 0) {
			t.Errorf("%v is not all in the blob, and gave %d bytes, %v", span, len(got), err)
		}
	}
	if got, err := store.Size(ctx, key); got != size || err != nil {
		t.Errorf("its size is %d, %v", got, err)
	}
	_, sizeErr := store.Size(ctx, "missing")
	if _, err := store.Read(ctx, "missing", 0, 1); !errors.Is(err, blobs.ErrNotFound) || !errors.Is(sizeErr, blobs.ErrNotFound) {
		t.Errorf("a missing blob gives %v, and for its size %v", err, sizeErr)
	}
}

func checkSignedURLs(t *testing.T, store *blobs.S3, key blobs.Key) {
	put, putErr := store.SignPut(t.Context(), key, 5)
	get, getErr := store.SignGet(t.Context(), key)
	if err := errors.Join(putErr, getErr); err != nil || !strings.Contains(put, "X-Amz-Expires=300&") {
		t.Fatal(put, err)
	}
	if status, answer := requestURL(t, http.MethodPut, put, "", strings.NewReader("hello")); status != http.StatusOK {
		t.Errorf("the length that was signed gives %d %s", status, answer)
	}
	for name, body := range map[string]io.Reader{
		"less": strings.NewReader("less"), "more": strings.NewReader("longer"), "none": nil, "an unstated length": io.MultiReader(strings.NewReader("longer")),
	} {
		if status, _ := requestURL(t, http.MethodPut, put, "", body); status != http.StatusForbidden {
			t.Errorf("%s gives %d", name, status)
		}
	}
	if status, answer := requestURL(t, http.MethodGet, get, "bytes=1-3", nil); status != http.StatusPartialContent || string(answer) != "ell" {
		t.Errorf("a range gives %d %q", status, answer)
	}
}

func TestS3RefusesBadSettings(t *testing.T) {
	for _, test := range []struct{ location, variable, want string }{
		{"bucket/prefix", "", "s3://BUCKET/PREFIX"},
		{"s3://id:" + s3Secret + "@bucket", "", "s3://BUCKET/PREFIX"},
		{"s3://", "", "not the name of a bucket"},
		{"s3://host:9000/bucket", "", "not the name of a bucket"},
		{"s3://bucket/a/../b", "", "the prefix"},
		{"s3://bucket//a", "", "the prefix"},
		{"s3://bucket", "AWS_ENDPOINT_URL=127.0.0.1:9000", "AWS_ENDPOINT_URL must be"},
		{"s3://bucket", "AWS_ENDPOINT_URL_S3=http://id:" + s3Secret + "@127.0.0.1", "AWS_ENDPOINT_URL_S3 must be"},
		{"s3://bucket", "AWS_ACCESS_KEY_ID=", "only one of"},
		{"s3://bucket", "AWS_CA_BUNDLE=" + os.DevNull, "has no certificate"},
	} {
		setAWS(t, "http://127.0.0.1", strings.Fields(test.variable)...)
		_, err := blobs.OpenS3(test.location)
		wantS3Error(t, test.location+" "+test.variable, err, test.want)
	}
}

func TestS3TakesAProfileAndAnAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=of-lab/") || r.URL.Path != "/bucket/my prefix/a" {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	put := func(more ...string) error {
		setAWS(t, server.URL, append([]string{
			"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_PROFILE=lab",
			"AWS_SHARED_CREDENTIALS_FILE=" + write("[lab]\naws_access_key_id = of-lab\naws_secret_access_key = "+s3Secret),
			"AWS_CA_BUNDLE=" + write(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
		}, more...)...)
		return openS3(t, "s3://bucket/my prefix/").Put(t.Context(), "a", []byte("x"))
	}
	if err := put(); err != nil {
		t.Error(err)
	}
	wantS3Error(t, "no authority", put("AWS_CA_BUNDLE="), "certificate signed by unknown authority")
	wantS3Error(t, "another profile", put("AWS_PROFILE=lob"), `gives none for the profile "lob"`)
	wantS3Error(t, "a damaged file", put("AWS_SHARED_CREDENTIALS_FILE="+write("[lab]\n"+s3Secret)), "there are no AWS keys")
}

// These answers are those of other stores than SeaweedFS, or take it long to give.
func TestS3NamesTheCause(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch code := filepath.Base(r.URL.Path); code {
		case "whole": // it takes no notice of a range
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			fmt.Fprint(w, "abc")
		case "silent":
			<-r.Context().Done()
		default:
			w.WriteHeader(map[string]int{"XMinioStorageFull": 507, "QuotaExceeded": 403, "InternalError": 500}[code])
			fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code) //nolint:gosec // no browser reads it
		}
	}))
	defer server.Close()
	setAWS(t, server.URL)
	ctx, store := t.Context(), openS3(t, "s3://bucket/prefix")
	for _, code := range []blobs.Key{"XMinioStorageFull", "QuotaExceeded"} {
		if err := store.Put(ctx, code, nil); !errors.Is(err, blobs.ErrFull) {
			t.Errorf("%s gives %v", code, err)
		}
	}
	wantS3Error(t, "an internal error", store.Put(ctx, "InternalError", nil), "may be full")
	_, err := store.Read(ctx, "whole", 1, 3)
	wantS3Error(t, "no range", err, "in place of the 3 at offset 1")
	for _, key := range []blobs.Key{"", "/a", "a/", "a//b", "../a", "a b"} {
		wantS3Error(t, string(key), store.Put(ctx, key, nil), "is not the key of a blob")
	}

	short, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	_, err = store.Read(short, "silent", 0, 1)
	wantS3Error(t, "a silent store", err, "did not answer in time")
	_, err = listS3(short, store)
	wantS3Error(t, "a list that ran out of time", err, "did not answer in time")
	wantS3Error(t, "a delete that ran out of time", store.Delete(short, []blobs.Key{"a"}), "did not answer in time")

	server.Close()
	wantS3Error(t, "a store that is down", store.Put(ctx, "a", nil), "s3://bucket/prefix at "+server.Listener.Addr().String()+" cannot be reached")
}
