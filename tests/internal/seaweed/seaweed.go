// Package seaweed runs a real S3 store for a test, on loopback: SeaweedFS, behind a proxy that can have troubles.
//
//	s3 := seaweed.Start(t)
//	c := cluster.Start(t, cluster.Options{Env: s3.Env(), Settings: "storage: {blobs: " + s3.Location() + "}"})
//	s3.Down()
//
// The store ends with its test, and a test that fails prints its log. Methods are for the test's own goroutine.
package seaweed

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/weftrm/weft/tests/internal/cluster"
)

const (
	bucket    = "weft-test"
	prefix    = "a-cluster/"
	accessKey = "test"
	region    = "us-east-1"
	logTail   = 30 // lines
)

// Server is a running store, with one bucket.
type Server struct {
	Secret string // the secret key, which no output may hold

	t             testing.TB
	program, dir  string
	master, filer string // as `weed shell` takes them
	client        *minio.Client
	proxy         *proxy
	full          bool
}

// Start returns a store that takes writes. It skips the test under -short, or if there is no `weed` in PATH.
func Start(t testing.TB) *Server {
	t.Helper()
	cluster.Slow(t, "it runs an S3 store")
	program, err := exec.LookPath("weed")
	if err != nil {
		t.Skip("there is no weed, the program of SeaweedFS, in PATH; see CONTRIBUTING.md")
	}
	s := &Server{Secret: rand.Text(), t: t, program: program, dir: t.TempDir()}
	address := s.spawn()
	s.client, err = minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(accessKey, s.Secret, ""), Region: region, MaxRetries: 1})
	s.check(err)
	cluster.Eventually(t, "SeaweedFS", func() bool { return s.client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}) == nil })
	// The first write makes a volume. Later versions, such as 4.18, then hold the next for 15 s.
	s.awaitWrites(true)
	s.awaitWrites(true)
	s.proxy = startProxy(t, address)
	return s
}

// spawn returns the address of S3.
func (s *Server) spawn() string {
	s.t.Helper()
	args := []string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-volume.preStopSeconds=0", "-volume.minFreeSpace=0", "-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0",
	}
	listen := func(part string) (address string, grpc int) {
		port, grpc := cluster.FreePort(s.t), cluster.FreePort(s.t)
		args = append(args, fmt.Sprintf("-%s.port=%d", part, port), fmt.Sprintf("-%s.port.grpc=%d", part, grpc))
		return fmt.Sprint("127.0.0.1:", port), grpc
	}
	master, masterGRPC := listen("master")
	filer, filerGRPC := listen("filer")
	s.master, s.filer = fmt.Sprint(master, ".", masterGRPC), fmt.Sprint(filer, ".", filerGRPC)
	listen("volume")
	address, _ := listen("s3")

	log, err := os.Create(filepath.Join(s.t.TempDir(), "log"))
	s.check(err)
	defer log.Close()
	server := s.command(context.Background(), args...) // it outlasts the clusters that use it
	server.Stdout, server.Stderr = log, log
	s.check(server.Start())
	s.t.Cleanup(func() {
		_, _ = server.Process.Kill(), server.Wait() // nothing in it is worth a clean stop
		if text, _ := os.ReadFile(log.Name()); s.t.Failed() {
			lines := strings.Split(string(text), "\n")
			s.t.Logf("log of SeaweedFS:\n%s", strings.Join(lines[max(0, len(lines)-logTail):], "\n"))
		}
	})
	return address
}

func (s *Server) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.program, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, cluster.DiesWithParent()
	cmd.Env = []string{"HOME=" + s.dir, "AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + s.Secret, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	return cmd
}

// Location is the value for storage.blobs. Nothing is under it at first.
func (s *Server) Location() string { return "s3://" + bucket + "/" + strings.TrimSuffix(prefix, "/") }

// Env returns the AWS variables that lead to the store, through its proxy.
func (s *Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL_S3=http://" + s.proxy.address, "AWS_REGION=" + region,
		"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + s.Secret, "AWS_SESSION_TOKEN=", "AWS_CA_BUNDLE=",
	}
}

// Objects returns the size of each object under [Server.Location], by the rest of its name.
// Like Write and Remove, it goes around the proxy.
func (s *Server) Objects() map[string]int64 {
	s.t.Helper()
	sizes := map[string]int64{}
	for object := range s.client.ListObjectsIter(s.t.Context(), bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		s.check(object.Err)
		sizes[strings.TrimPrefix(object.Key, prefix)] = object.Size
	}
	return sizes
}

// Write makes or replaces an object under [Server.Location].
func (s *Server) Write(name string, data []byte) {
	s.t.Helper()
	s.check(s.put(prefix+name, data))
}

// Remove deletes an object under [Server.Location].
func (s *Server) Remove(name string) {
	s.t.Helper()
	s.check(s.client.RemoveObject(s.t.Context(), bucket, prefix+name, minio.RemoveObjectOptions{}))
}

func (s *Server) put(object string, data []byte) error {
	_, err := s.client.PutObject(s.t.Context(), bucket, object, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{})
	return err
}

// awaitWrites waits until a write beside the prefix works, or until one fails.
func (s *Server) awaitWrites(work bool) {
	s.t.Helper()
	cluster.Eventually(s.t, "SeaweedFS to change", func() bool { return (s.put("probe", []byte("x")) == nil) == work })
}

// Fill has SeaweedFS itself refuse writes, by the rule that it sets for a bucket that is over its quota.
// Reads and deletes go on.
func (s *Server) Fill() {
	s.t.Helper()
	s.setFull(true, "-readOnly")
}

// Mend ends every trouble.
func (s *Server) Mend() {
	s.t.Helper()
	if s.full {
		s.setFull(false, "-delete")
	}
	s.proxy.change(func(t *trouble) { *t = trouble{} })
	s.check(s.proxy.listen())
}

func (s *Server) setFull(full bool, flag string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), cluster.Patience)
	defer cancel()
	shell := s.command(ctx, "shell", "-master="+s.master, "-filer="+s.filer)
	shell.Stdin = strings.NewReader(fmt.Sprintf("fs.configure -locationPrefix=/buckets/%s/ %s -apply\n", bucket, flag))
	if output, err := shell.CombinedOutput(); err != nil {
		s.t.Fatalf("weed shell: %v\n%s", err, output)
	}
	s.full = full
	s.awaitWrites(!full)
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
