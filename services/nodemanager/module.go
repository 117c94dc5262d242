package nodemanager

import (
	"go.uber.org/fx"

	"github.com/weftrm/weft/services/internal/service/host"
)

// Module is the node manager as a service.
var Module = fx.Module("nodemanager", fx.Provide(New), host.Loop[*Manager]())
