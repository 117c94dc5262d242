package gate

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// tokenOf returns one that cannot be read, so that nothing is dialled.
func tokenOf(n int) auth.Token {
	return auth.Token{Text: strconv.Itoa(n), User: ids.User(strconv.Itoa(n))}
}

func TestRequestsPastTheLimitsAreRefused(t *testing.T) {
	p := newConnections(client.Config{})
	var last *connection
	for user := range maxOfAll/maxOfUser + 1 {
		for i := range maxOfUser + 1 {
			conn, err := p.acquire(t.Context(), tokenOf(user), time.Now())
			if want := i == maxOfUser || user == maxOfAll/maxOfUser; errors.Is(err, apierr.Limit) != want {
				t.Fatalf("request %d of user %d: %v", i, user, err)
			} else if user == 0 && !want {
				last = conn
			}
		}
	}
	p.release(tokenOf(0), last, false)
	if _, err := p.acquire(t.Context(), tokenOf(0), time.Now()); err != nil {
		t.Errorf("after a request ended: %v", err)
	}
}

func TestOnlyIdleConnectionsAreClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newConnections(client.Config{})
		for n := range maxConnections + 1 {
			conn, err := p.acquire(t.Context(), tokenOf(n), time.Now().Add(time.Duration(n)))
			if err != nil {
				t.Fatal(err)
			}
			if n > 0 {
				p.release(tokenOf(n), conn, false)
			}
		}
		if p.count() != maxConnections || p.byToken["0"] == nil || p.byToken["1"] != nil {
			t.Errorf("%d are kept, and the one that was idle longest should have gone", p.count())
		}
		go p.Sweep(t.Context())
		time.Sleep(2 * maxIdle) // on the bubble's clock
		if synctest.Wait(); p.count() != 1 || p.byToken["0"] == nil {
			t.Errorf("%d are kept, and one is in use", p.count())
		}
	})
}
