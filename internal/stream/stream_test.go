package stream

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

// join returns two ends. A frame arrives once after each of the delays that fate gives it.
func join(t *testing.T, fate func(*weftv1.StreamFrame) []time.Duration) (a, b *End) {
	var ends [2]*End
	var flying sync.WaitGroup
	ready := make(chan struct{})
	for i := range ends {
		ends[i] = Start(Config{Key: 1, Patience: Patience, Peer: "the other", Send: func(frame *weftv1.StreamFrame) {
			<-ready
			for _, delay := range fate(frame) {
				flying.Go(func() {
					time.Sleep(delay)
					ends[1-i].Deliver(frame)
				})
			}
		}})
	}
	close(ready)
	t.Cleanup(func() {
		for _, end := range ends {
			end.Close(ErrClosed)
			<-end.Done()
		}
		flying.Wait()
	})
	return ends[0], ends[1]
}

func numbered(n int) *weftv1.StreamItem {
	return &weftv1.StreamItem{Kind: &weftv1.StreamItem_Data{Data: []byte(strconv.Itoa(n))}}
}

func pass(t *testing.T, from, to *End, count int) {
	go func() {
		for n := 0; n < count && from.Send(numbered(n)) == nil; {
			n++
		}
	}()
	for n := range count {
		if item, err := to.Receive(); err != nil || string(item.GetData()) != strconv.Itoa(n) {
			t.Errorf("item %d is %v, with %v", n, item, err)
			return
		}
	}
	if err := from.Flush(); err != nil {
		t.Error(err)
	}
}

func TestItemsArriveOnceAndInOrderWhateverBecomesOfFrames(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			random, began := rand.New(rand.NewPCG(seed, 0)), time.Now()
			a, b := join(t, func(*weftv1.StreamFrame) (delays []time.Duration) {
				mu.Lock()
				defer mu.Unlock()
				for outage := time.Since(began)%time.Minute > 2*time.Second && time.Since(began)%time.Minute < 30*time.Second; !outage && len(delays) < 2; {
					if random.IntN(2+2*int(seed%3)) == 0 {
						break
					}
					delays = append(delays, time.Duration(random.IntN(300))*time.Millisecond)
				}
				return delays
			})
			var both sync.WaitGroup
			both.Go(func() { pass(t, a, b, 300) })
			both.Go(func() { pass(t, b, a, 300) })
			both.Wait()
			if t.Failed() {
				t.Fatal("seed", seed)
			}
		})
	}
}

func TestASlowLinkGetsNoCopies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var items atomic.Int64
		a, b := join(t, func(frame *weftv1.StreamFrame) []time.Duration {
			if frame.GetItem() != nil {
				items.Add(1)
			}
			return []time.Duration{3*time.Second + time.Duration(frame.GetSerial())} // frames that are due at one instant could pass each other
		})
		pass(t, a, b, 100)
		if items.Load() != 100 {
			t.Errorf("100 items took %d frames", items.Load())
		}
	})
}

func TestASenderWaitsForAReaderButNotForSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cut atomic.Bool
		a, _ := join(t, func(*weftv1.StreamFrame) []time.Duration {
			if cut.Load() {
				return nil
			}
			return []time.Duration{time.Millisecond}
		})
		var sent atomic.Int64
		failed := make(chan error)
		go func() {
			for a.Send(numbered(0)) == nil {
				sent.Add(1)
			}
			failed <- a.Err()
		}()
		time.Sleep(2 * Patience)
		if sent.Load() != Window || a.Err() != nil {
			t.Errorf("with no reader, %d items were sent, and the stream has the error %v", sent.Load(), a.Err())
		}
		cut.Store(true)
		began := time.Now()
		if err := <-failed; !errors.Is(err, apierr.Unavailable) || (time.Since(began)-Patience).Abs() > pingIdle {
			t.Errorf("after %v of silence it gave %v", time.Since(began), err)
		}
	})
}
