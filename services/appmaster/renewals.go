package appmaster

import (
	"cmp"
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/services/internal/transport/operator"
	"github.com/weftrm/weft/shared/ids"
)

// renewEvery is how often nodes are asked for the renewals that are due.
const renewEvery = time.Second

// holder is who keeps a master's credentials: its node or, if it has none, its user.
type holder struct {
	attempt ids.Attempt
	node    ids.Node
}

// signedWith has the public half of the key with which this process last signed for each holder. It is not stored, so
// after a change of leader every node is asked once more.
type signedWith struct {
	mu   sync.Mutex
	keys map[holder]string
}

func (s *signedWith) note(h holder, key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keys == nil {
		s.keys = map[holder]string{}
	}
	s.keys[h] = key
}

// masters returns those that may act, and the container of each. It forgets all others.
// The list has a key only if it has a master, which spares an idle cluster the reading of that file.
func (s *Service) masters() (list operator.Masters, containers []ids.Container) {
	_ = s.journal.Read(func(st *state.State) error { // which fails only as its argument does
		s.signed.mu.Lock()
		defer s.signed.mu.Unlock()
		kept := map[holder]string{}
		for app := range st.Apps.All() {
			if attempt := app.Attempt(); app.Verdict == nil && attempt.Acting() && !app.Hosted {
				if list.Key == "" {
					list.Key = s.issuer.Key()
				}
				h := holder{attempt.ID, attempt.Node}
				kept[h] = s.signed.keys[h]
				list.Running = append(list.Running, operator.Master{Attempt: h.attempt, Node: h.node, Started: attempt.StartedAt, Renewed: kept[h] == list.Key})
				containers = append(containers, attempt.Master)
			}
		}
		s.signed.keys = kept
		return nil
	})
	return list, containers
}

func (s *Service) listMasters(context.Context, struct{}) (operator.Masters, error) {
	list, _ := s.masters()
	list.Key = cmp.Or(list.Key, s.issuer.Key())
	return list, nil
}

// askForRenewals has nodes replace the credentials of running masters once the signing key has changed. A master reads
// its file when it connects again, so it outlasts the old key.
func (s *Service) askForRenewals(ctx context.Context) {
	for retry.Tick(ctx, renewEvery) == nil {
		list, containers := s.masters()
		for i, m := range list.Running {
			if m.Renewed || m.Node == "" || !s.edge.IsConnected() {
				continue
			}
			if err := s.edge.Publish(bus.RenewSubject(m.Node), []byte(containers[i].String())); err != nil {
				s.log.Debug("could not ask a node to renew a master's credentials", zap.Error(err))
			}
		}
	}
}
