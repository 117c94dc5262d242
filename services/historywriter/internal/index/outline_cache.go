package index

import (
	"sync"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// maxCachedOutlines is the most encoded bytes that the cache holds, which is some 40,000 small applications.
// In memory they take about four times that.
const maxCachedOutlines = 16 << 20

// outlinePart is an application with some of its containers. It never changes once it is cached.
type outlinePart struct {
	// version is the totals of a live application, and empty for one that has ended. Retention takes an application's start
	// first, so while it has that, each further record gives totals that it has not had before.
	version  string
	detailed bool

	outline *weftv1.ApplicationOutline
	bytes   int
	last    outlineKey // its last container or skipped task
	more    bool       // there are more after that
}

// outlineCache spares a tool that polls the cost of reading and decoding records that have not changed, which is most of
// a query's. When it is full it is emptied.
type outlineCache struct {
	mu    sync.Mutex
	parts map[outlineKey]*outlinePart
	bytes int
}

func (c *outlineCache) get(at outlineKey) *outlinePart {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.parts[at]
}

func (c *outlineCache) put(at outlineKey, part *outlinePart) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.parts[at]; old != nil {
		c.bytes -= old.bytes
	}
	if c.parts == nil || c.bytes+part.bytes > maxCachedOutlines {
		c.parts, c.bytes = map[outlineKey]*outlinePart{}, 0
	}
	c.parts[at], c.bytes = part, c.bytes+part.bytes
}
