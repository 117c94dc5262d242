package nodemanager

import (
	"context"
	"fmt"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/account"
	"github.com/weftrm/weft/services/nodemanager/internal/results"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// installFiles puts a launch's files in work, which exists and belongs to the account. They end up owned by it.
func (l *launcher) installFiles(ctx context.Context, id ids.Container, order *weftv1.Start, who account.Account, work string) error {
	for _, file := range order.GetLaunch().GetFiles() {
		if err := l.cache.Install(ctx, id, ids.User(order.GetUser()), launch.FileFromProto(file), work); err != nil {
			return fmt.Errorf("the file %.1000q: %w", file.GetName(), err)
		}
	}
	return nil
}

// keepOutputs uploads the files under dir that match the globs. It is called after the processes are gone and before
// the end is reported, possibly by a later manager than the one that started the container, and possibly twice.
func (l *launcher) keepOutputs(ctx context.Context, id ids.Container, who account.Account, dir, _ string, globs []string) error {
	return who.Do(func() error { return results.Keep(ctx, l.link, id, dir, globs) })
}
