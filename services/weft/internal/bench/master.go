package bench

import (
	"context"
	"fmt"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

const (
	// asksInRequest is the most that a master sends at once.
	asksInRequest = 250

	// commitEvery is how many updates a master takes before it commits them.
	commitEvery = 1000
)

// master is an unmanaged application that makes a separate ask for each container, and counts what it gets.
type master struct {
	*am.Master
	asked, granted, completed int
	uncommitted               int
}

func newMaster(ctx context.Context, c *client.Client, dir string) (*master, error) {
	app, err := c.Submit(ctx, client.Submission{Name: "bench", Unmanaged: true})
	if err != nil {
		return nil, err
	}
	env, err := c.MasterEnv(ctx, app, dir)
	if err != nil {
		return nil, err
	}
	registered, err := am.Register(ctx, am.WithEnv(env))
	return &master{Master: registered}, err
}

// ask asks for n containers, which start by themselves if there is a spec.
func (m *master) ask(ctx context.Context, n int, spec *launch.Spec) error {
	asks := make([]am.Ask, n)
	for i := range asks {
		m.asked++
		asks[i] = am.Ask{ID: ids.Ask(m.asked), Count: 1, Launch: spec}
	}
	return m.Ask(ctx, asks...)
}

// receive waits for some updates.
func (m *master) receive(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if m.uncommitted >= commitEvery {
		if err := m.Commit(ctx, nil); err != nil {
			return err
		}
		m.uncommitted = 0
	}
	updates, err := m.Next(ctx)
	if err != nil {
		return fmt.Errorf("%s, with %d of %d containers granted and %d ended: %w", m.Attempt, m.granted, m.asked, m.completed, err)
	}
	m.uncommitted += len(updates)
	for _, update := range updates {
		if _, ok := update.(am.Granted); ok {
			m.granted++
		} else if end, ok := update.(am.Completed); ok && end.ExitStatus == 0 {
			m.completed++
		} else {
			return fmt.Errorf("%s did not expect %T %+v", m.Attempt, update, update)
		}
	}
	return nil
}

// obtain asks for n containers that are never launched, and waits until they are granted.
func (m *master) obtain(ctx context.Context, n int) error {
	err := m.ask(ctx, n, nil)
	for err == nil && m.granted < m.asked {
		err = m.receive(ctx)
	}
	return err
}
