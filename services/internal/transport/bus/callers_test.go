package bus

import (
	"errors"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/apierr"
)

func TestACallerGetsItsBurstAndThenItsRate(t *testing.T) {
	c, now := callers{loads: map[string]*load{}}, time.Now()
	admitted := func(inbox string) (n int) {
		for ; ; n++ {
			if err := c.admit(now, inbox, 1); err != nil {
				if e, _ := errors.AsType[*apierr.Error](err); e.Code != apierr.Limit || !e.Retry {
					t.Fatalf("refused with %+v", e)
				}
				return n
			}
			c.release(inbox, 1)
		}
	}
	first, other := admitted("a"), admitted("b")
	now = now.Add(time.Second)
	if next := admitted("a"); first != 10_000 || other != 10_000 || next != 5000 {
		t.Errorf("admitted %d at once, %d of another caller, and %d a second later", first, other, next)
	}

	_ = c.admit(now, "b", 1)
	now = now.Add(2 * forgetEvery)
	if admitted("c"); len(c.loads) != 2 || c.loads["a"] != nil {
		t.Errorf("only the idle caller should be forgotten, and there are %v", c.loads)
	}
}
