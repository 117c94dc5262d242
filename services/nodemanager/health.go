package nodemanager

import (
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/status"
)

// nodeFault is the end of a container that this node could not have started, whatever it was to run. A few
// in a row set the node aside for everybody, so it is only for errors that nothing in a launch can cause.
func nodeFault(err error) store.Exit {
	return store.Exit{Status: status.ExitNodeFault, Diagnostics: err.Error()}
}
