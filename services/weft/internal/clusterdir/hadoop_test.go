package clusterdir_test

import (
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/ids"
)

func TestTheGatewaysSettingsReachServicesAndEveryNode(t *testing.T) {
	dir := clusterdir.Dir(t.TempDir())
	want := config.Yarn{
		Host: "2001:db8::1", Listen: "::", Port: 1, MasterPort: 2, ProxyPort: 3, NodePort: 4, NodeListen: "::", KeyLife: 24 * time.Hour,
		Networks: []netip.Prefix{netip.MustParsePrefix("2001:db8::/64")}, Users: []ids.User{`a, "b": #`, "null"},
	}
	must(t, dir.Create(clusterdir.Plan{Port: 4333, Admin: "ann", Nodes: []ids.Node{"first"}, Yarn: want}))
	first, err := config.Load(dir.Machine("first"), config.Node{})
	must(t, err)
	must(t, dir.Admit("", []ids.Node{"later"}))
	later, err := config.Load(dir.Machine("later"), config.Node{})
	must(t, err)
	services, err := config.Load(dir.Config(), config.Node{})
	must(t, err)

	want.NodeHost = services.Yarn.NodeHost // this machine's
	if !reflect.DeepEqual(services.Yarn, want) {
		t.Errorf("services have %+v", services.Yarn)
	}
	want.Users = nil
	if !reflect.DeepEqual(first.Yarn, want) || !reflect.DeepEqual(later.Yarn, want) {
		t.Errorf("nodes have %+v and %+v", first.Yarn, later.Yarn)
	}
}
