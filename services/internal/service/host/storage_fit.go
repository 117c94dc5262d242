package host

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
)

// sizesStream holds no message. Its metadata has the [config.Halvings] that the cluster's first start chose.
//
// NATS tells an account how much it can hold only by refusing a stream. So this one is made with the limit of all the
// others together, halving until NATS takes it, and then gives that room back. Only one service can make it, so all agree.
const sizesStream, halvingsKey = "WEFT_SIZES", "halvings"

var errCannotHold = errors.New("the disk of NATS cannot hold")

// fitStorage returns the limits with the sizes that the settings leave out fitted to the disks of NATS. It waits for NATS.
func fitStorage(ctx context.Context, js jetstream.JetStream, cfg config.Config, log *zap.Logger) (config.Storage, error) {
	if cfg.Storage.Fixed == config.AllFixed {
		return cfg.Storage, nil
	}
	var n config.Halvings
	err := retry.Do(ctx, log, "size the stores", func(ctx context.Context) (err error) {
		if n, err = storedHalvings(ctx, js); errors.Is(err, jetstream.ErrStreamNotFound) {
			n, err = chooseHalvings(ctx, js, cfg)
		}
		return err
	})
	fitted := cfg.Storage.Halved(n)
	if err == nil {
		fitted.WarnIfCut(cfg.Storage, log)
	}
	return fitted, err
}

// storedHalvings gives back the room of the stream, if whoever made it has not.
func storedHalvings(ctx context.Context, js jetstream.JetStream) (config.Halvings, error) {
	stream, err := js.Stream(ctx, sizesStream)
	if err != nil {
		return 0, err
	}
	settings := stream.CachedInfo().Config
	n, err := strconv.Atoi(settings.Metadata[halvingsKey])
	if err != nil || n < 0 || config.Halvings(n) > config.MostHalvings {
		return 0, retry.Final(fmt.Errorf("%s is damaged; remove that stream, or set every size under storage", sizesStream))
	}
	if settings.MaxBytes > 1 {
		settings.MaxBytes = 1
		_, err = js.UpdateStream(ctx, settings)
	}
	return config.Halvings(n), err
}

func chooseHalvings(ctx context.Context, js jetstream.JetStream, cfg config.Config) (config.Halvings, error) {
	reserved, history, err := streamBytes(ctx, js)
	if err != nil {
		return 0, err
	}
	var smallest config.Storage
	for n := range config.MostHalvings + 1 {
		sizes := cfg.Storage.Halved(n)
		if n > 0 && !cfg.Storage.Fixed.History && history > sizes.History.Bytes() {
			break // it would drop records
		}
		smallest = sizes
		more := sizes.Reserved().Bytes() - reserved
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{
			Name: sizesStream, Replicas: cfg.Replicas, MaxBytes: max(more+1, 1), Metadata: map[string]string{halvingsKey: strconv.Itoa(int(n))},
		})
		switch {
		case err == nil || errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
			return storedHalvings(ctx, js)
		case streams.NotClustered(err):
			return 0, retry.Final(err)
		case !streams.NoRoom(err):
			return 0, err
		case more <= 0: // the streams have these sizes already, and the disk has filled since
			return storedOr(ctx, js, n, nil)
		}
	}
	return storedOr(ctx, js, 0, retry.Final(fmt.Errorf("%w %v, the least that the sizes under storage and the history that is stored allow; "+
		"lower those that are set, or free some of the disk and restart NATS", errCannotHold, smallest.Reserved())))
}

// storedOr prefers the choice of another service, which may be what has taken the room.
func storedOr(ctx context.Context, js jetstream.JetStream, own config.Halvings, failure error) (config.Halvings, error) {
	if n, err := storedHalvings(ctx, js); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return n, err
	}
	return own, failure
}

// streamBytes returns the bytes that each server has set aside for the cluster's streams, and those that its history holds.
func streamBytes(ctx context.Context, js jetstream.JetStream) (reserved, history int64, err error) {
	account, err := js.AccountInfo(ctx)
	if err != nil {
		return 0, 0, err
	}
	stream, err := js.Stream(ctx, streams.History)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return int64(account.ReservedStore), 0, nil
	} else if err != nil {
		return 0, 0, err
	}
	info := stream.CachedInfo()
	mirror := max(info.Config.MaxBytes, 0) // it is in another account
	return int64(account.ReservedStore) + mirror, int64(info.State.Bytes), nil
}
