package browser

import (
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/stage"
)

// The first release's keys let a token ask for less than the pages need.
func TestThePagesOfAnUpgradedClusterSayWhatTheAdminMustRun(t *testing.T) {
	t.Parallel()
	const advice = "weft creds rotate services"
	s := newSite(t, cluster.Options{Dev: true, Nodes: 2})
	stage.OpenFolder(t, s.Cluster, stage.StoredFolder+"/format-1-dev.tar.gz")
	id := s.detach("--queue", "default", "--", "true")
	s.MustRun("app", "wait", id)

	p := s.tab(t).signIn(s.SignIn(s.Config).Token)
	p.expect("403", "404")
	p.open("/apps/" + id)
	p.see(card("Tasks and pipeline"), advice)
	p.see(".figures", "Ended1")
	p.open("/storage")
	p.see(".empty", "files-list", advice)
}
