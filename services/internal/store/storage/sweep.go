package storage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/store/blobs"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// abandoned is how long an upload that lacks some chunks may go without another.
	abandoned = 15 * time.Minute

	// dropLife is how long a drop stays in the catalog, for copies that are behind.
	dropLife = time.Hour
)

// Needs is what the cluster's state says of applications.
type Needs struct {
	Live    map[ids.App]LiveApp
	Ended   map[ids.App]time.Time
	Uploads map[Object]bool // that live applications name in their launches

	// Upstreams are the batches whose outcomes or results a live application needs, each with one that does.
	Upstreams map[ids.App]ids.App
}

// LiveApp is an application that has not ended.
type LiveApp struct {
	User      ids.User
	Submitted time.Time
}

func (n Needs) of(g *group) (live bool, used time.Time) {
	app, err := ids.ParseApp(g.name)
	if err != nil {
		return n.Uploads[Upload(g.user, g.name)], g.used
	}
	_, live = n.Live[app]
	if _, needed := n.Upstreams[app]; needed {
		live = true
	}
	if n.Ended[app].After(g.used) {
		return live, n.Ended[app]
	}
	return live, g.used
}

// SweepEvery is how often [Store.Sweep] is to be called.
func (s *Store) SweepEvery() time.Duration {
	return min(s.markEvery(), s.Limits.LogsAge/10, 10*time.Minute)
}

// Sweep drops what has passed its age. It calls needs once the catalog is fresh.
func (s *Store) Sweep(ctx context.Context, needs func() (Needs, error)) error {
	if err := s.fresh(ctx); err != nil {
		return err
	}
	if err := s.migrate(ctx); err != nil { // an older clientapi that starts during an upgrade makes its streams again
		return err
	}
	through := s.position()
	n, err := needs()
	if err != nil {
		return err
	}
	var entries []entry
	var staying []*group
	s.look(func(c *catalog) { entries, staying = s.sweepApps(c, n, through) })
	keepers, err := s.keepers(ctx, staying)
	if err != nil {
		return err
	}
	s.look(func(c *catalog) {
		entries = slices.Concat(entries, s.sweepUploads(c, n, keepers, through), s.sweepLogs(c), s.sweepParts(c))
	})
	if err := s.append(ctx, entries...); err != nil {
		return err
	}
	return errors.Join(s.evict(ctx, s.logsToDrop), s.forgetDrops(ctx)) // storage.logs may have been lowered
}

func (s *Store) age() time.Duration { return s.Limits.FilesAge + s.markEvery() }

// sweepApps returns the applications whose files stay, too.
func (s *Store) sweepApps(c *catalog, n Needs, through uint64) (entries []entry, staying []*group) {
	for _, g := range c.groups {
		if !isApp(g.name) || g.filesBytes() == 0 && g.only(journalpb.Piece_REMOVAL) == nil {
			continue
		}
		live, used := n.of(g)
		if !live && time.Since(used) > s.age() {
			for _, class := range []class{stdoutClass, fileClass} {
				entries = append(entries, s.dropEntry(g.user, g.name, &journalpb.Drop{Class: string(class), Through: through, UnlessUsed: true}))
			}
			continue
		}
		staying = append(staying, g)
		if live && time.Since(used) > s.markEvery() { // for when the state has forgotten it
			entries = append(entries, g.mark(journalpb.Piece_USE))
		}
	}
	return entries, staying
}

func (g *group) logBytes() int64 {
	return g.bytes[journalpb.Piece_STDOUT_LOG] + g.bytes[journalpb.Piece_STDERR_LOG]
}

func (g *group) filesBytes() (sum int64) {
	for k, bytes := range g.bytes {
		if classOf(kind(k)) != logClass {
			sum += bytes
		}
	}
	return sum
}

// keepers returns those of some applications that keep each upload.
func (s *Store) keepers(ctx context.Context, apps []*group) (map[Object][]*group, error) {
	keepers := map[Object][]*group{}
	for _, g := range apps {
		files, err := s.keptBy(ctx, g)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			upload := Upload(g.user, file.GetSha256())
			if earlier := keepers[upload]; len(earlier) == 0 || earlier[len(earlier)-1] != g {
				keepers[upload] = append(earlier, g)
			}
		}
	}
	return keepers, nil
}

func (s *Store) sweepUploads(c *catalog, n Needs, keepers map[Object][]*group, through uint64) (drops []entry) {
	submitted := map[ids.User][]time.Time{}
	for _, app := range n.Live {
		submitted[app.User] = append(submitted[app.User], app.Submitted)
	}
	for _, g := range c.groups {
		if named, _ := n.of(g); isApp(g.name) || named || keepers[Upload(g.user, g.name)] != nil {
			continue
		}
		idle := time.Since(g.used)
		if unfinished := g.unfinished(); unfinished && idle > min(abandoned, s.age()) || idle > s.age() && !s.mayBeNamed(g, submitted[g.user]) {
			drops = append(drops, s.dropEntry(g.user, g.name, &journalpb.Drop{Through: through, UnlessUsed: true}))
		}
	}
	return drops
}

// mayBeNamed reports whether an upload was there when one of some live applications was submitted, whose master may yet name it.
func (s *Store) mayBeNamed(upload *group, submitted []time.Time) bool {
	return slices.ContainsFunc(submitted, func(at time.Time) bool { return at.Sub(upload.used).Abs() <= s.age() })
}

func (g *group) unfinished() bool {
	marks := g.only(journalpb.Piece_USE)
	return marks != nil && !g.only(journalpb.Piece_UPLOAD).has(marks.pieces[0].offset)
}

func (s *Store) sweepLogs(c *catalog) []entry {
	cutoff, newest, oldestKept := time.Now().Add(-s.Limits.LogsAge).UnixMilli(), uint64(0), c.position+1
	for _, g := range c.groups {
		for _, p := range after(g.output, g.logsDropped) {
			if p.dropped || classOf(p.object.kind) != logClass {
				continue
			} else if p.writtenMs >= cutoff {
				oldestKept = min(oldestKept, p.sequence)
				break
			}
			newest = max(newest, p.sequence)
		}
	}
	if newest == 0 {
		return nil
	}
	// A piece from a copy whose clock is behind must not take younger ones with it.
	return []entry{s.dropEntry("", "", &journalpb.Drop{Class: string(logClass), Through: min(newest, oldestKept-1)})}
}

// sweepParts frees the room of parts that never reached S3.
func (s *Store) sweepParts(c *catalog) (drops []entry) {
	if s.S3 == nil {
		return nil
	}
	cutoff := time.Now().Add(-pendingLife).UnixMilli()
	for _, g := range c.groups {
		for _, o := range g.objects {
			if slices.ContainsFunc(o.pieces, func(p *piece) bool { return p.pending }) {
				drops = append(drops, s.dropPieces(slices.DeleteFunc(slices.Clone(o.pieces), func(p *piece) bool { return !p.pending || p.writtenMs > cutoff }))...)
			}
		}
	}
	return drops
}

// forgetDrops purges old drops, which every copy has long carried out.
func (s *Store) forgetDrops(ctx context.Context) error {
	for {
		page, _, err := streams.Page(ctx, s.js, catalogStream, dropSubject, 0)
		page = slices.DeleteFunc(page, func(msg *jetstream.RawStreamMsg) bool {
			return time.Since(msg.Time) < dropLife || msg.Sequence >= s.oldestGarbage()
		})
		if err != nil || len(page) == 0 {
			return err
		}
		if err := s.stream.Purge(ctx, jetstream.WithPurgeSubject(dropSubject), jetstream.WithPurgeSequence(page[len(page)-1].Sequence+1)); err != nil {
			return err
		}
	}
}

// Orphans is the blobs that one search found no record of, as when a process died between the two writes.
type Orphans map[orphan]bool

type orphan struct {
	key blobs.Key
	s3  bool
}

// SweepOrphans deletes the blobs that an earlier search found, and that still have no record. It returns what it
// has newly found. Two searches must be further apart than any request lasts, and so no clock is trusted.
func (s *Store) SweepOrphans(ctx context.Context, earlier Orphans) (found Orphans, err error) {
	found = Orphans{}
	for s3, store := range s.backEnds() {
		keys, err := s.unrecorded(ctx, store, func(key blobs.Key) bool { return strings.HasPrefix(string(key), s.folder+"/") })
		if err != nil {
			return earlier, err
		}
		keys = slices.DeleteFunc(keys, func(key blobs.Key) bool {
			if !earlier[orphan{key, s3}] {
				found[orphan{key, s3}] = true
			}
			return found[orphan{key, s3}]
		})
		if err := store.Delete(ctx, keys); err != nil {
			return earlier, err
		}
	}
	return found, nil
}

// backEnds is keyed by whether each is S3.
func (s *Store) backEnds() map[bool]blobs.Store {
	if s.S3 == nil {
		return map[bool]blobs.Store{false: s.nats}
	}
	return map[bool]blobs.Store{false: s.nats, true: s.S3}
}

// unrecorded returns those of the chosen blobs that no piece has.
func (s *Store) unrecorded(ctx context.Context, store blobs.Store, chosen func(blobs.Key) bool) ([]blobs.Key, error) {
	keys := map[blobs.Key]bool{}
	for key, err := range store.List(ctx) {
		if err != nil {
			return nil, fmt.Errorf("list the blobs: %w", err)
		} else if chosen(key) {
			keys[key] = true
		}
	}
	if err := s.fresh(ctx); err != nil {
		return nil, err
	}
	s.look(func(c *catalog) {
		for _, p := range c.pieces() {
			delete(keys, p.blob)
		}
	})
	return slices.Collect(maps.Keys(keys)), nil
}

func (c *catalog) pieces() (all []*piece) {
	for _, g := range c.groups {
		for _, o := range g.objects {
			all = append(all, o.pieces...)
		}
	}
	return all
}
