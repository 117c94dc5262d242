package clientapi

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/pipeline"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/storage"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// A task's inputs stay where their tasks stored them. Its launch only says that it has some, since a list of them all need
// not fit there. Its node asks for that list, and then for each.

const pageInputs = 2000

// getInput answers a node's request for the list of a container's inputs, or for a chunk of one.
func (s *Service) getInput(ctx context.Context, node ids.Node, id ids.Container, r *weftv1.GetFileRequest) (proto.Message, error) {
	var from []upstream
	var index int
	err := s.journal.ReadFresh(ctx, func(st *state.State) error {
		var ask *state.Ask
		if c := st.Container(id); c != nil && c.Node.Name == node {
			ask, index = c.Ask, c.Ask.TaskIndex(c.Index)
		} else if successor := st.Successor(st.Node(node), id); successor != nil {
			ask, index = successor.Ask, successor.Ask.TaskIndex(successor.Index)
		}
		if ask != nil {
			from = slices.DeleteFunc(upstreamsOf(ask.App), func(u upstream) bool { return !u.inputs })
		}
		if len(from) == 0 {
			return apierr.New(apierr.Forbidden, "container_id", "node %s has no container %s that has inputs", node, id)
		}
		return nil
	})
	if err != nil {
		return nil, err
	} else if r.InputsPage != nil {
		return s.listInputs(ctx, from, index, int(r.GetInputsPage()))
	}
	reply, err := s.readInput(ctx, from, r)
	s.store.NoteWait(id.App(), err)
	return reply, err
}

// listInputs returns a page of a task's inputs. A page is a position, which counts through all of its upstreams.
func (s *Service) listInputs(ctx context.Context, from []upstream, index, page int) (*weftv1.GetFileReply, error) {
	reply, before := new(weftv1.GetFileReply), 0
	for _, u := range from {
		var results []pipeline.Result
		stage, err := s.inputStage(ctx, u, index)
		if err != nil {
			return nil, err
		}
		if u.each() && page <= before {
			if results = s.resultsOf([]pipeline.Stage{stage}, index); len(results) == 0 {
				return nil, apierr.New(apierr.NotFound, "", "history no longer says that task %d of %s has succeeded", index, u.Lineage[0])
			}
		} else if !u.each() {
			s.tables.look(func() {
				for position, result := range stage.Results(page - before) {
					if len(reply.GetInputs())+len(results) >= pageInputs {
						reply.NextInputsPage = new(int32(before + position))
						break
					}
					results = append(results, result)
				}
			})
		}
		for _, result := range results {
			input, err := s.inputOf(ctx, result)
			if err != nil {
				return nil, err
			} else if !u.each() {
				input.Folder = strconv.Itoa(result.Index)
			}
			reply.Inputs = append(reply.Inputs, input)
		}
		if reply.NextInputsPage != nil {
			break
		}
		before += stage.Positions()
	}
	return reply, nil
}

// inputStage returns the stage of an upstream, with all that the task of an index reads of it.
func (s *Service) inputStage(ctx context.Context, u upstream, index int) (pipeline.Stage, error) {
	if !u.each() {
		return s.stage(ctx, u.Lineage, complete)
	}
	owner := -1 // the member that has the task
	return s.stage(ctx, u.Lineage, func(member int, t *pipeline.Table) bool {
		if _, has := t.Place(index); has && owner < 0 {
			owner = member
		}
		_, succeeded := pipeline.Stage{t}.Result(index)
		return member != owner || succeeded
	})
}

func (s *Service) inputOf(ctx context.Context, result pipeline.Result) (*weftv1.Input, error) {
	input := &weftv1.Input{Folder: ".", ContainerId: result.Container.String()}
	if !result.HasOutputs {
		return input, nil
	}
	files, stored, err := s.store.ResultsFile(ctx, storage.Results(result.Owner, result.Container))
	if err == nil && !stored {
		err = apierr.New(apierr.NotFound, "", "the results of task %d of %s are no longer stored", result.Index, result.Container.App())
	} else if len(files) > 0 {
		input.Sha256, input.Size = files[0].GetSha256(), files[0].GetSize()
	}
	return input, err
}

func (s *Service) readInput(ctx context.Context, from []upstream, r *weftv1.GetFileRequest) (*weftv1.GetFileReply, error) {
	source, err := check.ID("results_of", r.GetResultsOf(), ids.ParseContainer)
	if err != nil {
		return nil, err
	} else if err := check.Chunk(r.GetSha256(), r.GetOffset()); err != nil {
		return nil, err
	} else if !slices.ContainsFunc(from, func(u upstream) bool { return slices.Contains(u.Lineage, source.App()) }) {
		return nil, apierr.New(apierr.Forbidden, "results_of", "%s takes no inputs from %s", r.GetContainerId(), source.App())
	}
	owner, _, err := s.store.Owner(ctx, source.App())
	if err != nil {
		return nil, err
	}
	data, signed, err := s.store.ReadChunk(ctx, storage.Results(owner, source), r.GetOffset(), r.GetDirect())
	if damage, ok := errors.AsType[*apierr.Error](err); ok && damage.Code == apierr.Internal { // for which a node would ask again for ever
		err = apierr.New(apierr.NotFound, "results_of", "%s", damage.Message)
	} else if err == nil && len(data) == 0 && signed == nil {
		err = apierr.New(apierr.NotFound, "results_of", "the results of %s are no longer stored", source)
	}
	return &weftv1.GetFileReply{Data: data, Signed: signed}, err
}

// locateAll is [Service.locate] for a batch whose tasks all have the same inputs.
func (s *Service) locateAll(ctx context.Context, upstreams []upstream) (pipeline.Near, error) {
	var results []pipeline.Result
	for _, u := range upstreams {
		if !u.inputs {
			continue
		}
		stage, err := s.stage(ctx, u.Lineage, complete)
		if err != nil {
			return pipeline.Near{}, err
		}
		s.tables.look(func() {
			for _, result := range stage.Results(0) {
				results = append(results, result)
			}
		})
	}
	return s.locate(ctx, results)
}

// locate returns the node that has left more than half of the bytes of some results, if one has.
func (s *Service) locate(ctx context.Context, results []pipeline.Result) (near pipeline.Near, _ error) {
	var total int64
	bytes := map[ids.Node]int64{}
	for _, result := range results {
		input, err := s.inputOf(ctx, result)
		if err != nil {
			return pipeline.Near{}, err
		}
		total += input.GetSize()
		bytes[result.Node] += input.GetSize()
		if bytes[result.Node] > near.Bytes {
			near = pipeline.Near{Node: result.Node, Bytes: bytes[result.Node]}
		}
	}
	if 2*near.Bytes <= total {
		return pipeline.Near{}, nil
	}
	return near, nil
}

// wantedAsInputs reports whether a live batch takes an application's results as inputs.
func wantedAsInputs(st *state.State, id ids.App) bool {
	app := st.Live(id)
	return app != nil && slices.ContainsFunc(app.Dependents, func(d *state.App) bool {
		return slices.ContainsFunc(d.Upstreams, func(u state.Upstream) bool { return slices.Contains(u.Lineage, id) && d.TakesInputsFrom(u) })
	})
}
