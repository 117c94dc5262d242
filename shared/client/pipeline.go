package client

import (
	"context"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Dependency is an application that another waits for. If it is a rerun, it stands for its own tasks and for those that it
// inherits, so it is met only when the batches that it reruns have got as far.
//
// With [status.AfterEach] both are batches, the one that waits is no gang, and the two have the same indexes, counting
// inherited ones. If the one that waits is itself a rerun, it must have every task that was run again upstream since the
// batch that it reruns, or it would pass on stale results.
type Dependency = history.Dependency

// Dependent is an application that depends on another, or reruns it.
type Dependent struct {
	ID           ids.App      `json:"id"`
	User         ids.User     `json:"user"`
	Dependencies []Dependency `json:"dependencies"`      // all of them
	RerunOf      ids.App      `json:"rerun_of,omitzero"` // the batch that it reruns, if any
}

// Dependents returns the applications of all users that name one in their After or their RerunOf, in the order of their
// ids. Ended ones are among them, for as long as the cluster keeps their files.
func (c *Client) Dependents(ctx context.Context, app ids.App) ([]Dependent, error) {
	all := []Dependent{}
	for request := (&weftv1.ListDependentsRequest{ApplicationId: app.String()}); ; {
		var reply weftv1.ListDependentsReply
		if err := c.conn.Call(ctx, "app-dependents", request, &reply); err != nil {
			return nil, err
		}
		for _, sent := range reply.GetDependents() {
			d, err := dependentFromProto(sent)
			if err != nil {
				return nil, badReply(err)
			}
			all = append(all, d)
		}
		if !reply.GetMore() {
			return all, nil
		}
		request.Page = reply.GetNextPage()
	}
}

func dependentFromProto(p *weftv1.Dependent) (d Dependent, err error) {
	d.User = ids.User(p.GetUser())
	if d.ID, err = ids.ParseApp(p.GetApplicationId()); err != nil {
		return d, err
	}
	if d.Dependencies, err = history.DependenciesFromProto(p.GetDependencies()); err == nil && p.GetRerunOf() != "" {
		d.RerunOf, err = ids.ParseApp(p.GetRerunOf())
	}
	return d, err
}

// dependencies returns After, and those that the batch's inputs imply.
func (s Submission) dependencies() (sent []*weftv1.Dependency) {
	implied := status.AfterSucceeded
	for _, d := range s.After {
		sent = append(sent, d.Proto())
		if d.Kind == status.AfterEach {
			implied = d.Kind
		}
	}
	if s.Batch == nil {
		return sent
	}
	for _, from := range s.Batch.InputsFrom {
		if !slices.ContainsFunc(s.After, func(d Dependency) bool { return d.App == from }) {
			sent = append(sent, Dependency{App: from, Kind: implied}.Proto())
		}
	}
	return sent
}

func parseApps(texts []string) (apps []ids.App, _ error) {
	for _, text := range texts {
		id, err := ids.ParseApp(text)
		if err != nil {
			return nil, badReply(err)
		}
		apps = append(apps, id)
	}
	return apps, nil
}
