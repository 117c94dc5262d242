package clientapi

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/tasklist"
	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/store/storage"
	"github.com/weftrm/weft/services/internal/transport/operator"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// checkedTasks is how many of a batch's tasks are checked at its submission.
	checkedTasks = 10_000

	pageTasks = 20_000
)

// uploadsOf returns the uploads that a batch names, but for those in its task_file.
func uploadsOf(batch *weftv1.Batch) []*weftv1.File {
	files := slices.Clone(batch.GetLaunch().GetFiles())
	for _, task := range batch.GetTasks() {
		files = append(files, task.GetFiles()...)
	}
	if list := batch.GetTaskFile(); list != nil {
		files = append(files, list)
	}
	return slices.DeleteFunc(files, func(f *weftv1.File) bool { return f.GetSha256() == "" })
}

// prepareBatch returns a batch as it is stored. For a new one it checks the tasks, and adds its master's first step to the command.
func (s *Service) prepareBatch(ctx context.Context, user ids.User, c *journalpb.Submit, isNew bool) (_ *journalpb.BatchAdded, err error) {
	batch := c.GetRequest().GetBatch()
	if tasks := batch.GetTasks(); len(tasks) > 0 { // as bytes, they take a fraction of the memory in every service
		batch.Count, batch.Tasks = new(int32(len(tasks))), nil
		if c.TaskList, err = tasklist.Encode(len(tasks), slices.Values(tasks)); err != nil {
			return nil, err
		}
	}
	stored := &journalpb.BatchAdded{Batch: batch, TaskList: c.GetTaskList()}
	if !isNew {
		return stored, nil
	}
	if file := batch.GetTaskFile(); file != nil {
		has, err := s.store.HasUpload(ctx, storage.Upload(user, file.GetSha256()), file.GetSize())
		if err != nil && !errors.Is(err, apierr.Limit) {
			return nil, err
		} else if !has {
			return nil, apierr.New(apierr.NotFound, "task_file", "%s has uploaded no file %s of %d bytes; send it with file-put first", user, file.GetSha256(), file.GetSize())
		}
	}
	source := s.tasksOf(ctx, user, stored)
	if err := batchmaster.Check(batch, source, checkedTasks); err != nil {
		return nil, err
	} else if batchmaster.AsksLater(batch, c.GetRequest().GetBegin().GetAfter()) {
		return stored, nil
	}
	step, err := batchmaster.Review(batch, batchmaster.NewView(), batchmaster.MinWindow).Step(source)
	c.Asks, c.Checkpoint = step.Asks, step.Checkpoint
	return stored, err
}

func (s *Service) tasksOf(ctx context.Context, user ids.User, stored *journalpb.BatchAdded) batchmaster.Source {
	file := stored.GetBatch().GetTaskFile()
	if file == nil {
		return batchmaster.InlineTasks(stored)
	}
	return func(first, limit int) ([]*weftv1.Task, error) {
		return s.readTasks(ctx, operator.TaskRange{
			User: user, SHA256: file.GetSha256(), Size: file.GetSize(), Count: int(stored.GetBatch().GetCount()), First: first, Limit: limit,
		})
	}
}

func (s *Service) readTasks(ctx context.Context, r operator.TaskRange) ([]*weftv1.Task, error) {
	content := uploadReader(func(offset int64) ([]byte, error) {
		return s.listChunks.read(ctx, s.store, storage.Upload(r.User, r.SHA256), offset)
	})
	list := tasklist.List{Content: content, Size: r.Size, Count: r.Count}
	tasks, err := list.Read(r.First, r.Limit)
	var before []*weftv1.Task // so that indexes rise from piece to piece too
	if err == nil && r.First > 0 {
		before, err = list.Read(r.First-1, 1)
	}
	if err != nil {
		return nil, check.Under("task_file", err)
	}
	return tasks, check.Tasks(r.First-len(before), slices.Concat(before, tasks))
}

// serveTasks reads the lists of batches for their masters.
func (s *Service) serveTasks(ctx context.Context) {
	err := operator.ReadTasks.Serve(ctx, s.core.Conn, func(ctx context.Context, r operator.TaskRange) (piece operator.TaskPiece, err error) {
		tasks, err := s.readTasks(ctx, r)
		if refusal, ok := errors.AsType[*apierr.Error](err); ok {
			return operator.TaskPiece{Refusal: refusal}, nil
		} else if err == nil {
			piece.Tasks, err = proto.Marshal(&weftv1.Batch{Tasks: tasks})
		}
		return piece, err
	})
	if ctx.Err() == nil {
		s.log.Error("cannot read the lists of batches for appmaster", zap.Error(err))
	}
}

// listBatch returns a kept batch, with a page of its tasks.
func (s *Service) listBatch(ctx context.Context, k keeper, kept *journalpb.KeptFiles, first int) (_ *weftv1.ListKeptReply, err error) {
	batch := kept.GetBatch().GetBatch()
	if first < 0 || first >= max(int(batch.GetCount()), 1) {
		return nil, apierr.New(apierr.Invalid, "first_task", "is %d, and the batch has %d tasks", first, batch.GetCount())
	}
	if source := s.tasksOf(ctx, k.owner, kept.GetBatch()); source != nil {
		if batch.Tasks, err = source(first, pageTasks); err != nil {
			return nil, err
		}
	}
	batch.TaskFile = nil
	if k.onlyOutline {
		return &weftv1.ListKeptReply{Batch: outlineOf(batch), Outline: true}, nil
	} else if first > 0 {
		return &weftv1.ListKeptReply{Batch: batch}, nil
	}
	return &weftv1.ListKeptReply{Batch: batch, Files: kept.GetFiles()}, nil
}

// outlineOf returns what it takes to follow a batch's tasks and to fetch their results.
func outlineOf(batch *weftv1.Batch) *weftv1.Batch {
	outline := &weftv1.Batch{
		Count: batch.Count, Retries: batch.Retries, Gang: batch.Gang, RerunOf: batch.RerunOf, InputsFrom: batch.GetInputsFrom(),
		Launch: &weftv1.Launch{Outputs: batch.GetLaunch().GetOutputs()}, Template: &weftv1.Instance{Outputs: batch.GetTemplate().GetOutputs()},
	}
	for _, task := range batch.GetTasks() {
		outline.Tasks = append(outline.Tasks, &weftv1.Task{Index: task.Index})
	}
	return outline
}
