package history

import "github.com/weftrm/weft/shared/ids"

// Selection chooses attempts and containers. It needs ID or Node.
type Selection struct {
	ID     string   // an application's; an attempt's, for it and the containers granted in it; or a container's
	Node   ids.Node // the containers that are on it now
	Failed bool     // only containers that have failed

	// Sample asks, in place of pages, for enough of an application to draw: its last 200 attempts, about 1,000
	// containers that are evenly spread, and up to 200 each of masters, failures, and containers that were live
	// when an attempt failed. Diagnostics are cut to 200 characters.
	Sample bool

	Limit int32  // of attempts and containers together, up to 5,000, which is the default
	Page  string // the NextPage of the one before
}

// Detail is a page of attempts and containers. For a node it has no application and no totals.
type Detail struct {
	Report
	Totals   Totals `json:"totals"`
	NextPage string `json:"next_page,omitempty"`
}
