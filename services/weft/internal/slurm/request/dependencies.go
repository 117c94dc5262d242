package request

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
)

var errDependency = errors.New("Job dependency problem") //nolint:staticcheck // Slurm's words

var dependencyKinds = map[string]status.After{"afterok": status.AfterSucceeded, "afterany": status.AfterEnded, "aftercorr": status.AfterEach}

// dependencies reads a list such as afterok:7:8,afterany:9.
func (r *Request) dependencies(ctx context.Context, c *client.Client) (all []client.Dependency, err error) {
	if strings.Contains(r.Dependency, "?") {
		return nil, refusal("--dependency with ?", "all of a job's dependencies must be met")
	}
	for item := range strings.SplitSeq(strings.ToLower(r.Dependency), ",") {
		var some []client.Dependency
		switch item {
		case "", "0":
		case "singleton":
			some, err = namesakes(ctx, c, r.Job.Name)
		default:
			some, err = named(ctx, c, item)
		}
		if err != nil {
			return nil, err
		}
		for _, d := range some {
			// An application may be named only once. To wait for all of it to succeed is to wait for the rest too.
			switch i := slices.IndexFunc(all, func(other client.Dependency) bool { return other.App == d.App }); {
			case i < 0:
				all = append(all, d)
			case d.Kind == status.AfterSucceeded:
				all[i] = d
			case d.Kind != all[i].Kind && all[i].Kind != status.AfterSucceeded:
				return nil, refusal("--dependency with both aftercorr and afterany for one job", "")
			}
		}
	}
	return all, nil
}

func named(ctx context.Context, c *client.Client, item string) (all []client.Dependency, _ error) {
	word, list, hasKind := strings.Cut(item, ":")
	if !hasKind {
		word, list = "afterany", item
	}
	kind, known := dependencyKinds[word]
	if slices.Contains([]string{"after", "afternotok", "afterburstbuffer", "expand"}, word) {
		return nil, refusal("--dependency="+word, "afterok, afterany, aftercorr and singleton are")
	} else if !known {
		return nil, errDependency
	}
	for text := range strings.SplitSeq(list, ":") {
		id, err := slurm.ParseJobID(text)
		if err != nil || id.Step != "" {
			return nil, errDependency
		} else if !id.Whole() {
			return nil, refusal(fmt.Sprintf("--dependency on %s, a part of an array,", id), "name the whole array")
		}
		app, err := c.AppID(ctx, id.Number)
		if err != nil {
			return nil, err
		}
		all = append(all, client.Dependency{App: app, Kind: kind})
	}
	return all, nil
}

// namesakes returns the caller's live jobs of one name.
func namesakes(ctx context.Context, c *client.Client, name string) (all []client.Dependency, _ error) {
	apps, err := c.Apps(ctx)
	for _, app := range apps {
		if app.Type != slurm.AppType || app.User != c.User() || app.Name != slurm.Shorten(name) || app.State.Ended() {
			continue
		}
		all = append(all, client.Dependency{App: app.ID, Kind: status.AfterEnded})
	}
	return all, err
}
