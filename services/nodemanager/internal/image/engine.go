package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"
)

const (
	// requestTime bounds a request to an engine that hangs, and startTime one that has it create or start a container.
	requestTime = 30 * time.Second
	startTime   = 5 * time.Minute

	// engineAge is how long what an engine said of itself is believed. It may be restarted with other settings.
	engineAge = time.Minute
)

// connect returns the process's one client, which agrees on a version of the API at its first request.
var connect = sync.OnceValues(func() (*client.Client, error) {
	host, err := contextHost()
	if err != nil {
		return nil, err
	}
	if host != "" {
		return client.New(client.FromEnv, client.WithHost(host))
	}
	return client.New(client.FromEnv)
})

// contextHost returns the address of the engine that `docker context use` chose, as rootless Docker and Docker Desktop do, or "".
func contextHost() (string, error) {
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), config.LoadDefaultConfigFile(io.Discard).CurrentContext, "default")
	if name == "default" || os.Getenv(client.EnvOverrideHost) != "" {
		return "", nil
	}
	var meta struct {
		Endpoints map[string]struct{ Host string }
	}
	data, err := os.ReadFile(filepath.Join(config.ContextStoreDir(), "meta", fmt.Sprintf("%x", sha256.Sum256([]byte(name))), "meta.json"))
	if err == nil {
		err = json.Unmarshal(data, &meta)
	}
	if err != nil {
		return "", fmt.Errorf("read Docker's context %q: %w; set DOCKER_HOST", name, err)
	}
	return meta.Endpoints["docker"].Host, nil
}

// Engine is what must be known of Docker's engine to ask it for a container.
type Engine struct {
	CgroupDriver string // cgroupfs, systemd or none
	CgroupsV2    bool
	Rootless     bool
	Memory       int64 // of its machine, in bytes
}

var described struct {
	sync.Mutex
	engine Engine
	at     time.Time
}

// Describe fails if this process cannot use Docker.
func Describe(ctx context.Context) (Engine, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime) // before the lock, so that the waits of several do not add up
	defer cancel()
	described.Lock()
	defer described.Unlock()
	if time.Since(described.at) < engineAge {
		return described.engine, nil
	}
	docker, err := connect()
	if err != nil {
		return Engine{}, err
	}
	reply, err := docker.Info(ctx, client.InfoOptions{})
	if err != nil {
		return Engine{}, err
	}
	info := reply.Info
	described.at, described.engine = time.Now(), Engine{
		CgroupDriver: info.CgroupDriver, CgroupsV2: info.CgroupVersion == "2",
		Rootless: slices.Contains(info.SecurityOptions, "name=rootless"), Memory: info.MemTotal,
	}
	return described.engine, nil
}

// pull uses the login that `docker login` stored for this process's account.
func pull(ctx context.Context, docker *client.Client, settings *configfile.ConfigFile, image string, warnings io.Writer) error {
	name, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return err
	}
	login, err := findLogin(ctx, settings, reference.Domain(name))
	if err != nil { // the image may need none
		fmt.Fprintf(warnings, "weft: could not get the node's login for %s: %v\n", reference.Domain(name), err)
	}
	progress, err := docker.ImagePull(ctx, image, client.ImagePullOptions{RegistryAuth: login})
	if err != nil {
		return err
	}
	return progress.Wait(ctx)
}

// findLogin does not wait past ctx for a credential helper, which is a program that may hang.
func findLogin(ctx context.Context, settings *configfile.ConfigFile, domain string) (string, error) {
	var login string
	found := make(chan error, 1)
	go func() {
		stored, err := settings.GetAuthConfig(domain)
		if err == nil {
			login, err = authconfig.Encode(registry.AuthConfig{
				Username: stored.Username, Password: stored.Password, ServerAddress: stored.ServerAddress,
				IdentityToken: stored.IdentityToken, RegistryToken: stored.RegistryToken,
			})
		}
		found <- err
	}()
	select {
	case err := <-found:
		return login, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// Remove ends and removes a Docker container, if there is one by that name. It asks again for a while
// if the engine does not answer, as when that is being restarted.
func Remove(name string) {
	docker, err := connect()
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTime)
	defer cancel()
	for pause := 10 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, time.Second) {
		_, err := docker.ContainerRemove(ctx, name, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		if err == nil || errdefs.IsNotFound(err) {
			return
		}
		time.Sleep(pause)
	}
}
