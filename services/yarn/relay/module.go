package relay

import (
	"path/filepath"

	"go.uber.org/fx"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
)

// Module goes before a node manager's, so that the listener is open for as long as the node is registered.
// It does nothing if the gateway is off. It is no fx.Module, which would keep the attributes to itself.
var Module = fx.Options(fx.Decorate(withListenerAttributes), fx.Invoke(listen))

func listen(life fx.Lifecycle, cfg config.Config, log *zap.Logger) {
	if cfg.Yarn.Host == "" {
		return
	}
	var stop func()
	life.Append(fx.StartStopHook(func() (err error) {
		stop, err = start(cfg.Yarn, filepath.Join(cfg.Node.Dir, config.AppsFolder), maxConnections, log)
		return err
	}, func() { stop() }))
}
