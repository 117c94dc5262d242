package lease

import "context"

// Standby runs round beside the work that keeps a copy warm. When round has won the lease it calls stop, which
// ends that work and waits for it. If the work fails before then, so does the round.
func Standby(ctx context.Context, work func(context.Context) error, round func(ctx context.Context, stop func()) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	working, stopWork := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := work(working); working.Err() == nil {
			fail(err)
		}
	}()
	stop := func() { stopWork(); <-done }
	defer stop()
	if err := round(ctx, stop); ctx.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}
