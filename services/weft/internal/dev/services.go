package dev

import (
	"slices"

	"go.uber.org/fx"

	"github.com/weftrm/weft/services/appmaster"
	"github.com/weftrm/weft/services/clientapi"
	"github.com/weftrm/weft/services/historywriter"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/nodemanager"
	"github.com/weftrm/weft/services/resourcetracker"
	"github.com/weftrm/weft/services/scheduler"
	"github.com/weftrm/weft/services/web"
	"github.com/weftrm/weft/services/yarn"
	"github.com/weftrm/weft/services/yarn/relay"
)

var (
	// central is what a cluster needs one of.
	central = []host.Service{
		{Name: auth.Scheduler, Module: scheduler.Module, Stores: true},
		{Name: auth.ResourceTracker, Module: resourcetracker.Module},
		{Name: auth.AppMaster, Module: appmaster.Module},
		{Name: auth.HistoryWriter, Module: historywriter.Module, Stores: true},
		{Name: auth.ClientAPI, Module: clientapi.Module, Stores: true},
	}
	nodeManager = host.Service{Name: auth.NodeManager, Module: fx.Options(relay.Module, nodemanager.Module)}
	webService  = host.Service{Name: auth.Web, Module: web.Module}
	yarnService = host.Service{Name: auth.Yarn, Module: yarn.Module}
)

// Services returns every service, for whoever runs one alone.
func Services() []host.Service {
	return slices.Concat([]host.Service{nodeManager}, central, []host.Service{webService, yarnService})
}

// Central returns every service but the node manager, web and the Hadoop gateway.
func Central() []host.Service { return slices.Clone(central) }
