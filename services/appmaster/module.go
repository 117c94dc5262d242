package appmaster

import (
	"go.uber.org/fx"

	"github.com/weftrm/weft/services/internal/service/host"
)

// Module is the service.
var Module = fx.Module("appmaster", fx.Provide(New), host.Loop[*Service]())
