package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/internal/store/streams"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
)

// Unpack makes the folder that a backup holds, and returns how many files that has. No service starts
// from it until [File.Restore] has begun.
func (f *File) Unpack(dir clusterdir.Dir) (int, error) {
	if clusterdir.Exists(dir.Config()) {
		return 0, fmt.Errorf("%s already holds a cluster's keys; choose another folder", dir)
	}
	files, err := f.folderFiles(dir)
	if err != nil {
		return 0, err
	}
	if files[dir.Config()] == nil {
		return 0, fmt.Errorf("%w %s into a new folder: it has no keys; make them with `weft init`, and restore into that folder", ErrInvalid, f.Name())
	}
	return len(files), dir.Unpack(files)
}

// folderFiles returns the folder that a backup holds, by the paths that its files would have in dir.
func (f *File) folderFiles(dir clusterdir.Dir) (map[string][]byte, error) {
	files := map[string][]byte{}
	for r, err := range f.records() {
		if err != nil {
			return nil, err
		}
		file := r.GetFolderFile()
		if file == nil {
			break
		}
		name, err := filepath.Localize(file.GetName())
		if err != nil {
			return nil, fmt.Errorf("%w %s: it has the file %q, which is outside the cluster's folder", ErrInvalid, f.Name(), file.GetName())
		}
		files[filepath.Join(string(dir), name)] = file.GetData()
	}
	return files, nil
}

// Restore puts a backup into the empty NATS of the cluster in dir, and starts a new epoch. It first unpacks
// the folder, unless that holds a cluster, whose keys then stay. It waits for servers that are away.
func (f *File) Restore(ctx context.Context, dir clusterdir.Dir, log *zap.Logger) (report Report, err error) {
	configPath, isNew := dir.Config(), false
	var former clusterdir.FormerUsers
	if !clusterdir.Exists(configPath) {
		configPath = dir.PendingConfig()
		isNew = !clusterdir.Exists(configPath)
		if report.FolderFiles, err = f.Unpack(dir); err != nil {
			return report, err
		}
	} else if files, err := f.folderFiles(dir); err != nil {
		return report, err
	} else if err := dir.CheckNotOlder(files); err != nil {
		return report, err
	} else if former, err = dir.FormerUsersIn(files); err != nil {
		return report, err
	}
	cfg, err := config.Load(configPath, config.Node{})
	if err != nil {
		return report, err
	}
	var conn *connection
	err = retry.Do(ctx, log, "restore", func(context.Context) (err error) {
		if conn, err = dial(dir, cfg, isNew, log); err != nil && !errors.Is(err, errServersDown) {
			return retry.Final(err)
		}
		return err
	})
	if err != nil {
		return report, err
	}
	ctx = conn.whileConnected(ctx)
	defer func() { err = errors.Join(causeOf(ctx, err), conn.close()) }()

	claim, err := conn.claim(ctx, cfg)
	if err == nil && configPath != dir.Config() {
		err = dir.Release()
	}
	if err != nil {
		return report, err
	}
	if err := dir.Remember(former); err != nil {
		return report, err
	}
	roster, err := dir.Roster()
	if err != nil {
		return report, err
	}
	stores, err := openStores(ctx, conn.core, cfg.Replicas, log)
	if err == nil {
		err = newLoader(stores, cfg, roster.Roles.Former.Users, &report).load(ctx, f)
	}
	if err != nil {
		return report, fmt.Errorf("%w\nNo service will start until `weft restore` has been run to its end", causeOf(ctx, err))
	}
	return report, conn.release(ctx, claim)
}

// claim marks NATS as being restored, and clears away a restore that was cut short.
func (c *connection) claim(ctx context.Context, cfg config.Config) (claim string, err error) {
	names, err := c.streamNames(ctx)
	if err != nil {
		return "", err
	}
	resumed := slices.Contains(names, journal.RestoreStream)
	names = slices.DeleteFunc(names, func(name string) bool { // `weft creds` makes the roles from the folder
		return !strings.Contains(name, "WEFT_") || name == journal.RestoreStream || name == "KV_"+roles.Bucket
	})
	if len(names) > 0 && !resumed {
		return "", fmt.Errorf("the NATS of this cluster already holds %s, and a restore never replaces data; "+
			"restore into a new folder, or into servers with empty stores, before any service starts", slices.Min(names))
	}
	// With no stores, a service is one that outlived them, and whose state is ahead of the backup. After
	// a restore that was cut short, it may be a new one that waits.
	if !resumed && c.server == nil {
		if err := c.checkAlone(ctx); err != nil {
			return "", err
		}
	}
	claim = uuid.NewString()
	err = retry.Do(ctx, c.log, "clear the way", func(ctx context.Context) error {
		_, err := c.core.CreateOrUpdateStream(ctx, jetstream.StreamConfig{Name: journal.RestoreStream, Description: claim, Replicas: cfg.Replicas})
		for _, name := range names {
			err = cmp.Or(err, deleteStream(ctx, c.core, name))
		}
		// A mirror does not notice that its origin went back. The history writer makes it again.
		return cmp.Or(err, deleteStream(ctx, c.audit, streams.History))
	})
	return claim, err
}

// release lets the services start.
func (c *connection) release(ctx context.Context, claim string) error {
	mark, err := c.core.Stream(ctx, journal.RestoreStream)
	if err != nil {
		return fmt.Errorf("end the restore: %w", err)
	}
	if mark.CachedInfo().Config.Description != claim {
		return errors.New("another `weft restore` has taken over")
	}
	return retry.Do(ctx, c.log, "end the restore", func(ctx context.Context) error { return deleteStream(ctx, c.core, journal.RestoreStream) })
}

func deleteStream(ctx context.Context, js jetstream.JetStream, name string) error {
	if err := js.DeleteStream(ctx, name); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}

// causeOf says why a context ended, if that is all that an error says.
func causeOf(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}
