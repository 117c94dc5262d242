package storage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/store/blobs"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is a NATS server, on which copies of the store are started.
type site struct {
	*testing.T
	js      jetstream.JetStream
	options Options
}

func newSite(t *testing.T, users int, files, logs resource.Memory) *site {
	t.Parallel()
	js, err := jetstream.New(natstest.Start(t))
	s := &site{t, js, Options{Replicas: 1, Users: func() int { return users }, Limits: config.Storage{Files: files, Logs: logs, FilesAge: time.Hour, LogsAge: time.Hour}}}
	s.must(err)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) start() *Store {
	store, err := Open(s.Context(), s.js, s.options, zap.NewNop())
	s.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = store.Run(ctx) })
	s.Cleanup(func() { cancel(); running.Wait() })
	s.must(store.fresh(ctx))
	return store
}

func (s *site) eventually(what string, ok func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("gave up waiting for " + what)
		}
	}
}

func (s *site) messages(stream string) int {
	found, err := s.js.Stream(s.Context(), stream)
	s.must(err)
	return int(found.CachedInfo().State.Msgs)
}

func container(app int32, number int64) ids.Container {
	return ids.Container{Attempt: ids.Attempt{App: ids.App{Cluster: 1, Number: app}, Number: 1}, Number: ids.ContainerNumber(number)}
}

// content is the same for the same offsets, and different for others.
func content(offset int64, length int) []byte {
	data := make([]byte, length)
	for i := range data {
		data[i] = byte((offset + int64(i)) % 251)
	}
	return data
}

func (s *site) print(store *Store, user ids.User, id ids.Container, chunk *weftv1.LogChunk, length int) error {
	chunk.Data = content(chunk.GetOffset(), length)
	refusals := make([]error, 1)
	s.must(store.PutOutput(s.Context(), []Output{{user, id, chunk}}, refusals))
	return refusals[0]
}

// read returns how many true bytes of a stream are stored, how many are missing between them, and the cursor after them.
func (s *site) read(store *Store, from Source) (length, cut int64, cursor uint64) {
	s.Helper()
	var end int64
	for more := true; more; {
		var chunks []*weftv1.LogChunk
		var err error
		chunks, cursor, more, err = store.ReadOutput(s.Context(), from, cursor, 0)
		s.must(err)
		for _, chunk := range chunks {
			if !bytes.Equal(chunk.GetData(), content(chunk.GetOffset(), len(chunk.GetData()))) {
				s.Fatalf("the %d bytes at %d are wrong", len(chunk.GetData()), chunk.GetOffset())
			}
			cut, end = cut+max(chunk.GetOffset()-end, 0), max(end, chunk.GetOffset()+int64(len(chunk.GetData())))
		}
	}
	return end - cut, cut, cursor
}

func of(id ids.Container) Source { return Source{id.App(), id} }

// fill uploads chunks until there is no room, and returns how many there was room for.
func (s *site) fill(store *Store, user ids.User) (chunks int64) {
	for ; ; chunks++ {
		err := store.PutChunk(s.Context(), Upload(user, "filler"), chunks*launch.ChunkSize, make([]byte, launch.ChunkSize), "")
		if errors.Is(err, apierr.Limit) {
			return chunks
		}
		s.must(err)
	}
}

func TestEveryUserFindsRoomWhoeverCameFirst(t *testing.T) {
	s := newSite(t, 4, 32, 1)
	store := s.start()
	// Of 64 chunks each has a floor of 4, and may borrow four fifths of what is left of 48. Overheads cost the last.
	for user, want := range []int64{42, 11, 6, 4} {
		if got := s.fill(store, ids.User(fmt.Sprint("user", user))); got != want {
			t.Errorf("user %d stored %d chunks, want %d", user, got, want)
		}
	}
}

func TestTheOnlyUserHasTheWholeStoreUnlessThereIsAQuota(t *testing.T) {
	s := newSite(t, 1, 8, 1)
	store := s.start()
	s.must(store.SetQuota(t.Context(), "ann", 2<<20))
	if got := s.fill(s.start(), "ann"); got != 3 {
		t.Errorf("with a quota, %d chunks were stored", got)
	}
	s.must(store.SetQuota(t.Context(), "ann", 0))
	if got := s.fill(store, "ann"); got != 15 {
		t.Errorf("%d chunks were stored", got)
	}
}

func TestLogsGoFromWhoeverHoldsTheMost(t *testing.T) {
	s := newSite(t, 2, 1, 4)
	store := s.start()
	s.must(s.print(store, "ann", container(1, 1), &weftv1.LogChunk{}, 9))
	s.must(s.print(store, "bo", container(2, 1), &weftv1.LogChunk{}, 9))
	const piece, pieces = 100 << 10, 200
	for i := range int64(pieces) {
		for s.print(store, "bo", container(3, 1), &weftv1.LogChunk{Offset: i * piece}, piece) != nil { // garbage may be in the way
			continue
		}
	}
	quiet, _, _ := s.read(store, of(container(1, 1)))
	old, _, _ := s.read(store, of(container(2, 1)))
	flood, cut, _ := s.read(store, of(container(3, 1)))
	if quiet != 9 || old != 0 || flood < 3<<20 || flood > 4<<20 || flood+cut != piece*pieces {
		t.Errorf("ann has %d bytes, and bo %d and %d, after a cut of %d", quiet, old, flood, cut)
	}
}

// flood prints until there is no room, and returns the offset that it reached.
func (s *site) flood(store *Store, user ids.User, id ids.Container, offset int64) int64 {
	for s.print(store, user, id, &weftv1.LogChunk{Whole: true, Offset: offset}, launch.ChunkSize) == nil {
		offset += launch.ChunkSize
	}
	return offset
}

func TestOutputThatWasOnlyTakenMakesRoomOnlyForItsOwnUser(t *testing.T) {
	s := newSite(t, 2, 16, 1)
	store, anns, bos, ctx := s.start(), container(1, 1), container(2, 1), t.Context()
	const first = 16 * launch.ChunkSize // over half of her share
	for offset := int64(0); offset < first; offset += launch.ChunkSize {
		s.must(s.print(store, "ann", anns, &weftv1.LogChunk{Whole: true, Offset: offset}, launch.ChunkSize))
	}
	s.must(store.Take(ctx, "ann", anns.App(), 1<<62))
	if err := store.Take(ctx, "bo", anns.App(), 1<<62); !errors.Is(err, apierr.Forbidden) {
		t.Errorf("another user took it: %v", err)
	}
	filled := s.flood(store, "bo", bos, 0)
	_, _, cursor := s.read(store, of(bos))
	s.must(store.Take(ctx, "bo", bos.App(), cursor))
	s.flood(store, "bo", bos, filled)
	length, cut, _ := s.read(store, of(bos))
	if kept, _, _ := s.read(store, of(anns)); length != filled || cut != filled || kept != first {
		t.Errorf("bo has %d bytes after a cut of %d, want %d; ann has %d", length, cut, filled, kept)
	}
}

func TestOutputThatWasPrintedMakesRoomTheLargestFirst(t *testing.T) {
	s := newSite(t, 1, 4, 1)
	store, small, large, next := s.start(), container(1, 1), container(2, 1), container(3, 1)
	s.must(s.print(store, "ann", small, &weftv1.LogChunk{Whole: true}, 9))
	filled := s.flood(store, "ann", large, 0)
	s.must(errors.Join(store.Release(t.Context(), "ann", small.App()), store.Release(t.Context(), "ann", large.App())))
	again := s.flood(store, "ann", next, 0)
	left, _, _ := s.read(store, of(large))
	if kept, _, _ := s.read(store, of(small)); filled != 7*launch.ChunkSize || again != filled || left != 0 || kept != 9 {
		t.Errorf("there was room for %d and then %d bytes, and the earlier outputs have %d and %d", filled, again, kept, left)
	}
}

func TestWhatNeedsNoRoomTakesNobodysFloor(t *testing.T) {
	s := newSite(t, 2, 4, 8)
	store, ctx, list := s.start(), t.Context(), []*weftv1.File{{Name: new(string(make([]byte, launch.ChunkSize)))}}
	for app := range int32(9) { // as if they had all been checked at once
		s.must(store.Keep(ctx, "ann", container(app+1, 1).App(), list, nil))
	}
	if err := store.CheckKeep(ctx, "ann", list[:0], nil); !errors.Is(err, apierr.Limit) {
		t.Errorf("a further submission got %v", err)
	}
	s.must(s.print(store, "ann", container(1, 1), &weftv1.LogChunk{Whole: true, Last: true}, 0))
	s.must(s.print(store, "bo", container(10, 1), &weftv1.LogChunk{Whole: true}, 500<<10))
}

func TestALateBeginningLeavesWholeResultsAndSpoilsNoneInSecret(t *testing.T) {
	s := newSite(t, 1, 8, 1)
	store, ctx := s.start(), t.Context()
	for i, dropFirst := range []bool{false, true} {
		results, last := Results("ann", container(1, int64(i+1))), newPiece(launch.ChunkSize, []byte("end"))
		last.Last, last.Sha256 = true, "hash"
		s.must(store.PutChunk(ctx, results, 0, content(0, launch.ChunkSize), ""))
		entries := append([]entry{results.entry(last)}, store.dropPieces(store.catalog.find(results).pieces)...)
		if dropFirst {
			slices.Reverse(entries)
		}
		s.must(store.append(ctx, entries...))
		_, stored, _ := store.ResultsFile(ctx, results)
		chunk, _, _ := store.ReadChunk(ctx, results, 0, false)
		if err := store.PutChunk(ctx, results, launch.ChunkSize, []byte("end"), "hash"); stored == dropFirst || (len(chunk) > 0) != stored || (err == nil) != stored {
			t.Errorf("with the drop first %v: stored %v, with %d bytes; the node is told %v", dropFirst, stored, len(chunk), err)
		}
	}
}

func TestABackupHasOutputThatIsMergedWhileItIsTaken(t *testing.T) {
	s := newSite(t, 1, 4, 1)
	store, id := s.start(), container(1, 1)
	var lines int64
	trickle := func(n int) {
		for range n {
			s.must(s.print(store, "ann", id, &weftv1.LogChunk{Whole: true, Offset: lines * 10}, 10))
			lines++
		}
	}
	trickle(mergeCount)
	js, err := jetstream.New(natstest.Start(t))
	s.must(err)
	elsewhere := &site{t, js, s.options}
	s.copyTo(elsewhere, sync.OnceFunc(func() {
		trickle(mergeCount)
		s.eventually("the merge", func() bool { return store.oldestGarbage() == math.MaxUint64 })
	}))
	if length, cut, _ := s.read(elsewhere.start(), of(id)); length != lines*10 || cut != 0 {
		t.Errorf("%d bytes of %d came, with %d cut", length, lines*10, cut)
	}
}

func TestATrickleOfOutputCostsLittleMoreThanItsBytes(t *testing.T) {
	s := newSite(t, 1, 4, 1)
	store, id := s.start(), container(1, 1)
	const line, lines = 50, 1000
	for i := range int64(lines) {
		s.must(s.print(store, "ann", id, &weftv1.LogChunk{Whole: true, Offset: i * line}, line))
	}
	if length, cut, _ := s.read(store, of(id)); length != line*lines || cut != 0 || store.catalog.total.files > 2*line*lines {
		t.Errorf("%d bytes are stored, with %d cut, for a charge of %d", length, cut, store.catalog.total.files)
	}
	s.eventually("the merged records to go", func() bool { return s.messages(catalogStream) < lines/10 })
}

func TestResultsAreWholeOrNotThere(t *testing.T) {
	s := newSite(t, 1, 8, 1)
	store, other, results, ctx := s.start(), s.start(), Results("ann", container(1, 1)), t.Context()
	data := content(0, 2*launch.ChunkSize+5)
	hash := fmt.Sprintf("%x", sha256.Sum256(data))
	finish := func() error { return other.PutChunk(ctx, results, 2*launch.ChunkSize, data[2*launch.ChunkSize:], hash) }
	s.must(store.PutChunk(ctx, results, 0, make([]byte, launch.ChunkSize), "")) // of an earlier try
	s.must(store.BeginResults(ctx, results, 0))
	s.must(store.PutChunk(ctx, results, launch.ChunkSize, data[launch.ChunkSize:][:launch.ChunkSize], ""))
	if _, stored, _ := other.ResultsFile(ctx, results); !errors.Is(finish(), apierr.Conflict) || stored {
		t.Fatal("results with a hole were taken")
	}
	s.must(errors.Join(store.PutChunk(ctx, results, 0, data[:launch.ChunkSize], ""), finish()))
	charged := other.catalog.total
	s.must(errors.Join(store.BeginResults(ctx, results, 1<<40), store.PutChunk(ctx, results, 0, make([]byte, launch.ChunkSize), ""), finish())) // late copies
	var got []byte
	for offset := 0; offset < len(data); offset += launch.ChunkSize {
		chunk, _, err := store.ReadChunk(ctx, results, int64(offset), false)
		s.must(err)
		got = append(got, chunk...)
	}
	if files, _, _ := store.ResultsFile(ctx, results); !bytes.Equal(got, data) || files[0].GetSha256() != hash || store.catalog.total != charged {
		t.Errorf("got %d bytes of %v, for a charge of %+v, want %+v", len(got), files, store.catalog.total, charged)
	}
}

func TestADamagedBlobIsAGapAndNeverOtherBytes(t *testing.T) {
	s := newSite(t, 1, 4, 1)
	store, id := s.start(), container(1, 1)
	for i := range int64(3) {
		s.must(s.print(store, "ann", id, &weftv1.LogChunk{Whole: true, Offset: i << 16}, 1<<16))
	}
	key := store.catalog.groups[id.App().String()].output[1].blob
	s.must(errors.Join(store.nats.Delete(t.Context(), []blobs.Key{key}), store.nats.Put(t.Context(), key, make([]byte, 1<<16))))
	if length, cut, _ := s.read(s.start(), of(id)); length != 2<<16 || cut != 1<<16 {
		t.Errorf("%d bytes came, and %d are cut", length, cut)
	}
}

func TestOnlyOwnBlobsAreOrphansAndOnlyWhenSeenTwice(t *testing.T) {
	s := newSite(t, 1, 4, 1)
	store, ctx := s.start(), t.Context()
	s.must(s.print(store, "ann", container(1, 1), &weftv1.LogChunk{}, 1<<16))
	s.must(errors.Join(store.nats.Put(ctx, store.newKey(), []byte("orphan")), store.nats.Put(ctx, "restored/from", []byte("unknown"))))
	var orphans Orphans
	for _, want := range []int{3, 2, 2} {
		var err error
		if orphans, err = store.SweepOrphans(ctx, orphans); err != nil || s.messages(blobs.Stream) != want {
			t.Fatalf("%d blobs are left, want %d; %v", s.messages(blobs.Stream), want, err)
		}
	}
}

func TestASweepSparesAnUploadThatWasWantedMeanwhile(t *testing.T) {
	s := newSite(t, 1, 4, 1)
	store, upload, ctx := s.start(), Upload("ann", "hash"), t.Context()
	old := newPiece(0, []byte("x"))
	old.WrittenMs = time.Now().Add(-24 * time.Hour).UnixMilli()
	s.must(store.put(ctx, upload, old))
	var drops []entry
	store.look(func(c *catalog) { drops = store.sweepUploads(c, Needs{}, nil, c.position) })
	before, err := store.HasUpload(ctx, upload, 1)
	s.must(errors.Join(err, store.append(ctx, drops...)))
	if after, err := s.start().HasUpload(ctx, upload, 1); len(drops) != 1 || !before || !after || err != nil {
		t.Errorf("after %d drops it is stored: %v, and was: %v; %v", len(drops), after, before, err)
	}
}

// charges is what a catalog says of each user and group.
func charges(store *Store) map[string]any {
	all := map[string]any{}
	store.look(func(c *catalog) {
		for user, a := range c.accounts {
			if *a != (account{}) {
				all[string(user)] = *a
			}
		}
		for name, g := range c.groups {
			all[name] = fmt.Sprint(g.bytes, g.taken)
		}
	})
	return all
}

func (s *site) randomStep(random *rand.Rand, store *Store, offsets map[Source]int64) {
	ctx, app := s.Context(), random.Int32N(6)+1
	user, id := ids.User(fmt.Sprint("user", app%3)), container(app, random.Int64N(2)+1)
	length := []int{0, 20, 20, 20, 3000, 200 << 10}[random.IntN(6)]
	var err error
	switch step := random.IntN(100); {
	case step < 75:
		chunk := &weftv1.LogChunk{Offset: offsets[of(id)], Whole: id.Number == 1}
		if !chunk.GetWhole() && step < 10 {
			chunk.KeepUntil, chunk.KeepFrom = 100, chunk.GetOffset()/2
		}
		if err = s.print(store, user, id, chunk, length); err == nil {
			offsets[of(id)] += int64(length)
		}
	case step < 80:
		err = store.Take(ctx, user, id.App(), 1<<62)
	case step < 85:
		err = store.Release(ctx, user, id.App())
	case step < 92:
		err = store.PutChunk(ctx, Results(user, id), random.Int64N(3)*launch.ChunkSize, content(0, launch.ChunkSize), "")
	case step < 97:
		err = store.BeginResults(ctx, Results(user, id), 0)
	case step < 99:
		err = store.SetQuota(ctx, user, random.Int64N(2)<<21)
	case app == 1:
		_, err = store.RemoveApp(ctx, user, id.App(), Needs{})
	}
	if _, refused := errors.AsType[*apierr.Error](err); !refused {
		s.must(err)
	}
}

// Two copies write in turn. A third that starts afterwards, and one restored from their export, must agree with them.
func TestEveryCopyAgreesOnWhatIsStored(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSite(t, 3, 6, 2)
			copies, random, offsets := []*Store{s.start(), s.start()}, rand.New(rand.NewPCG(seed, 0)), map[Source]int64{}
			for range 600 {
				store := copies[random.IntN(2)]
				s.must(store.sync(t.Context()))
				s.randomStep(random, store, offsets)
			}
			s.must(errors.Join(copies[0].sync(t.Context()), copies[1].sync(t.Context())))
			var blobCount int
			var charged int64
			copies[0].look(func(c *catalog) {
				for _, p := range c.pieces() {
					if charged += c.costOf(p); p.blob != "" {
						blobCount++
					}
				}
				if c.total.files+c.total.logs != charged || c.total.files > 6<<20 || c.total.logs > 2<<20 {
					t.Errorf("the sums are %+v, and the pieces take %d", c.total, charged)
				}
			})
			s.eventually("only the blobs of pieces", func() bool { return s.messages(blobs.Stream) == blobCount })

			js, err := jetstream.New(natstest.Start(t))
			s.must(err)
			elsewhere := &site{t, js, s.options}
			s.copyTo(elsewhere, func() {})
			want := charges(copies[0])
			for name, store := range map[string]*Store{"the second": copies[1], "a new one": s.start(), "a restored one": elsewhere.start()} {
				if got := charges(store); !maps.EqualFunc(got, want, reflect.DeepEqual) {
					t.Errorf("%s has\n%v, and the first\n%v", name, got, want)
				}
				for from := range offsets {
					s.read(store, from)
				}
			}
		})
	}
}

func (s *site) copyTo(other *site, meanwhile func()) {
	from, err := Open(s.Context(), s.js, Options{Replicas: 1}, zap.NewNop())
	s.must(err)
	to, err := Open(s.Context(), other.js, Options{Replicas: 1}, zap.NewNop())
	s.must(err)
	importer := to.Importer()
	s.must(from.Export(s.Context(), 0, func(r *journalpb.CatalogRecord) error {
		meanwhile()
		return importer.Add(s.Context(), r)
	}))
	s.must(importer.Flush(s.Context()))
}
