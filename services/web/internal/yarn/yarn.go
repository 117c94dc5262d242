// Package yarn owns the read routes of YARN's ResourceManager, under /ws/v1/cluster, in the JSON of Hadoop 3.
// Like YARN, they ignore parameters that they do not know.
package yarn

import (
	"context"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/resource"
)

// hadoopVersion is the release whose shapes these are. Tools choose how to read a reply by it.
const hadoopVersion = "3.4.2"

// Routes returns the routes, whose links lead to the pages at a URL.
func Routes(pages string, gateway config.Yarn) []gate.Route {
	var routes []gate.Route
	apps := apps{pages, gateway}
	for path, handle := range map[string]func(context.Context, *gate.Request) (any, error){
		"": info, "/info": info, "/metrics": metrics, "/scheduler": scheduler, "/nodes": listNodes, "/nodes/{id}": showNode,
		"/apps": apps.list, "/apps/{id}": apps.show, "/apps/{id}/appattempts": apps.attempts, "/apps/{id}/state": appState,
	} {
		for _, slash := range []string{"", "/{$}"} {
			routes = append(routes, gate.Route{Method: http.MethodGet, Path: "/ws/v1/cluster" + path + slash, Handle: handle})
		}
	}
	return routes
}

var exceptions = map[apierr.Code]string{
	apierr.Invalid:       "org.apache.hadoop.yarn.webapp.BadRequestException",
	apierr.NotFound:      "org.apache.hadoop.yarn.webapp.NotFoundException",
	apierr.Forbidden:     "org.apache.hadoop.yarn.webapp.ForbiddenException",
	gate.Unauthenticated: "org.apache.hadoop.security.authorize.AuthorizationException",
}

// Failure is a [gate.Failure].
func Failure(err *apierr.Error) any {
	class, known := exceptions[err.Code]
	if !known {
		class = "org.apache.hadoop.yarn.exceptions.YarnException"
	}
	return object{"RemoteException": object{"exception": class[strings.LastIndex(class, ".")+1:], "javaClassName": class, "message": err.Error()}}
}

type object map[string]any

// list wraps items twice, as in {"apps": {"app": […]}}. With none, the inner key is left out.
func list[T any](outer, inner string, items []T) object {
	if len(items) == 0 {
		return object{outer: object{}}
	}
	return object{outer: object{inner: items}}
}

func info(ctx context.Context, r *gate.Request) (any, error) {
	cluster, err := r.Cluster.Cluster(ctx)
	version := "weft"
	if build, ok := debug.ReadBuildInfo(); ok {
		version += " " + build.Main.Version
	}
	return object{"clusterInfo": object{
		"id": cluster.ID, "startedOn": cluster.ID, "state": "STARTED", "haState": "ACTIVE",
		"resourceManagerVersion": hadoopVersion, "resourceManagerBuildVersion": version, "hadoopVersion": hadoopVersion, "hadoopBuildVersion": version,
	}}, err
}

// size is YARN's resource object.
type size struct {
	Memory int64 `json:"memory"`
	VCores int64 `json:"vCores"`
}

// whole rounds cores up, since YARN's are integers, and a master with a tenth of one does not use none.
func whole(sizes ...resource.Size) size {
	var memory resource.Memory
	var cores resource.Cores
	for _, s := range sizes {
		memory, cores = memory+s.Memory, cores+s.VCores
	}
	return size{int64(memory), int64((cores + resource.Core - 1) / resource.Core)}
}

func (s size) less(other size) size {
	return size{max(s.Memory-other.Memory, 0), max(s.VCores-other.VCores, 0)}
}

// millis is 0 for what has not happened.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// choice is the words of a filter, in capitals. With none, it lets everything pass.
type choice []string

// choose reads a parameter that may be repeated, or hold a list. If any words are known, it refuses others.
func choose(query url.Values, name string, known ...string) (words choice, err error) {
	for word := range strings.SplitSeq(strings.Join(query[name], ","), ",") {
		word = strings.ToUpper(strings.TrimSpace(word))
		if word == "" {
			continue
		}
		if len(known) > 0 && !slices.Contains(known, word) {
			return nil, apierr.New(apierr.Invalid, name, "%.80q is not one of %s", word, strings.Join(known, ", "))
		}
		words = append(words, word)
	}
	return words, nil
}

func (c choice) passes(values ...string) bool {
	return len(c) == 0 || slices.ContainsFunc(values, func(v string) bool { return slices.Contains(c, strings.ToUpper(v)) })
}
