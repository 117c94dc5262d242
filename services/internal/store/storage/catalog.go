package storage

import (
	"errors"
	"slices"
	"strings"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/store/blobs"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// leastOverhead is charged for each piece beside its bytes. It is about what its record and its place in
	// memory take. A large store charges more, so that it never holds more than mostPieces.
	leastOverhead = 512
	mostPieces    = 32 << 20
)

// catalog is the fold of WEFT_CATALOG. It does no I/O, and has no lock of its own.
type catalog struct {
	position uint64
	groups   map[string]*group // by groupKey
	accounts map[ids.User]*account
	total    holding

	unarchived map[*group]bool // applications that keep files, and whose finish record is not stored yet
	toArchive  chan struct{}   // has a value if one has been added

	fileOverhead, logOverhead int64
}

// holding is bytes as they are charged.
type holding struct {
	files, logs int64
	taken       int64 // the part of files that may be dropped
	writing     int64 // files on their way through this process
}

type account struct {
	holding
	quota int64
}

type group struct {
	user    ids.User
	name    string
	objects map[objectKey]*object
	bytes   [journalpb.Piece_REMOVAL + 1]int64 // by kind
	latest  uint64                             // the sequence of its last piece
	used    time.Time

	output  []*piece // of all its containers, in order; some may have been dropped
	dropped int      // how many of those

	stdoutDropped, logsDropped uint64 // it has none of that class up to this sequence

	takenThrough uint64
	taken        int64

	kept      []*weftv1.File    // its list, once that has been read
	dependent *weftv1.Dependent // set if it depends on other applications, or reruns one
}

// objectKey names an object in its group. The group says which application a container is of.
type objectKey struct {
	container ids.ContainerNumber
	attempt   int32
	kind      kind
}

type object struct {
	objectKey
	group  *group
	pieces []*piece // in order of sequence
	file   *fileIndex
}

// piece does not change but for dropped, so it can be read from without the lock.
type piece struct {
	object    *object
	sequence  uint64
	offset    int64
	writtenMs int64
	blob      blobs.Key // empty if its bytes are in its record
	length    int32
	crc       uint32

	hasCRC, s3, pending, last, mergeable bool
	dropped                              bool
}

func (p *piece) end() int64 { return p.offset + int64(p.length) }

func newCatalog(limits config.Storage) *catalog {
	return &catalog{
		groups: map[string]*group{}, accounts: map[ids.User]*account{}, unarchived: map[*group]bool{}, toArchive: make(chan struct{}, 1),
		fileOverhead: max(leastOverhead, limits.Files.Bytes()/mostPieces), logOverhead: max(leastOverhead, limits.Logs.Bytes()/mostPieces),
	}
}

func isApp(group string) bool { return strings.HasPrefix(group, "application_") }

// groupKey keeps users' uploads apart, since to know a hash must give nobody another's file.
func groupKey(user ids.User, name string) string {
	if isApp(name) {
		return name
	}
	return ids.Token(user) + "/" + name
}

func keyOf(k kind, container ids.Container) objectKey {
	return objectKey{container.Number, container.Attempt.Number, k}
}

func parseKey(k kind, container string) (objectKey, error) {
	if container == "" {
		return objectKey{kind: k}, nil
	}
	id, err := ids.ParseContainer(container)
	return keyOf(k, id), err
}

// object may be called on no group.
func (g *group) object(key objectKey) *object {
	if g == nil {
		return nil
	}
	return g.objects[key]
}

func (g *group) only(k kind) *object { return g.object(objectKey{kind: k}) }

// containerID is empty for an object that is no container's.
func (o *object) containerID() string {
	if o.container == 0 {
		return ""
	}
	app, _ := ids.ParseApp(o.group.name) // only applications have containers
	return ids.Container{Attempt: ids.Attempt{App: app, Number: o.attempt}, Number: o.container}.String()
}

// newest may be called on no object.
func (o *object) newest() *piece {
	if o == nil {
		return nil
	}
	return o.pieces[len(o.pieces)-1]
}

func (c *catalog) account(user ids.User) *account {
	if c.accounts[user] == nil {
		c.accounts[user] = new(account)
	}
	return c.accounts[user]
}

func (c *catalog) cost(k kind, length int64) int64 {
	switch {
	case k == journalpb.Piece_REMOVAL:
		return 0
	case classOf(k) == logClass:
		return length + c.logOverhead
	}
	return length + c.fileOverhead
}

func (c *catalog) costOf(p *piece) int64 { return c.cost(p.object.kind, int64(p.length)) }

var errUnknownRecord = errors.New("a newer version of Weft wrote it; upgrade this service")

// apply folds in a record, and returns the pieces that it drops.
func (c *catalog) apply(sequence uint64, r *record) (dropped []*piece, err error) {
	user := ids.User(r.GetUser())
	switch kind := r.GetKind().(type) {
	case *journalpb.CatalogRecord_Piece:
		err = c.add(sequence, user, r.GetGroup(), kind.Piece)
	case *journalpb.CatalogRecord_Taken:
		c.take(c.groups[r.GetGroup()], kind.Taken)
	case *journalpb.CatalogRecord_Drop:
		dropped, err = c.drop(user, r.GetGroup(), kind.Drop)
	case *journalpb.CatalogRecord_Quota:
		c.account(user).quota = kind.Quota
	default:
		err = errUnknownRecord
	}
	if err == nil {
		c.position = sequence
	}
	return dropped, err
}

func (c *catalog) add(sequence uint64, user ids.User, name string, stored *journalpb.Piece) error {
	key, err := parseKey(stored.GetKind(), stored.GetContainer())
	if err != nil {
		return err
	} else if key.kind < 0 || key.kind > journalpb.Piece_REMOVAL {
		return errUnknownRecord
	}
	g := c.groups[groupKey(user, name)]
	if g == nil {
		g = &group{user: user, name: name, objects: map[objectKey]*object{}}
		c.groups[groupKey(user, name)] = g
	}
	o := g.objects[key]
	if o == nil {
		o = &object{objectKey: key, group: g}
		g.objects[key] = o
	}
	p := &piece{
		object: o, sequence: sequence, offset: stored.GetOffset(), length: int32(stored.GetLength()), writtenMs: stored.GetWrittenMs(),
		blob: blobs.Key(stored.GetBlob()), s3: stored.GetS3(), crc: stored.GetCrc(), hasCRC: stored.Crc != nil,
		pending: stored.GetPending(), last: stored.GetLast(), mergeable: stored.GetMergeable(),
	}
	switch key.kind {
	case journalpb.Piece_UPLOAD, journalpb.Piece_RESULTS:
		if !p.hasCRC && !p.pending {
			c.settle(o, p.blob)
		}
		o.index(p, stored.GetSha256())
	case journalpb.Piece_STDOUT, journalpb.Piece_STDOUT_LOG, journalpb.Piece_STDERR_LOG:
		g.output = append(g.output, p)
	case journalpb.Piece_KEPT_FILES:
		g.dependent = stored.GetDependent()
	case journalpb.Piece_HISTORY:
		if len(o.pieces) > 0 { // two copies may store the same records, and a search needs offsets that never fall
			p.offset, p.last = max(p.offset, o.newest().offset), p.last || o.newest().last
		}
	default:
	}
	o.pieces, g.latest = append(o.pieces, p), sequence
	o.checkSeal()
	if written := time.UnixMilli(p.writtenMs); written.After(g.used) {
		g.used = written
	}
	c.charge(p, 1)
	c.noteArchive(g)
	return nil
}

// settle forgets the pending piece of a blob that has arrived, or an earlier word of its arrival. That record goes with its group.
func (c *catalog) settle(o *object, blob blobs.Key) {
	if p := o.withBlob(blob); p != nil {
		c.charge(p, -1)
		o.pieces = slices.DeleteFunc(o.pieces, func(other *piece) bool { return other == p })
		if !p.pending {
			o.reindex()
		}
	}
}

func (c *catalog) noteArchive(g *group) {
	if archive := g.only(journalpb.Piece_HISTORY); g.only(journalpb.Piece_KEPT_FILES) != nil && (archive == nil || !archive.newest().last) {
		c.unarchived[g] = true
		signal(c.toArchive)
	} else {
		delete(c.unarchived, g)
	}
}

// charge adds a piece to every sum, or with a sign of -1 takes it out.
func (c *catalog) charge(p *piece, sign int64) {
	g, k, cost := p.object.group, p.object.kind, sign*c.costOf(p)
	g.bytes[k] += cost
	for _, h := range []*holding{&c.total, &c.account(g.user).holding} {
		if classOf(k) == logClass {
			h.logs += cost
		} else {
			h.files += cost
		}
	}
	if k == journalpb.Piece_STDOUT && p.sequence <= g.takenThrough {
		c.chargeTaken(g, cost)
	}
}

func (c *catalog) chargeTaken(g *group, cost int64) {
	g.taken += cost
	c.account(g.user).taken += cost
	c.total.taken += cost
}

func (c *catalog) take(g *group, through uint64) {
	if g == nil || through <= g.takenThrough {
		return
	}
	for _, p := range after(g.output, g.takenThrough) {
		if p.sequence > through {
			break
		}
		if !p.dropped && p.object.kind == journalpb.Piece_STDOUT {
			c.chargeTaken(g, c.costOf(p))
		}
	}
	g.takenThrough = through
}

// after returns the end of some pieces that are in order.
func after(pieces []*piece, sequence uint64) []*piece {
	i, _ := slices.BinarySearchFunc(pieces, sequence, func(p *piece, sequence uint64) int {
		if p.sequence <= sequence {
			return -1
		}
		return 1
	})
	return pieces[i:]
}

func (c *catalog) drop(user ids.User, name string, d *journalpb.Drop) (dropped []*piece, err error) {
	switch g := c.groups[groupKey(user, name)]; {
	case name == "":
		for _, g := range c.groups {
			if user == "" || g.user == user {
				dropped = append(dropped, c.dropFromGroup(g, d)...)
			}
		}
	case g == nil || d.GetUnlessUsed() && g.latest > d.GetThrough():
	case len(d.GetSequences()) == 0:
		dropped = c.dropFromGroup(g, d)
	default:
		key, err := parseKey(d.GetKind(), d.GetContainer())
		if o := g.object(key); o != nil {
			sealed := o.sealed()
			dropped = c.dropFromObject(o, func(p *piece) bool {
				_, listed := slices.BinarySearch(d.GetSequences(), p.sequence)
				return listed && (p.pending || !sealed) // a node that began again may have finished since
			})
			c.tidy(g)
		}
		return dropped, err
	}
	return dropped, nil
}

func (c *catalog) dropFromGroup(g *group, d *journalpb.Drop) (dropped []*piece) {
	which := class(d.GetClass())
	covered := func(p *piece) bool {
		return p.sequence <= d.GetThrough() && (which == anyClass || which == classOf(p.object.kind))
	}
	if since := map[class]*uint64{stdoutClass: &g.stdoutDropped, logClass: &g.logsDropped}[which]; since != nil {
		// Output is dropped again and again, so this looks only at what has come since the last time.
		for _, p := range after(g.output, *since) {
			if p.sequence > d.GetThrough() {
				break
			} else if !p.dropped && covered(p) {
				dropped = append(dropped, c.dropFromObject(p.object, covered)...)
			}
		}
		*since = max(*since, d.GetThrough())
	} else {
		for _, o := range g.objects {
			dropped = append(dropped, c.dropFromObject(o, covered)...)
		}
	}
	c.tidy(g)
	return dropped
}

func (c *catalog) dropFromObject(o *object, covered func(*piece) bool) (dropped []*piece) {
	o.pieces = slices.DeleteFunc(o.pieces, func(p *piece) bool {
		p.dropped = covered(p)
		if p.dropped {
			c.charge(p, -1)
			dropped = append(dropped, p)
		}
		return p.dropped
	})
	if classOf(o.kind) != fileClass {
		o.group.dropped += len(dropped)
	} else if len(dropped) > 0 {
		o.reindex()
	}
	if len(o.pieces) == 0 {
		delete(o.group.objects, o.objectKey)
	}
	return dropped
}

// tidy forgets what drops have left of a group.
func (c *catalog) tidy(g *group) {
	if 2*g.dropped > len(g.output) {
		g.output, g.dropped = slices.DeleteFunc(slices.Clone(g.output), func(p *piece) bool { return p.dropped }), 0
	}
	if g.only(journalpb.Piece_KEPT_FILES) == nil {
		g.kept, g.dependent = nil, nil
	}
	c.noteArchive(g)
	if len(g.objects) == 0 {
		delete(c.groups, groupKey(g.user, g.name))
	}
}
