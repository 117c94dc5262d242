package clientapi

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/retry"
	"github.com/weftrm/weft/services/internal/state"
	"github.com/weftrm/weft/services/internal/streams"
	"github.com/weftrm/weft/shared/ids"
)

const (
	sweepEvery = 10 * time.Minute
	abandoned  = 15 * time.Minute // an upload that lacks its last chunk, and has had no other for this long
)

// group is the objects of one upload, or of one application.
type group struct {
	objects map[string]*jetstream.ObjectInfo // by the rest of their names
	used    time.Time
	needed  bool
}

// markEvery is how stale a group's time of use may be. Sweeps allow for that.
func (s *Service) markEvery() time.Duration { return s.config.Storage.FilesAge / 10 }

func (s *Service) sweepFiles(ctx context.Context) {
	for retry.Pause(ctx, min(s.markEvery(), sweepEvery)) == nil {
		limited, cancel := context.WithTimeout(ctx, sweepEvery)
		if err := s.sweep(limited); err != nil && ctx.Err() == nil {
			s.log.Warn("could not remove unused files", zap.Error(err))
		}
		cancel()
	}
}

// sweep needs no lock against other copies, or against uploads: it removes only messages that were there when it began.
func (s *Service) sweep(ctx context.Context) error {
	stream, err := streams.Current(ctx, s.core.JS, fileStream)
	if err != nil {
		return err
	}
	before, now, age := stream.CachedInfo().State.LastSeq+1, time.Now(), s.config.Storage.FilesAge+s.markEvery()
	groups, err := s.listGroups(ctx)
	if err != nil {
		return err
	}
	if err := s.purgeOrphans(ctx, stream, groups, now.Add(-min(abandoned, age))); err != nil || len(groups) == 0 {
		return err
	}
	if err := s.read(ctx, func(st *state.State) error { markNeeded(st, groups, age); return nil }); err != nil {
		return err
	}
	expired := func(g *group) bool {
		return !g.needed && (now.Sub(g.used) > age || now.Sub(g.used) > abandoned && g.unfinished())
	}
	for name, g := range groups {
		if strings.HasPrefix(name, "/") && !expired(g) {
			if err := s.holdForApp(ctx, name, groups); err != nil {
				return err
			}
		}
	}
	for _, g := range groups {
		if expired(g) {
			if err := g.purge(ctx, stream, before); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Service) listGroups(ctx context.Context) (map[string]*group, error) {
	objects, err := s.files.List(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, err
	}
	groups := map[string]*group{}
	for _, object := range objects {
		parts := strings.SplitAfterN(object.Name, "/", 3)
		if len(parts) < 3 {
			continue
		}
		name := parts[0] + parts[1]
		if groups[name] == nil {
			groups[name] = &group{objects: map[string]*jetstream.ObjectInfo{}}
		}
		groups[name].objects[parts[2]] = object
		groups[name].use(object.ModTime)
	}
	return groups, nil
}

// markNeeded finds what live applications name, and what was uploaded before them and so may yet be named by a master.
func markNeeded(st *state.State, groups map[string]*group, age time.Duration) {
	submitted := map[string][]time.Time{}
	for app := range st.Apps.All() {
		if g := groups[appGroup(app.ID.String())]; g != nil {
			g.needed = !app.Ended()
			g.use(app.EndedAt)
		}
		if app.Ended() {
			continue
		}
		submitted[ids.Token(app.User)] = append(submitted[ids.Token(app.User)], app.SubmittedAt)
		need(groups, app.User, app.MasterLaunch.GetFiles())
		for _, ask := range app.Asks {
			need(groups, app.User, ask.Launch.GetFiles())
		}
		for c := range app.Containers.All() {
			need(groups, app.User, c.Launch.GetFiles())
		}
	}
	for name, g := range groups {
		user, _, _ := strings.Cut(name, "/")
		near := func(at time.Time) bool { return at.Sub(g.used).Abs() <= age }
		g.needed = g.needed || !g.unfinished() && slices.ContainsFunc(submitted[user], near)
	}
}

func need(groups map[string]*group, user ids.User, files []*weftv1.File) {
	for _, file := range files {
		if g := groups[uploadGroup(user, file.GetSha256())]; g != nil {
			g.needed = true
		}
	}
}

// holdForApp saves the uploads that an application keeps, and notes that it lives, for when the state has forgotten it.
func (s *Service) holdForApp(ctx context.Context, name string, groups map[string]*group) error {
	g, app := groups[name], strings.Trim(name, "/")
	if g.needed && time.Since(g.used) > s.markEvery() {
		if err := s.mark(ctx, name+usedMark); err != nil {
			return err
		}
	}
	if g.objects[app] == nil {
		return nil
	}
	list, err := s.getList(ctx, name+app)
	need(groups, ids.User(list.GetUser()), list.GetFiles())
	return err
}

func (g *group) use(at time.Time) {
	if at.After(g.used) {
		g.used = at
	}
}

func (g *group) unfinished() (lacks bool) {
	for name := range g.objects {
		if last, ok := strings.CutPrefix(name, untilMark); ok {
			if lacks = g.objects[last] == nil; !lacks {
				break
			}
		}
	}
	return lacks
}

func (g *group) purge(ctx context.Context, stream jetstream.Stream, before uint64) error {
	for _, object := range g.objects {
		if err := purgeObject(ctx, stream, object, before); err != nil {
			return err
		}
	}
	return nil
}

// purgeOrphans removes content that no object names, as is left when two write one object at once, or one dies halfway.
func (s *Service) purgeOrphans(ctx context.Context, stream jetstream.Stream, groups map[string]*group, before time.Time) error {
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(contentPrefix+">"))
	if err != nil {
		return err
	}
	orphans := info.State.Subjects
	for _, g := range groups {
		for _, object := range g.objects {
			delete(orphans, contentPrefix+object.NUID)
		}
	}
	for subject := range orphans {
		content, err := stream.GetLastMsgForSubject(ctx, subject)
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && (content.Time.After(before) || content.Header.Get(ownerHeader) == "") {
			continue
		} else if err != nil {
			return err
		}
		// The list may have come from a replica that was behind.
		meta, err := streams.LeaderNext(ctx, s.core.Conn, fileStream, content.Header.Get(ownerHeader), 0)
		if err == nil && (meta == nil || !strings.Contains(string(meta.Data), strings.TrimPrefix(subject, contentPrefix))) {
			err = stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
