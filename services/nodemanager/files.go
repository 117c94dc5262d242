package nodemanager

import (
	"context"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/files"
	"github.com/weftrm/weft/services/nodemanager/internal/results"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// installFiles puts a launch's files in work, which exists and belongs to the account. They end up owned by it.
func (l *launcher) installFiles(ctx context.Context, id ids.Container, order *weftv1.Start, who account.Account, work string) error {
	var wanted []launch.File
	for _, file := range order.GetLaunch().GetFiles() {
		wanted = append(wanted, launch.FileFromProto(file))
	}
	return l.cache.Install(ctx, files.Target{Container: id, User: ids.User(order.GetUser()), Account: who, Dir: work}, wanted)
}

// keepOutputs uploads the files under dir that match the globs. It is called after the processes are gone and before
// the end is reported, possibly by a later manager than the one that started the container, and possibly twice.
func (l *launcher) keepOutputs(ctx context.Context, id ids.Container, who account.Account, dir, _ string, globs []string) error {
	return who.Do(func() error { return results.Keep(ctx, l.link, id, dir, globs) })
}
