package browser

import (
	"net/url"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/google/uuid"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestACrowdedNodeIsCutOpenlyAndIsDrainedWithoutHistory(t *testing.T) {
	t.Parallel()
	s := newSite(t, cluster.Options{Memory: "1G", NodeExpiry: time.Hour}) // the crowded node sends no heartbeats
	const name = "a/b+c 100%?#é"
	s.MustRun("creds", "add", "node", "--dir", s.Dir, name)
	must(t, s.Node(name).Call("register", &weftv1.RegisterNodeRequest{
		MachineId: uuid.NewString(), Incarnation: 1, Capacity: &weftv1.Resources{MemoryMib: 1 << 20, Vcores: 1000},
	}, new(weftv1.RegisterNodeReply)))
	master, _ := s.master(t)
	must(t, master.Ask(t.Context(), am.Ask{ID: 1, Count: 501, Resources: resource.Size{Memory: 2 * resource.GiB, VCores: resource.Core}}))

	p, other := s.tab(t).signIn(s.Token), s.tab(t).signIn(s.Token)
	p.expect("503")
	other.expect("503")
	p.open("/nodes/" + url.PathEscape(name))
	p.see("h1", name)
	p.see(card("Containers"), "The first 500 of 501")
	other.open("/apps")
	other.see("tbody", "test")

	s.Stop(cluster.HistoryWriter)
	other.see(".trouble", "history cannot be read", "This is how it was at")
	p.see(card("Containers"), "history cannot be read")
	p.see(".account", "Degraded")
	p.click("[name=drain]")
	p.press(kb.End, kb.Tab, kb.Tab, kb.Tab, kb.Enter)
	p.gone("dialog")
}
